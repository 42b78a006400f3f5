"""Planning adaptive sampling by replaying a profile's pilot."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mapop_tools.pooling.evidence import Vector, softmax
from mapop_tools.profiles.profile import Profile
from mapop_tools.profiles.tallies import sample_weights

TOLERANCE = 0.002
"""The share of right answers that stopping early may be expected to lose."""

_REPLAYS = 3_000
_MOST_CELLS = 2_000_000
_MOST_PLANNED_CALLS = 64
_SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 18, 22, 27, 33, 40, 50)
_BANDS = (0.02, 0.04, 0.07, 0.1, 0.14, 0.19, 0.25, 0.32, 0.4, 0.5, 0.65, 0.8)


def lead(probabilities: Vector) -> Vector:
    """How far the likeliest candidate is ahead of the next."""
    ranked = np.sort(probabilities, axis=-1)
    return ranked[..., -1] - ranked[..., -2] if ranked.shape[-1] > 1 else ranked[..., -1]


@dataclass(frozen=True)
class Schedule:
    """Up to three waves. The lead after one wave sets the size of the next, which may be nothing."""

    order: tuple[str, ...]
    """Whom to ask for each call."""
    first: int
    """The calls in the first wave."""
    edges: dict[int, Vector]
    """For each number of calls made, the leads that part its bands."""
    goals: tuple[dict[int, Vector], ...]
    """After the first and the second wave: for each number of calls made and band, the calls to reach."""
    mean_calls: float
    regret: float

    def goal(self, waves: int, calls: int, ahead: float) -> int:
        """How many calls should have been made after the next wave."""
        if waves == 0 or calls < self.first:
            return self.first
        if waves > len(self.goals):
            return calls
        size = max(size for size in self.edges if size <= calls)
        return int(self.goals[waves - 1][size][np.searchsorted(self.edges[size], ahead)])


class Rehearsal:
    """The pilot's questions, replayed one call at a time, each going to the agent that tells the most."""

    def __init__(self, profile: Profile, agents: Sequence[str], samples: int) -> None:
        assert profile.partial, "checked at construction"
        self._pool, names = profile.partial, profile.partial.agents
        width = max(row.width for row in profile.pilot)
        replays = min(_REPLAYS, max(100, _MOST_CELLS // (width * len(names) ** 2)))
        rows = list(itertools.islice(itertools.cycle(profile.pilot), replays))
        random = np.random.default_rng(0)
        self._absent = np.arange(width) >= np.array([row.width for row in rows])[:, None]
        # The last row is all zeros, for the -1 of a reply that commits to nothing.
        one_hot = np.eye(width + 1, width)
        picks, merits = {}, {}
        for agent in sorted(agents):
            at, given = names.index(agent), np.array([row.answers[agent] for row in rows])
            shuffle = random.random(given.shape).argsort(axis=1)[:, :samples]
            picks[at] = np.take_along_axis(given, shuffle, axis=1)
            merits[at] = np.take_along_axis(np.array([row.merits[agent] for row in rows]), shuffle, axis=1)

        def with_sample(tally: Vector, at: int, sample: int) -> Vector:
            more, pick = tally.copy(), one_hot[picks[at][:, sample]]
            more[0, :, :, at] += pick
            more[1, :, :, at] += pick * merits[at][:, sample, None]
            return more

        # The counts by replay, candidate and agent, and the summed merits beside them.
        tally = everything = np.zeros((2, len(rows), width, len(names)))
        for at, drawn in picks.items():
            for sample in range(drawn.shape[1]):
                everything = with_sample(everything, at, sample)
        final, asked = self._belief(everything), dict.fromkeys(picks, 0)
        self.order: list[str] = []
        self.leads: list[Vector] = []
        self.regrets: list[Vector] = []
        """After each call, for each replay, the chance of being right that stopping there gives up."""

        for _ in range(min(_MOST_PLANNED_CALLS, sum(drawn.shape[1] for drawn in picks.values()))):
            beliefs = {
                at: self._belief(with_sample(tally, at, asked[at]))
                for at in picks
                if asked[at] < picks[at].shape[1]
            }
            best = max(beliefs, key=lambda at: float((final * np.log(beliefs[at] + 1e-12)).sum()))
            tally, belief = with_sample(tally, best, asked[best]), beliefs[best]
            asked[best] += 1
            top = belief >= belief.max(axis=1, keepdims=True) - 1e-9
            self.order.append(names[best])
            self.leads.append(lead(belief))
            self.regrets.append(final.max(axis=1) - (final * top).sum(axis=1) / top.sum(axis=1))

    def _belief(self, tally: Vector) -> Vector:
        counts, merits = tally
        logits = self._pool.tally_logits(counts) + (merits * sample_weights(counts)[:, None]).sum(axis=-1)
        return softmax(np.where(self._absent, -np.inf, logits))

    def _cheapest(self, price: float, edges: dict[int, Vector], bands: dict[int, Any]) -> Schedule:
        """The schedule with the least regret plus `price` for each call, by backward induction."""
        sizes, replays = list(edges), np.arange(len(self.leads[0]))
        calls = np.array([np.full(len(replays), size) for size in sizes])
        regrets = np.array([self.regrets[size - 1] for size in sizes])
        goals: list[dict[int, Vector]] = []
        for _ in range(2):
            loss, goal = regrets + price * calls, {}
            for at, size in enumerate(sizes):
                by_band = np.array([np.bincount(bands[size], row, len(edges[size]) + 1) for row in loss[at:]])
                # A band that no replay fell in lies above all that did, and argmin stops there.
                chosen = at + by_band.argmin(axis=0)
                goal[size] = np.array(sizes)[chosen]
                # Only rows at or after this one are read from here on, so it can be overwritten.
                calls[at], regrets[at] = (table[chosen[bands[size]], replays] for table in (calls, regrets))
            goals.insert(0, goal)
        first = int((regrets + price * calls).mean(axis=1).argmin())
        return Schedule(
            tuple(self.order), sizes[first], edges, tuple(goals), calls[first].mean(), regrets[first].mean()
        )

    def schedule(self, tolerance: float) -> Schedule:
        """The schedule with the fewest calls whose expected loss is within the tolerance."""
        sizes = [*(size for size in _SIZES if size < len(self.order)), len(self.order)]
        # Most replays are clear, so the bands are finest among the close ones.
        edges = {
            size: np.unique(np.quantile(self.leads[size - 1], _BANDS, method="lower")) + 1e-9
            for size in sizes
        }
        bands = {size: np.searchsorted(edges[size], self.leads[size - 1]) for size in sizes}
        cheap, dear = 1e-7, 1.0
        for _ in range(16):
            price = (cheap * dear) ** 0.5
            cheap, dear = (
                (price, dear) if self._cheapest(price, edges, bands).regret <= tolerance else (cheap, price)
            )
        return self._cheapest(cheap, edges, bands)
