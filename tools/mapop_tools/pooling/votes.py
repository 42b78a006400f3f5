"""Aggregators that count stated answers."""

import numpy as np

from mapop_tools.pooling.evidence import Evidence, Vector, leaders
from mapop_tools.records.turn import final_turns

_OPENED, _LEFT, _JOINED, _KEPT = 20, 25, 30, 20
"""Free-MAD's four weights."""


def ballot(counts: Vector) -> Vector:
    """One agent's single vote, for its commonest answer, split if it has several."""
    vote = np.zeros(len(counts))
    if counts.any():
        top = leaders(counts)
        vote[top] = 1 / len(top)
    return vote


def vote(evidence: Evidence) -> Vector:
    """One vote for each agent."""
    return np.sum([ballot(counts) for counts in evidence.counts.values()], axis=0)


def self_consistency(evidence: Evidence) -> Vector:
    """One vote for each sample."""
    return np.sum(list(evidence.counts.values()), axis=0)


def free_mad(evidence: Evidence) -> Vector:
    """Free-MAD's score over every round: early answers weigh most, and leaving one counts against it."""
    score = np.zeros(evidence.width)
    held: dict[str, Vector] = {}
    for round_ in sorted({turn.round for turn in evidence.transcript}):
        spoken = final_turns(turn for turn in evidence.transcript if turn.round == round_)
        for agent in filter(spoken.__contains__, evidence.voters):
            now = ballot(evidence.count(spoken[agent]))
            if not now.any():
                continue
            if agent in held:
                kept = np.minimum(now, held[agent])
                change = _KEPT * kept + _JOINED * (now - kept) - _LEFT * (held[agent] - kept)
            else:
                change = _OPENED * now
            score += change / (round_ + 1)
            held[agent] = now
    return np.maximum(score, 0)
