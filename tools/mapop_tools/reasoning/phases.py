"""PAIR's arithmetic: paths as phases, contrasted only within one question."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

Contrast = tuple[np.ndarray, np.ndarray]
"""One question's paths as (paths, phases, width), and which of them are right."""

_SHARPNESS = np.concatenate([[0.0], np.geomspace(0.02, 8, 60)])


def by_phase(states: np.ndarray, phases: int) -> np.ndarray:
    """The mean state in each equal share of a path. With fewer tokens than phases, a token serves several."""
    edges = np.arange(phases + 1) * len(states) // phases
    return np.array([states[start : max(end, start + 1)].mean(axis=0) for start, end in pairwise(edges)])


@dataclass(frozen=True)
class Directions:
    """What sets right paths apart from wrong ones, in each phase."""

    gaps: np.ndarray
    """The mean right state less the mean wrong one, averaged over questions."""
    weights: np.ndarray
    """The dot product with a path's phases is its log weight."""
    auroc: float
    """How often a right path outranks a wrong one, with its question left out of the fit."""


def fit_directions(contrasts: Sequence[Contrast]) -> Directions:
    """Fit on questions that each have right and wrong paths."""
    gaps = np.array([paths[right].mean(axis=0) - paths[~right].mean(axis=0) for paths, right in contrasts])
    # A few channels vary far more than the rest, and would otherwise decide every ranking.
    variance = np.mean([paths.var(axis=0) for paths, _ in contrasts], axis=0)
    variance += 0.1 * np.median(variance) + 1e-12

    def direction(gap: np.ndarray) -> np.ndarray:
        length = np.sqrt((gap**2 / variance).sum(axis=1, keepdims=True))
        return gap / variance / np.maximum(length, 1e-12) / len(gap)

    # With more channels than questions, a fit always looks good on its own rows. So the scale of the
    # weights comes from each question's scores under the directions of the others.
    margins, total = [], gaps.sum(axis=0)
    for (paths, right), gap in zip(contrasts, gaps, strict=True):
        scores = (paths * direction(total - gap)).sum(axis=(1, 2))
        margins.append(np.subtract.outer(scores[right], scores[~right]).ravel())
    losses = [np.logaddexp(0, -np.outer(_SHARPNESS, margin)).mean(axis=1) for margin in margins]
    # Never quite 0, so that a ranker that has learnt nothing leaves the vote alone but still ranks.
    sharpness = max(float(_SHARPNESS[np.mean(losses, axis=0).argmin()]), 1e-3)
    auroc = float(np.mean([(np.sign(margin).mean() + 1) / 2 for margin in margins]))
    return Directions(gaps.mean(axis=0), sharpness * direction(total), auroc)
