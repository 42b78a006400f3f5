"""A request on its way through a model's queue."""

import re
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mapop_tools.backends.base import Reply, Request

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True, eq=False)
class Guide:
    """What a reasoning method may ask of a local model, beyond a request."""

    opening: Sequence[int | str] = ()
    """How the reply starts: token ids, and text that is tokenized as plain text."""
    pause: re.Pattern[str] | None = None
    """Writing ends, with the reason "pause", once the new text holds this."""
    layer: int | None = None
    """The block whose output is recorded, or shifted."""
    shifts: "Sequence[np.ndarray]" = ()
    """One is added at each written token, and the last from there on."""
    read_opening: bool = False
    """Record the states of the whole opening, and not only of its last token."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Trace(Reply):
    """A guided reply, with what the model did while it wrote."""

    tokens: Sequence[int]
    """Those written, without an end token."""
    log_probabilities: Sequence[float]
    """One for each of `tokens`, before temperature and top-p."""
    room: int
    """How many more tokens the limit and the context would have allowed."""
    states: "np.ndarray"
    """The layer's output for the recorded part of the opening, then for all but the last token drawn."""


@dataclass(eq=False)
class Job:
    """One sample to draw. Its future stays pending while it runs, so that it can always be cancelled."""

    request: Request
    guide: Guide | None = None
    future: Future[Any] = field(default_factory=Future)


def settle(future: Future[Any], outcome: object) -> None:
    """Hand back a result or a failure, unless the caller has left."""
    with suppress(InvalidStateError):
        if isinstance(outcome, BaseException):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
