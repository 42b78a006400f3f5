"""A softmax regression over each question's candidates, with a learnt prior for each group of features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mapop_tools.pooling.evidence import Vector

_PASSES = 4
_NEWTON_STEPS = 25
_PRIOR_STRENGTH = 3.0
"""How many well-measured weights it takes for the data to outweigh a group's stated spread."""


@dataclass(frozen=True)
class Prior:
    """What is expected of a feature's weight. The data adjusts the spread of each `group` as one."""

    group: str
    spread: float
    mean: float = 0.0


def fit_weights(
    features: Any, targets: Sequence[Vector], priors: Sequence[Prior], repeats: float = 1
) -> Vector:
    """The likeliest weights, for a sparse matrix that has a row for each candidate of each question.

    `repeats` is how many times each question appears, so that copies do not count as more evidence.
    """
    from scipy import sparse

    sizes, truth = [len(target) for target in targets], np.concatenate(targets)
    starts, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(sizes)), sizes)
    by_question = sparse.csr_array((np.ones(len(owner)), (owner, np.arange(len(owner)))))
    mean, stated = np.array([each.mean for each in priors]), np.array([each.spread for each in priors]) ** 2
    group = np.unique([each.group for each in priors], return_inverse=True)[1]

    def loss(weights: Vector, variance: Vector) -> tuple[float, Vector]:
        logits = features @ weights
        logits -= np.maximum.reduceat(logits, starts)[owner]
        logits -= np.log(np.add.reduceat(np.exp(logits), starts))[owner]
        return -truth @ logits / repeats + ((weights - mean) ** 2 / variance).sum() / 2, np.exp(logits)

    weights, variance = mean.copy(), stated
    for _ in range(_PASSES):
        current, chances = loss(weights, variance)
        for _ in range(_NEWTON_STEPS):
            weighted = sparse.csr_array(features.multiply(chances[:, None]))
            expected = (by_question @ weighted).toarray()
            curvature = ((features.T @ weighted).toarray() - expected.T @ expected) / repeats + np.diag(
                1 / variance
            )
            step = np.linalg.solve(
                curvature, features.T @ (chances - truth) / repeats + (weights - mean) / variance
            )
            while (tried := loss(weights - step, variance))[0] > current + 1e-9:
                step /= 2
            weights, (current, chances) = weights - step, tried
            if np.abs(step).max() < 5e-3:
                break
        # MacKay's evidence update: widen a group whose weights the data pushes out, and narrow the rest.
        measured = np.bincount(group, 1 - np.diag(np.linalg.inv(curvature)) / variance)
        moved = np.bincount(group, (weights - mean) ** 2 / stated)
        variance = stated * ((moved + _PRIOR_STRENGTH) / (measured + _PRIOR_STRENGTH))[group]
    return weights
