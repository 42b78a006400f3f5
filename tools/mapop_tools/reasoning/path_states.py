"""A local model's hidden states along finished replies."""

from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from mapop_tools.backends.base import Request
from mapop_tools.backends.local.backend import LocalBackend
from mapop_tools.backends.local.job import Guide
from mapop_tools.errors import UsageError
from mapop_tools.hashing import content_key
from mapop_tools.loop import run_sync
from mapop_tools.prompts import prompt
from mapop_tools.reasoning.phases import by_phase
from mapop_tools.reasoning.together import together
from mapop_tools.records.question import Question

REMEMBERED_PATHS = 1024
_remembered: OrderedDict[str, np.ndarray] = OrderedDict()
"""Ranking, pooling and refitting read the same replies again. Only the core loop touches this."""


def read_paths(
    backend: LocalBackend, question: Question, texts: Sequence[str], layer: int, phases: int
) -> list[np.ndarray | None]:
    """Each reply as (phases, width), or None for one that is blank or too long for the model."""
    request = Request(prompt(question), temperature=0, max_tokens=1)

    async def read(text: str) -> np.ndarray | None:
        key = content_key(backend.model, layer, phases, request.messages, text)
        if key not in _remembered:
            try:
                trace = await backend.trace(request, Guide([text], layer=layer, read_opening=True))
            except UsageError:
                return None
            _remembered[key] = by_phase(trace.states, phases)
            if len(_remembered) > REMEMBERED_PATHS:
                _remembered.popitem(last=False)
        return _remembered[key]

    async def read_all() -> dict[str, np.ndarray | None]:
        await backend.warmup()
        distinct = sorted({text for text in texts if text.strip()})
        return dict(zip(distinct, await together(map(read, distinct)), strict=True))

    return list(map(run_sync(read_all()).get, texts))
