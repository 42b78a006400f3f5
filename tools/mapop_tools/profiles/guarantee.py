"""Error bounds and answer sets, set on rows that the pool was not fitted on."""

import math
from functools import lru_cache

import numpy as np
from pydantic import BaseModel, ConfigDict

from mapop_tools.errors import UsageError
from mapop_tools.pooling.evidence import Vector
from mapop_tools.profiles.fitted_pool import FittedPool

ASSURANCE = 0.9
_GRID = np.linspace(0.98, 0, 50)
"""The thresholds that are tried, as quantiles of the confidence on the fitted rows."""


def error_bound(errors: Vector, answered: Vector) -> Vector:
    """Clopper and Pearson's upper bound on an error rate."""
    from scipy.special import betaincinv

    return np.where(
        errors < answered, betaincinv(errors + 1, np.maximum(answered - errors, 1e-9), ASSURANCE), 1.0
    )


@lru_cache(maxsize=64)
def _threshold(
    fitted: tuple[float, ...], held_out: tuple[tuple[float, bool, float], ...], max_error: float
) -> float:
    expected, (confidence, right, _) = np.array(fitted), np.array(held_out).T
    thresholds = np.unique(np.quantile(expected, _GRID, method="lower"))[::-1]
    # Testing in a fixed order, and stopping at the first failure, needs no correction for the many tests.
    # The order starts where the fitted rows give the test its best chance; the held-out ones play no part.
    above, scale = expected >= thresholds[:, None], len(held_out) / len(expected)
    hoped = above.sum(axis=1) * scale
    margin = (max_error - above @ (1 - expected) / above.sum(axis=1)) * np.sqrt(hoped)
    enough = hoped >= 2 * _fewest_rows(max_error)
    start = int(np.argmax(np.where(enough, margin, -np.inf))) if enough.any() else len(thresholds) - 1
    answered = confidence >= thresholds[start:, None] - 1e-12
    holds = error_bound(answered @ (1 - right), answered.sum(axis=1).astype(float)) <= max_error
    passed = int(np.cumprod(holds).sum())
    return float(thresholds[start + passed - 1]) if passed else math.inf


def _fewest_rows(max_error: float) -> int:
    """The rows that it takes to show a bound, if none of them is wrong."""
    return math.ceil(math.log(1 - ASSURANCE) / math.log(1 - max_error))


class Guarantee(BaseModel):
    """A second pool, fitted on a part of the labels, and how it did on the rest."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    pool: FittedPool
    fitted_confidence: tuple[float, ...]
    held_out: tuple[tuple[float, bool, float], ...]
    """For each row: the confidence, whether the leader was right, and the probability of the truth."""

    def check(self, max_error: float | None, coverage: float | None) -> None:
        """Refuse a promise that this many rows could never back."""
        for name, level, needed in (
            ("max_error", max_error, max_error and _fewest_rows(max_error)),
            ("coverage", coverage, coverage and math.ceil(coverage / (1 - coverage) - 1e-9)),
        ):
            if needed and (len(self.held_out) < needed or not self.fitted_confidence):
                raise UsageError(
                    f"Too few labels for {name}={level:g}: it takes at least {needed} held-out rows, and the "
                    f"profile has {len(self.held_out)}. Fit on more labelled questions."
                )

    def threshold(self, max_error: float) -> float:
        """The lowest confidence at which the bound holds, or infinity if it holds nowhere."""
        return _threshold(self.fitted_confidence, self.held_out, max_error)

    def set_threshold(self, coverage: float) -> float:
        """Split conformal prediction: options at least this likely hold the truth at the given rate."""
        truths = sorted((truth for _, _, truth in self.held_out), reverse=True)
        return truths[math.ceil((len(truths) + 1) * coverage - 1e-9) - 1]
