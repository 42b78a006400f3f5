"""Stopping rules that only count answers, and need no profile."""

import math
from collections import Counter
from collections.abc import Mapping

from mapop_tools.errors import UsageError
from mapop_tools.limits import MAX_SAMPLES, check_count
from mapop_tools.sampling.base import Progress


def _in_turn(progress: Progress, calls: int) -> Mapping[str, int]:
    """The next calls, spread evenly over the agents, except those that have only failed."""
    down = set(progress.evidence.voters) - progress.evidence.final.keys()
    left, wave = (
        Counter({agent: count for agent, count in progress.left.items() if agent not in down}),
        Counter[str](),
    )
    for _ in range(min(calls, left.total())):
        agent = max(sorted(left), key=lambda name: left[name] - wave[name])
        wave[agent] += 1
    return wave


def _top_two(progress: Progress) -> tuple[int, int]:
    counts = sorted([0, 0, *progress.evidence.count(progress.evidence.transcript)])
    return round(counts[-1]), round(counts[-2])


class BetaRule:
    """Adaptive-Consistency: one sample at a time, until the leader is this likely to stay ahead."""

    stops_early = True

    def __init__(self, confidence: float = 0.95) -> None:
        if not 0.5 < confidence < 1:
            raise UsageError(f"confidence must be between 0.5 and 1, not {confidence!r}.")
        self.confidence = confidence

    def __call__(self, progress: Progress) -> Mapping[str, int]:
        first, second = _top_two(progress)
        trials = first + second + 1
        leads = sum(math.comb(trials, count) for count in range(first + 1)) / 2**trials
        return {} if leads >= self.confidence else _in_turn(progress, 1)


class Lead:
    """Stop once one answer is this many samples ahead. Each wave is the fewest that could get there."""

    stops_early = True

    def __init__(self, by: int = 3) -> None:
        check_count("by", by, MAX_SAMPLES)
        self.by = by

    def __call__(self, progress: Progress) -> Mapping[str, int]:
        first, second = _top_two(progress)
        return _in_turn(progress, self.by - (first - second))


class Windows:
    """Early-Stopping Self-Consistency: draw a window at a time, until one is unanimous.

    The decision pools every window, where the paper returns the last one's answer.
    """

    stops_early = True

    def __init__(self, size: int = 5) -> None:
        check_count("size", size, MAX_SAMPLES)
        self.size = size

    def __call__(self, progress: Progress) -> Mapping[str, int]:
        evidence = progress.evidence
        window = {evidence.index(turn) for turn in evidence.transcript if turn.wave == progress.wave - 1}
        return {} if len(window) == 1 and None not in window else _in_turn(progress, self.size)
