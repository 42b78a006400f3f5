"""APTS: a tree search over reasoning steps, guided by the answer that each partial path would give."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from mapop_tools.agent import Agent
from mapop_tools.backends.base import Reply, Request
from mapop_tools.backends.local.backend import LocalBackend
from mapop_tools.backends.local.job import Guide, Trace
from mapop_tools.errors import UsageError
from mapop_tools.limits import check_count
from mapop_tools.reasoning.hidden import layer_of, open_model
from mapop_tools.reasoning.together import together
from mapop_tools.records.question import Question
from mapop_tools.sampling.base import Progress
from mapop_tools.settings import is_number

CUE = "\nThe answer is"
PROBE_TOKENS = 8
_ANSWER_ENDS = re.compile(r"\S.*(?:[\n)]|\.\s)")
_PROBE_DEPTH = 32 / 36
"""The paper reads block 32 of 36."""


@dataclass(frozen=True)
class TreeSearch:
    """A sampling strategy that keeps `samples` paths, chosen at each step to be likely and to differ.

    Args:
        width: How many next steps are tried for each kept path.
        depth: The most steps that are searched. Unfinished paths are then completed by plain sampling.
        diversity: From 0, which keeps the surest paths, to 1, which keeps the most different.
        step_end: The text that ends a step. Large models put a blank line between steps.
        layer: The block whose states are compared, from 0. By default, one near the top.
    """

    width: int = 4
    depth: int = 15
    diversity: float = 0.7
    step_end: str = "\n"
    layer: int | None = None

    def __post_init__(self) -> None:
        check_count("width", self.width, most=64)
        check_count("depth", self.depth, most=1000)
        if not (is_number(self.diversity) and 0 <= self.diversity <= 1):
            raise UsageError(f"diversity must be from 0 to 1, not {self.diversity!r}.")
        if not (isinstance(self.step_end, str) and self.step_end):
            raise UsageError(f"step_end must be some text, not {self.step_end!r}.")

    def __call__(self, progress: Progress) -> Mapping[str, int]:
        """All of an agent's samples come from one search."""
        return progress.left

    def check(self, agent: Agent) -> None:
        """Refuse an agent whose hidden states cannot be read."""
        layer_of(open_model(agent, "Tree search"), self.layer, _PROBE_DEPTH)

    async def draw(self, agent: Agent, question: Question, requests: Sequence[Request]) -> list[Reply]:
        """One path for each request. The tokens of dropped steps and of probes are shared out among them."""
        search = _Search(self, open_model(agent, "Tree search"), Random(requests[0].seed))
        paths = await search.run([_Path(replace(request, on_token=None)) for request in requests])
        replies = []
        for index, (request, path) in enumerate(zip(requests, paths, strict=True)):
            text = search.backend.card.decode(path.tokens)
            if request.on_token:
                request.on_token(text)
            read, written = ((total + index) // len(paths) for total in (search.read, search.written))
            replies.append(Reply(text, finish_reason=path.ended, input_tokens=read, output_tokens=written))
        return replies


def select(quality: np.ndarray, states: np.ndarray, count: int, diversity: float) -> list[int]:
    """Pick one at a time, each maximising its quality less its cosine to the nearest one already picked."""
    units = states / np.maximum(np.linalg.norm(states, axis=1, keepdims=True), 1e-12)
    picked = [int(quality.argmax())]
    nearest = np.full(len(quality), -1.0)
    while len(picked) < count:
        nearest = np.maximum(nearest, units @ units[picked[-1]])
        gains = (1 - diversity) * quality - diversity * nearest
        gains[picked] = -np.inf
        picked.append(int(gains.argmax()))
    return picked


@dataclass(eq=False)
class _Path:
    request: Request
    tokens: tuple[int, ...] = ()
    room: int | None = None
    """The tokens that it may still write, known after its first step."""
    ended: str | None = None
    probed: tuple[float, np.ndarray] | None = None
    """One over the perplexity of its probed answer, and that answer's mean hidden state."""


class _Search:
    """One search, and what it has spent."""

    def __init__(self, settings: TreeSearch, backend: LocalBackend, random: Random) -> None:
        self.backend = backend
        self.read = self.written = 0
        self._settings, self._random = settings, random
        self._layer = layer_of(backend, settings.layer, _PROBE_DEPTH)
        self._step_ends = re.compile(rf"\S.*{re.escape(settings.step_end)}")
        self._cue_tokens = backend.count_tokens(CUE)

    async def run(self, roots: list[_Path]) -> list[_Path]:
        paths = await together(self._extend(root, self._step_ends) for root in roots)
        for _ in range(self._settings.depth - 1):
            parents = [path for path in paths if not path.ended] * self._settings.width
            if not parents:
                break
            children = await together(self._extend(parent, self._step_ends) for parent in parents)
            candidates = [path for path in paths if path.ended] + children
            quality, states = zip(*await together(map(self._probe, candidates)), strict=True)
            kept = select(np.array(quality), np.array(states), len(roots), self._settings.diversity)
            paths = [candidates[index] for index in kept]
        return await together(self._extend(path, None) for path in paths)

    async def _extend(self, path: _Path, pause: re.Pattern[str] | None) -> _Path:
        if path.ended:
            return path
        seed = self._random.getrandbits(48)
        request = replace(path.request, seed=seed, max_tokens=path.room or path.request.max_tokens)
        step = await self._write(request, Guide(path.tokens, pause))
        if not path.tokens:
            self.read += step.input_tokens or 0
        ended = None if step.finish_reason == "pause" else step.finish_reason
        return _Path(path.request, (*path.tokens, *step.tokens), step.room, ended)

    async def _probe(self, path: _Path) -> tuple[float, np.ndarray]:
        if path.probed is None:
            request = replace(path.request, temperature=0, max_tokens=PROBE_TOKENS)
            try:
                answer = await self._write(request, Guide((*path.tokens, CUE), _ANSWER_ENDS, self._layer))
            except UsageError:
                # The path has filled the context, so it can give no answer to be sure of.
                return 0.0, np.ones(self.backend.embedding_width)
            self.read += self._cue_tokens
            # The first state is the cue's. The others are the answer's, without the token that ended it.
            count = len(answer.states) - 1
            quality = float(np.exp(np.mean(answer.log_probabilities[:count]))) if count else 0.0
            path.probed = quality, answer.states[min(count, 1) :].mean(axis=0)
        return path.probed

    async def _write(self, request: Request, guide: Guide) -> Trace:
        trace = await self.backend.trace(request, guide)
        self.written += trace.output_tokens or 0
        return trace
