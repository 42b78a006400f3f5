"""The stop axis: whether a debate ends after this round."""

from collections.abc import Callable

from mapop_tools.pooling.aggregators import distribution
from mapop_tools.pooling.evidence import Evidence
from mapop_tools.pooling.product import pop
from mapop_tools.records.turn import final_turns

Stop = Callable[[Evidence], bool]
"""Called after each round but the last, with everyone who has been asked as a voter."""


def unanimous(evidence: Evidence) -> bool:
    """Everyone agreed before hearing anyone. Agreement reached by copying does not count."""
    return evidence.unanimous


def agreement(evidence: Evidence) -> bool:
    """Everyone now gives the same answer, however they came to it."""
    return evidence.agreed


def stable(evidence: Evidence) -> bool:
    """Nobody changed their answer in this round."""
    now = max(turn.round for turn in evidence.transcript)
    before = final_turns(turn for turn in evidence.transcript if turn.round < now)
    return bool(evidence.counts) and all(
        agent in before and set(map(evidence.index, turns)) == set(map(evidence.index, before[agent]))
        for agent, turns in evidence.final.items()
    )


def confident(at: float = 0.8) -> Stop:
    """The pooled confidence has reached `at`."""
    return lambda evidence: bool(evidence.counts) and bool(distribution(pop, evidence).max() >= at)


STOPS: dict[str, Callable[..., Stop]] = {
    "unanimous": lambda: unanimous,
    "agreement": lambda: agreement,
    "stable": lambda: stable,
    "confident": confident,
}
