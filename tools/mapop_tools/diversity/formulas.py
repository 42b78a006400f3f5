"""Diversity combining. A path is one sample, and `c` is how far two are right and wrong together."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mapop_tools.errors import UsageError


def _check(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise UsageError(f"{name} must be from {least:g} to {most:g}, not {value!r}.")


def path_correlation(correct: ArrayLike) -> float:
    """The mean pairwise correlation in a questions-by-paths table of right (1) and wrong (0).

    It is NaN if every path is right or every path is wrong.
    """
    try:
        table = np.asarray(correct, dtype=float)
    except ValueError:
        raise UsageError("Every question needs the same number of paths, each 0 or 1.") from None
    if table.ndim != 2 or not len(table) or table.shape[1] < 2 or not np.isin(table, (0, 1)).all():
        raise UsageError("Give a table of 0s and 1s, with a row for each question and two or more paths.")
    paths, accuracy, right = table.shape[1], table.mean(), table.sum(axis=1)
    if accuracy in (0, 1):
        return math.nan
    both_right = (right * (right - 1)).mean() / (paths * (paths - 1))
    return float((both_right - accuracy**2) / (accuracy * (1 - accuracy)))


def effective_sample_size(k: float, c: float) -> float:
    """How many independent paths `k` correlated ones are worth. It never passes `1 / c`."""
    _check("k", k, 1, 1e9)
    _check("c", c, -1, 1)
    return k / (1 + (k - 1) * max(c, 0))


def k_star(c: float, eps: float = 0.025, k_max: int = 32) -> int:
    """The number of paths past which one more adds under `eps` of an independent path.

    As in the paper, `c` is clipped to [0.05, 0.99], and a `c` that could not be measured gives `k_max`.
    """
    _check("eps", eps, 1e-9, 1)
    _check("k_max", k_max, 1, 1e9)
    if math.isnan(c):
        return k_max
    _check("c", c, -1, 1)
    c = min(max(c, 0.05), 0.99)
    # At c = 0.6 this is exactly 6, and rounding must not make it 7.
    return min(max(math.ceil(1 + (math.sqrt((1 - c) / eps) - 1) / c - 1e-9), 1), k_max)


def majority_accuracy(p: float, c: float, k: int) -> float:
    """The beta-binomial chance that most of `k` paths are right, if one is with chance `p`. Ties split."""
    from scipy.stats import betabinom, binom

    _check("p", p, 0, 1)
    _check("k", k, 1, 1e6)
    if p in (0, 1) or c == 1:
        return p
    _check("c", c, -1, 1)
    right = binom(k, p) if c <= 0 else betabinom(k, p * (1 / c - 1), (1 - p) * (1 / c - 1))
    return float(right.sf(k // 2) + (k % 2 == 0) * right.pmf(k // 2) / 2)
