"""The graph's state. All that is stored is plain data."""

import itertools
from collections.abc import Sequence
from typing import Annotated, Any, NotRequired

from langgraph.channels import DeltaChannel, UntrackedValue
from typing_extensions import TypedDict  # pydantic cannot make a schema from Python 3.11's own.

VERSION = 1
_NEVER = 1_000_000


def _append(turns: list[Any], writes: Sequence[list[Any]]) -> list[Any]:
    return [*turns, *itertools.chain.from_iterable(writes)]


class PanelInput(TypedDict):
    """What a panel's graph takes."""

    question: Any
    """Text or chat messages."""
    options: NotRequired[Any]
    prior: NotRequired[Any]
    subject: NotRequired[str | None]


class PanelOutput(TypedDict):
    """What it gives back. The one key collides with nothing that a parent graph passed in."""

    decision: dict[str, Any]
    """`Decision.model_validate` turns this into a `Decision`."""


class Job(TypedDict):
    """The checked question that a thread is working on."""

    version: int
    panel: str
    """A hash of the agents and protocol."""
    question: dict[str, Any]
    prior: dict[str, float] | None


class Position(TypedDict):
    """The wave being drawn."""

    round: int
    stage: int
    wave: int
    samples: dict[str, list[int]]
    """The numbers of the samples that each agent is to give."""


class PanelState(PanelInput, PanelOutput):
    """Everything that the nodes share."""

    job: Job
    position: Position
    # Each checkpoint stores only the turns added since the last, so their total size is linear.
    turns: Annotated[list[dict[str, Any]], DeltaChannel(_append, snapshot_frequency=_NEVER)]
    scores: list[Any]
    """Pairs of a turn's position and the reading that the scorer gave it."""
    stopped: str | None
    scratch: Annotated[Any, UntrackedValue]
    """A `Scratch`. It is never stored, and is rebuilt after a resume."""
