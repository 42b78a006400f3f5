"""The tokens of many sequences, with each common start held once."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from mapop_tools.backends.local.prompt import Token

Path = list[int]
"""The slots of one sequence's tokens. A child's slot is always above its parent's."""


class TokenTree:
    """A trie whose nodes are numbered slots. The model has read the slots below `computed`."""

    def __init__(self) -> None:
        self.tokens: list[Token] = []
        self.positions: list[int] = []
        self.computed = 0
        self._children: dict[tuple[int, Hashable], int] = {}

    def __len__(self) -> int:
        return len(self.tokens)

    def match(self, tokens: Sequence[Token]) -> Path:
        """The slots of the longest start of a sequence that is already here."""
        path: Path = []
        for token in tokens:
            if (slot := self._children.get((path[-1] if path else -1, token))) is None:
                break
            path.append(slot)
        return path

    def extend(self, path: Path, token: Token, *, private: bool = False) -> None:
        """Add a token to a path, in a slot that is still to be computed. No path shares a private one."""
        edge = (path[-1] if path else -1, object() if private else token)
        slot = self._children.get(edge, -1)
        if slot < self.computed:
            slot = self._children[edge] = len(self.tokens)
            self.tokens.append(token)
            self.positions.append(len(path))
        path.append(slot)

    def members(self, paths: Sequence[Path]) -> np.ndarray:
        """A table of paths by slots, true where the path holds the slot."""
        table = np.zeros((len(paths), len(self)), dtype=bool)
        for line, path in zip(table, paths, strict=True):
            line[path] = True
        return table

    def prune(self, paths: Iterable[Path]) -> list[int]:
        """Drop all but these paths, which are renumbered in place. Returns the computed slots that stay."""
        paths = list(paths)
        kept = sorted(set().union(*paths))
        renumbered = {-1: -1} | {old: new for new, old in enumerate(kept)}
        for path in paths:
            path[:] = [renumbered[slot] for slot in path]
        self._children = {
            (renumbered[parent], token): renumbered[slot]
            for (parent, token), slot in self._children.items()
            if slot in renumbered
        }
        self.tokens = [self.tokens[slot] for slot in kept]
        self.positions = [self.positions[slot] for slot in kept]
        survivors = [slot for slot in kept if slot < self.computed]
        self.computed = len(survivors)
        return survivors
