"""MA-PoP: average within a family, multiply across families."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from mapop_tools.pooling.evidence import Evidence, Vector, softmax
from mapop_tools.records.turn import Turn

STRENGTH = 3.0
"""With no profile, a stated answer is `1 + STRENGTH * sqrt(options)` times as likely as any other option."""
CORRELATION = 0.4
"""With no profile, how far different models share their mistakes."""


def _odds(width: int) -> float:
    # More options make agreement by luck rarer, but they also mark harder questions; hence the root.
    return 1 + STRENGTH * math.sqrt(width)


def _sample_posterior(evidence: Evidence, turn: Turn, floored: bool) -> Vector | None:
    scores, index = evidence.scored(turn), evidence.index(turn)
    if scores is not None and not floored:
        return scores
    if index is None:
        return None
    if scores is None:
        scores = np.zeros(evidence.width)
        scores[index] = 1.0
    # No reply is surer than a plainly stated answer, so none has a veto.
    posterior = np.maximum(_odds(evidence.width) * scores, 1)
    return posterior / posterior.sum()


def posteriors(evidence: Evidence, *, floored: bool = True) -> dict[str, Vector]:
    """Each voter's mean over its samples. A reply that commits to nothing is left out."""
    means = {}
    for agent, turns in evidence.final.items():
        total = np.zeros(evidence.width)
        for turn in turns:
            if turn.reading and (posterior := _sample_posterior(evidence, turn, floored)) is not None:
                total += turn.reading.weight * posterior
        if total.any():
            means[agent] = total / total.sum()
    return means


def by_family(evidence: Evidence, by_agent: Mapping[str, Vector]) -> Vector:
    """One row for each family: the mean of its agents."""
    members = defaultdict(list)
    for agent, posterior in by_agent.items():
        members[evidence.family(agent)].append(posterior)
    return np.array([sum(rows) / len(rows) for rows in members.values()])


def _tempering(families: float) -> float:
    return 1 / (1 + (families - 1) * CORRELATION)


def vote_strength(width: int, families: float) -> float:
    """The log odds that one family's plain vote adds to its answer, with no profile."""
    return math.log(_odds(width)) * _tempering(families)


def tempered_product(evidence: Evidence) -> Vector:
    """The product, raised to the share of its families that count as independent."""
    families = by_family(evidence, posteriors(evidence))
    return softmax(np.log(families).sum(axis=0) * _tempering(len(families)))


def pop(evidence: Evidence) -> Vector:
    """The default: a profile's fitted pool if there is one, else the tempered product."""
    return evidence.profile.probabilities(evidence) if evidence.profile else tempered_product(evidence)


def pop_paper(evidence: Evidence) -> Vector:
    """The paper's untempered product."""
    families = by_family(evidence, posteriors(evidence, floored=False))
    return softmax(np.log(np.maximum(families, np.finfo(float).tiny)).sum(axis=0))


def linear(evidence: Evidence) -> Vector:
    """The linear opinion pool: the mean of the families' posteriors."""
    return by_family(evidence, posteriors(evidence)).mean(axis=0)
