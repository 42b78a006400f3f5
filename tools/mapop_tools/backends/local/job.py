"""A request on its way through a model's queue."""

from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from mapop_tools.backends.base import Reply, Request


@dataclass(eq=False)
class Job:
    """One sample to draw. Its future stays pending while it runs, so that it can always be cancelled."""

    request: Request
    future: Future[Reply] = field(default_factory=Future)


def settle(future: Future[Any], outcome: object) -> None:
    """Hand back a result or a failure, unless the caller has left."""
    with suppress(InvalidStateError):
        if isinstance(outcome, BaseException):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
