"""The aggregate axis: a pure function from evidence to a weight for each candidate."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from mapop_tools.errors import UsageError, unknown
from mapop_tools.pooling import product, votes, weighted
from mapop_tools.pooling.evidence import Evidence, Vector, leaders
from mapop_tools.records.options import option_text

Aggregator = Callable[[Evidence], Mapping[str, float] | Sequence[float] | Vector]
"""Returns non-negative weights, by candidate or in the order of `evidence.candidates`. One that sets
`needs_profile = True` is refused at construction if there is none."""

AGGREGATORS: dict[str, Callable[..., Aggregator]] = {
    "pop": lambda: product.pop,
    "pop-paper": lambda: product.pop_paper,
    "vote": lambda: votes.vote,
    "self-consistency": lambda: votes.self_consistency,
    "free-mad": lambda: votes.free_mad,
    "linear": lambda: product.linear,
    "log-linear": lambda: weighted.Profiled(weighted.log_linear),
    "isp": lambda: weighted.Profiled(weighted.inverse_surprising_popularity),
    "ow": lambda: weighted.Profiled(weighted.optimal_weight),
    "best-agent": lambda: weighted.Profiled(weighted.best_agent),
}

_LEAST_LEAD = 0.05
"""A debate that breaks an even split keeps this much over chance, so that it still has a winner."""


def _normalised(aggregator: Aggregator, evidence: Evidence) -> Vector:
    uses_profile = aggregator is product.pop or getattr(aggregator, "needs_profile", False)
    if uses_profile and evidence.profile and not evidence.profile.agents.keys() >= set(evidence.voters):
        # A profile knows only the voters, and these are the debaters that a judge or a hub heard.
        aggregator = product.tempered_product
    # A recorded row's options may all be the same.
    weights = aggregator(evidence) if evidence.width > 1 else [1.0]
    if isinstance(weights, Mapping):
        by_text = {option_text(name): weight for name, weight in weights.items()}
        for name in by_text.keys() - evidence.candidates:
            raise unknown("candidate from the aggregator:", name, evidence.candidates)
        weights = [by_text.get(candidate, 0.0) for candidate in evidence.candidates]
    vector = np.asarray(weights, dtype=float)
    if vector.shape not in ((len(evidence.candidates),), (evidence.width,)) or not (
        np.isfinite(vector).all() and vector.min() >= 0
    ):
        raise UsageError(
            f"An aggregator must return a weight, 0 or more, for each candidate, not {weights!r:.200}."
        )
    vector = np.concatenate([vector, np.zeros(evidence.width - len(vector))])
    return vector / vector.sum() if vector.any() else np.full(evidence.width, 1 / evidence.width)


def distribution(aggregator: Aggregator, evidence: Evidence) -> Vector:
    """An aggregator's probabilities. A debate may change the winner, but not add to the evidence."""
    final = _normalised(aggregator, evidence)
    if not evidence.debated or not evidence.opening.counts:
        return final
    opening, chance = _normalised(aggregator, evidence.opening), 1 / evidence.width
    # A winner that led the opening round keeps that confidence; one that trailed gets half way to it.
    cap = max((opening[leaders(final)].max() + opening.max()) / 2, chance + _LEAST_LEAD)
    if final.max() <= cap:
        return final
    return chance + (final - chance) * (cap - chance) / (final.max() - chance)
