"""What a running decision reports."""

from dataclasses import dataclass
from typing import Literal

from mapop_tools.records.decision import Decision
from mapop_tools.records.turn import Turn


@dataclass(frozen=True)
class RoundEvent:
    """A round begins. Rounds count from 0."""

    round: int
    type: Literal["round"] = "round"


@dataclass(frozen=True)
class WaveEvent:
    """Calls are about to go out: this many samples from each agent."""

    round: int
    samples: dict[str, int]
    type: Literal["wave"] = "wave"


@dataclass(frozen=True)
class TokenEvent:
    """A piece of one sample's text. A retried call starts its text again."""

    agent: str
    round: int
    sample: int
    text: str
    type: Literal["token"] = "token"


@dataclass(frozen=True)
class TurnEvent:
    """One sample has finished, or failed."""

    turn: Turn
    type: Literal["turn"] = "turn"


@dataclass(frozen=True)
class DecisionEvent:
    """The decision; always the last event."""

    decision: Decision
    type: Literal["decision"] = "decision"


Event = RoundEvent | WaveEvent | TokenEvent | TurnEvent | DecisionEvent
