"""How good a set of decisions is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mapop_tools.pooling.evidence import Vector
from mapop_tools.records.decision import Decision
from mapop_tools.records.turn import Usage

BINS = 10
_SIMULATIONS = 200


def _bins(confidence: Vector) -> Vector:
    return np.minimum((confidence * BINS + 1e-9).astype(int), BINS - 1)


def expected_calibration_error(confidence: Vector, right: Vector) -> float:
    """The gap between confidence and accuracy, over ten equal bins, weighted by their size."""
    return float(np.abs(np.bincount(_bins(confidence).astype(int), confidence - right)).sum() / len(right))


def mean_with_margin(values: Vector) -> tuple[float, float]:
    """A mean and its 95% margin. Given differences on the same questions, the interval is a paired one."""
    from scipy.stats import t

    count = len(values)
    margin = t.ppf(0.975, count - 1) * values.std(ddof=1) / np.sqrt(count) if count > 1 else 1.0
    return float(values.mean()), float(margin)


@dataclass(frozen=True)
class Result:
    """One method's decisions on the measured questions."""

    name: str
    decisions: Sequence[Decision]
    truths: Sequence[str | None]
    """For each decision, the key of its probabilities that is right, or None if none is."""

    @cached_property
    def right(self) -> Vector:
        """Whether each leading answer is right. A tie is split, and a decision with no evidence is wrong."""

        def credit(decision: Decision, truth: str | None) -> float:
            top = decision.tied or decision.ranking[:1]
            return 0.0 if decision.reason in ("no-quorum", "no-commitment") else (truth in top) / len(top)

        return np.array(list(map(credit, self.decisions, self.truths)))

    @cached_property
    def confidence(self) -> Vector:
        """Each decision's confidence."""
        return np.array([0.0 if each.reason == "no-quorum" else each.confidence for each in self.decisions])

    @property
    def accuracy(self) -> float:
        """The share right if the leading answer were always taken."""
        return float(self.right.mean())

    @cached_property
    def _answered(self) -> Vector:
        return np.array([not decision.abstained for decision in self.decisions], dtype=float)

    @property
    def coverage(self) -> float:
        """The share of questions on which it did not abstain."""
        return float(self._answered.mean())

    @property
    def error(self) -> float:
        """The share wrong among the answers that it gave; 0 if it gave none."""
        return float(self._answered @ (1 - self.right) / max(self._answered.sum(), 1))

    @property
    def ece(self) -> float:
        """Expected calibration error."""
        return expected_calibration_error(self.confidence, self.right)

    @property
    def ece_floor(self) -> float:
        """The ECE that these confidences would show by chance on this many questions, were they perfect."""
        luck = np.random.default_rng(0).random((_SIMULATIONS, len(self.confidence)))
        return float(
            np.mean([expected_calibration_error(self.confidence, each < self.confidence) for each in luck])
        )

    @property
    def brier(self) -> float:
        """The mean squared error over all options. An open question's unseen answers count as one more."""
        total = 0.0
        for decision, truth in zip(self.decisions, self.truths, strict=True):
            chances = np.array(list(decision.probabilities.values()))
            if decision.options is None and len(chances):
                chances = chances * decision.confidence / chances.max()
            right = np.array([key == truth for key in decision.probabilities])
            total += ((chances - right) ** 2).sum() + (right.sum() - chances.sum()) ** 2
        return float(total / len(self.decisions))

    @cached_property
    def usage(self) -> Usage:
        """What all the decisions cost together."""
        return Usage.total(decision.usage for decision in self.decisions)

    def gain_over(self, baseline: "Result") -> tuple[float, float]:
        """The difference in accuracy, with its paired 95% margin."""
        return mean_with_margin(self.right - baseline.right)

    def reliability(self) -> tuple[Vector, Vector, Vector]:
        """The mean confidence, the accuracy and the size of each bin that is not empty."""
        bins = _bins(self.confidence).astype(int)
        sizes, sure, right = (np.bincount(bins, each) for each in (None, self.confidence, self.right))
        return (
            sure[sizes > 0] / sizes[sizes > 0],
            right[sizes > 0] / sizes[sizes > 0],
            sizes[sizes > 0].astype(float),
        )

    def risk_curve(self) -> tuple[Vector, Vector]:
        """The coverage and the error at every threshold on confidence."""
        _, level, sizes = np.unique(-self.confidence.round(9), return_inverse=True, return_counts=True)
        return sizes.cumsum() / len(level), np.bincount(level, 1 - self.right).cumsum() / sizes.cumsum()
