"""MA-PoP: average within a family, multiply across families."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from mapop_tools.pooling.evidence import Evidence, Vector, softmax
from mapop_tools.records.turn import Turn

KNOWS = 0.6
"""With no profile, the chance that a reply is more than a guess."""
CORRELATION = 0.35
"""With no profile, how far different models share their mistakes."""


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
    floor = (1 - KNOWS) / evidence.width
    posterior = np.maximum((KNOWS + floor) * scores, floor)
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


def tempered_product(evidence: Evidence) -> Vector:
    """The product, raised to the share of its families that count as independent."""
    families = by_family(evidence, posteriors(evidence))
    return softmax(np.log(families).sum(axis=0) / (1 + (len(families) - 1) * CORRELATION))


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
