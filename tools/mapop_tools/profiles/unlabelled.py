"""Judging agents with no labels, from how often they agree."""

from collections.abc import Sequence

import numpy as np

from mapop_tools.pooling import product
from mapop_tools.pooling.evidence import Evidence, Vector, softmax
from mapop_tools.profiles.tallies import count_table


def shares(evidence: Evidence, agents: Sequence[str]) -> Vector:
    """Each agent's one vote, by candidate and agent."""
    counts = count_table(evidence, agents)
    return counts / np.maximum(counts.sum(axis=0), 1e-9)


def agreement(rows: Sequence[Evidence], agents: Sequence[str]) -> Vector:
    """How often each pair gives the same answer, among the questions that both answered."""
    same, both = np.full((len(agents),) * 2, 0.5), np.ones((len(agents),) * 2)
    for evidence in rows:
        votes = shares(evidence, agents)
        same += votes.T @ votes
        both += np.outer(votes.sum(axis=0), votes.sum(axis=0))
    return same / both


def _copies(agreed: Vector) -> Vector:
    """How far each pair is one agent twice: from 0 at the usual agreement to 1 if they never differ."""
    if len(agreed) < 2:
        return np.eye(len(agreed))
    usual = min(np.quantile(agreed[np.triu_indices(len(agreed), 1)], 0.25), 0.9)
    alike = np.clip((agreed - usual) / (1 - usual), 0, 1) ** 2
    np.fill_diagonal(alike, 1)
    return alike


def guessed_truths(rows: Sequence[Evidence], agents: Sequence[str]) -> list[Vector]:
    """A probability for each candidate of each row, to stand in for labels.

    An agent weighs by how often independent others agree with it, and copies share one weight. The total
    is that of the pool with no profile, since agreement alone cannot show how often a consensus is wrong.
    """
    agreed = agreement(rows, agents)
    alike = _copies(agreed)
    own = 1 / alike.sum(axis=1)
    witnesses = (1 - alike) * own + 1e-9
    chance = float(np.mean([1 / evidence.width for evidence in rows]))
    merit = np.maximum((agreed * witnesses).sum(axis=1) / witnesses.sum(axis=1) - chance, 0.01)
    weights = own * merit / np.average(merit, weights=own)
    truths = []
    for evidence in rows:
        votes = shares(evidence, agents)
        independent = max(float(own @ votes.sum(axis=0)), 1)
        truths.append(softmax(votes @ weights * product.vote_strength(evidence.width, independent)))
    return truths
