"""The rival aggregators that need a profile."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from mapop_tools.pooling.evidence import Evidence, Vector, softmax
from mapop_tools.pooling.product import posteriors
from mapop_tools.pooling.votes import ballot

if TYPE_CHECKING:
    from mapop_tools.profiles.profile import AgentProfile

Agents = dict[str, "AgentProfile"]


class Profiled:
    """An aggregator that is also given what the profile knows of each agent."""

    needs_profile = True

    def __init__(self, pool: Callable[[Evidence, Agents], Vector]) -> None:
        self._pool = pool

    def __call__(self, evidence: Evidence) -> Vector:
        assert evidence.profile, "checked at construction"
        return self._pool(evidence, evidence.profile.agents)


def optimal_weight(evidence: Evidence, agents: Agents) -> Vector:
    """OW: each vote weighs its agent's log odds against chance, which is optimal for independent agents."""
    score = np.zeros(evidence.width)
    for name, counts in evidence.counts.items():
        accuracy = max(agents[name].accuracy, 1 / evidence.width)
        score += ballot(counts) * np.log(max(evidence.width - 1, 1) * accuracy / (1 - accuracy))
    return softmax(score)


def inverse_surprising_popularity(evidence: Evidence, agents: Agents) -> Vector:
    """ISP: votes, less those that an answer could expect had each other agent answered otherwise."""
    votes, wrong = (
        {name: ballot(counts) for name, counts in evidence.counts.items()},
        max(evidence.width - 1, 1),
    )
    advantage = np.sum(list(votes.values()), axis=0)
    for name in votes:
        for other in votes.keys() - {name}:
            # No label is special, so a pair's conditionals come down to how often the two agree.
            same = agents[name].agreement.get(other, 1 / evidence.width)
            differs = (1 - same) / wrong
            expected = votes[other] * differs + (1 - votes[other]) * (same + (wrong - 1) * differs) / wrong
            advantage -= expected / (len(votes) - 1)
    return softmax(advantage)


def log_linear(evidence: Evidence, agents: Agents) -> Vector:
    """The product of the posteriors, each raised to its fitted weight."""
    return softmax(
        np.sum(
            [agents[name].exponent * np.log(belief) for name, belief in posteriors(evidence).items()], axis=0
        )
    )


def best_agent(evidence: Evidence, agents: Agents) -> Vector:
    """No pooling: the most accurate agent that answered, believed as far as it was right in the fit."""
    best = max(agents[name].accuracy for name in evidence.counts)
    chosen = [
        counts / counts.sum() for name, counts in evidence.counts.items() if agents[name].accuracy == best
    ]
    shares, trust = np.mean(chosen, axis=0), max(best, 1.01 / evidence.width)
    return trust * shares + (1 - trust) * (1 - shares) / (evidence.width - 1)
