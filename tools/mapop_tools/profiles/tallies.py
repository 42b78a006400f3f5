"""What counts of answers say about each candidate. Works on one question or on a stack of them."""

from collections.abc import Sequence

import numpy as np

from mapop_tools.pooling.evidence import Evidence, Vector

_SAMPLE_CORRELATION = 0.5
"""How fast an agent's further samples lose value. The fit adjusts it through the other features."""

SHARED = ("votes", "skill", "share", "root", "log", "given", "count", "skilled-count")
"""The features that all agents feed. One more for each agent follows them."""


def count_table(evidence: Evidence, agents: Sequence[str]) -> Vector:
    """Counts by candidate and agent."""
    nothing = np.zeros(evidence.width)
    return np.array([evidence.counts.get(agent, nothing) for agent in agents]).T


def damped(counts: Vector) -> Vector:
    """Counts as votes: one sample is one vote, and any number is less than two."""
    samples = counts.sum(axis=-2, keepdims=True)
    return counts / (1 + np.maximum(samples - 1, 0) * _SAMPLE_CORRELATION)


def sample_weights(counts: Vector) -> Vector:
    """For each agent, the share of the evidence that one of its samples carries."""
    votes = damped(counts).sum(axis=-2)
    return (
        votes
        / np.sqrt(np.maximum(votes.sum(axis=-1, keepdims=True), 1))
        / np.maximum(counts.sum(axis=-2), 1e-9)
    )


def tally_features(counts: Vector, skill: Vector) -> Vector:
    """Features by candidate, from counts shaped (..., candidates, agents) and the agents' skill."""
    votes = damped(counts)
    total = np.maximum(votes.sum(axis=(-2, -1)), 1)[..., None]
    # Agents share their mistakes, so evidence grows with the root of their number.
    scaled = votes / np.sqrt(total)[..., None]
    support, plain = votes.sum(axis=-1), counts.sum(axis=-1)
    shared = [
        scaled.sum(axis=-1),
        scaled @ skill,
        support / total,
        np.sqrt(support),
        np.log1p(plain),
        plain > 0,
        plain,
        counts @ skill,
    ]
    return np.concatenate([np.stack(shared, axis=-1), scaled], axis=-1)
