"""The decoder for ordinary causal models: all rows in one sequence, with nothing computed twice."""

from typing import Any

import numpy as np
import torch

from mapop_tools.backends.local import attention
from mapop_tools.backends.local.prompt import embed
from mapop_tools.backends.local.row import Row
from mapop_tools.backends.local.taps import tapped
from mapop_tools.backends.local.tree import Path, TokenTree

MAX_ROWS = 32
PASS_TOKENS = 512
"""The most tokens in one forward pass, which bounds its memory and the wait for a cancellation."""
SIDE_TOKENS = 3072
"""No new prompt joins a tree that holds this much beside its longest path, as every token pays for it."""
PAUSED_TOKENS = 2048
"""How much of the latest paused rows is kept, since a search comes back to extend them."""


class TreeDecoder:
    """Rows join and leave between any two tokens. A row reuses any start that the tree still holds."""

    def __init__(self, model: Any) -> None:
        model.get_decoder().set_attn_implementation(attention.NAME)
        self._model = model
        self._tree = TokenTree()
        self._attention = attention.TreeAttention()
        self._paths: dict[Row, Path] = {}
        self._paused: list[Path] = []

    @property
    def rows(self) -> list[Row]:
        """The rows being written."""
        return list(self._paths)

    def admit(self, waiting: list[Row]) -> list[Row]:
        """Start as many rows as there is room for, in order. Returns the others."""
        if not self._paths and not any(row.prompt.opening for row in waiting):
            self._paused = []
            # Rounding depends on what is reused, so a seeded reply must not depend on earlier calls.
            if any(row.repeatable for row in waiting):
                self._prune()
        used = set().union(*self._paths.values())
        started = 0
        for row in waiting[: MAX_ROWS - len(self._paths)]:
            tokens = row.prompt.tokens
            path = self._tree.match(tokens[: row.first_wanted])
            added = len(tokens) - len(used.intersection(path))
            longest = max(len(tokens), max(map(len, self._paths.values()), default=0))
            if added > 1 and len(used) + added > longest + SIDE_TOKENS:
                break
            for token in tokens[len(path) :]:
                self._tree.extend(path, token)
            used.update(path)
            self._paths[row] = path
            started += 1
        if started:
            self._tidy(used)
        return waiting[started:]

    def step(self) -> None:
        """Run one forward pass, and give a token to each row whose turn has come."""
        tree = self._tree
        if any(row.done for row in self._paths):
            # These were cancelled, and what only they were waiting for need not be computed.
            self._paths = {row: path for row, path in self._paths.items() if not row.done}
            self._prune()
        if not self._paths:
            return
        start, end = tree.computed, min(len(tree), tree.computed + PASS_TOKENS)
        members = tree.members(list(self._paths.values()))[:, :end]
        ancestors = members[members[:, start:].argmax(axis=0)] & np.tri(end - start, end, start, dtype=bool)
        self._attention.begin(ancestors, tree.positions[:end])
        due = {row: path[-1] - start for row, path in self._paths.items() if path[-1] < end}
        wanted = sorted(set(due.values())) or [0]
        device = self._model.device
        with tapped(self._model, self._shifts(due)) as states:
            output = self._model(
                **embed(self._model, tree.tokens[start:end]),
                position_ids=torch.tensor([tree.positions[start:end]], device=device),
                logits_to_keep=torch.tensor(wanted, device=device),
                use_cache=False,
                tree_attention=self._attention,
            )
        tree.computed = end
        for row, path in self._paths.items():
            if row.guide.layer is not None:
                indices = [slot - start for slot in path[row.first_wanted :] if start <= slot < end]
                row.states.append(states[row.guide.layer][indices])
        logits = dict(zip(wanted, output.logits[0].float().cpu(), strict=True))
        for row, index in due.items():
            row.advance(logits[index])
            if not row.done:
                tree.extend(self._paths[row], row.tokens[-1], private=row.shift is not None)
            elif row.guide.pause:
                self._paused.append(self._paths.pop(row))
            else:
                del self._paths[row]

    def _shifts(self, due: dict[Row, int]) -> dict[int, dict[int, np.ndarray]]:
        """For each layer that a row watches, what steering adds there in this pass."""
        layers: dict[int, dict[int, np.ndarray]] = {}
        for row in self._paths:
            if row.guide.layer is not None:
                shifts = layers.setdefault(row.guide.layer, {})
                if row in due and (shift := row.shift) is not None:
                    shifts[due[row]] = shift
        return layers

    def _tidy(self, used: set[int]) -> None:
        """Forget the older paused rows, and drop unused slots once they are worth the copy."""
        most, kept = len(used) + PAUSED_TOKENS, set(used)
        for count, path in enumerate(reversed(self._paused)):
            if len(kept) > most or count >= 8 * MAX_ROWS:
                del self._paused[: len(self._paused) - count]
                break
            kept.update(path)
        if len(kept) < 0.75 * len(self._tree):
            self._prune()

    def _prune(self) -> None:
        self._attention.keep(self._tree.prune([*self._paths.values(), *self._paused]))
