"""History as plain text."""

from collections.abc import Iterable

from mapop_tools.history.base import Hearing
from mapop_tools.records.turn import Turn


def speaker(turn: Turn, listener: str) -> str:
    """Who said a turn, and when."""
    return f"{'You' if turn.agent == listener else turn.agent}, round {turn.round + 1}"


def block_quote(text: str) -> str:
    """A model's text with each line marked, so that it cannot pose as another speaker."""
    return "> " + "\n> ".join(line for line in text.splitlines() if line.strip())


def quoted(turns: Iterable[Turn], listener: str) -> str:
    """Turns under their speakers' names."""
    return "\n\n".join(f"{speaker(turn, listener)}:\n{block_quote(turn.text)}" for turn in turns)


def latest(turns: Iterable[Turn]) -> list[Turn]:
    """Each speaker's most recent replies."""
    heard = list(turns)
    last = {turn.agent: (turn.round, turn.stage) for turn in heard}
    return [turn for turn in heard if (turn.round, turn.stage) == last[turn.agent]]


def full(hearing: Hearing) -> str:
    """Every reply so far."""
    return quoted(hearing.turns, hearing.listener.name)


def last_round(hearing: Hearing) -> str:
    """Only the latest reply of each speaker."""
    return quoted(latest(hearing.turns), hearing.listener.name)
