"""The scorers that a protocol can name."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from mapop_tools.errors import UsageError, unknown
from mapop_tools.reading.mentions import finder_for
from mapop_tools.reading.plain import plain
from mapop_tools.reasoning import names as reasoning
from mapop_tools.records.question import Question, label
from mapop_tools.records.turn import Reading, Turn
from mapop_tools.scoring.base import Scorer
from mapop_tools.scoring.calibrator import DeepSets, shipped, softmax
from mapop_tools.scoring.claims import claims
from mapop_tools.scoring.models import EMBEDDER, LARGE_NLI, SMALL_NLI, Pair, load_embedder, load_nli

_CALIBRATIONS = ("deep-sets", "temperature", "none")


def stated(question: Question, turns: Sequence[Turn]) -> list[Reading]:
    """Leave the readings as they are, so that the stated answer is the evidence."""
    return [turn.reading or Reading() for turn in turns]


class ModelScorer(ABC):
    """Scores each reply against each option with a model, then calibrates the scores.

    Args:
        model: A Hugging Face name or a folder.
        calibration: `"deep-sets"` for the shipped head, your own `DeepSets`, `"temperature"` for a softmax
            of the scores over `temperature`, or `"none"` for their plain softmax.
        temperature: For `calibration="temperature"`. The default was fitted with the shipped head.
    """

    default_model: ClassVar[str]
    head: ClassVar[str]
    channels: ClassVar[int] = 2

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        calibration: str | DeepSets = "deep-sets",
        temperature: float | None = None,
    ) -> None:
        if not isinstance(calibration, DeepSets) and calibration not in _CALIBRATIONS:
            raise unknown("calibration", calibration, _CALIBRATIONS)
        if isinstance(calibration, DeepSets) and calibration.channels != self.channels:
            raise UsageError(
                f"{type(self).__name__} gives {self.channels} numbers for an option, but this calibrator "
                f"takes {calibration.channels}. Train it on this scorer's features()."
            )
        if temperature is not None and calibration != "temperature":
            raise UsageError('temperature has no effect without calibration="temperature".')
        if temperature is not None and not (
            isinstance(temperature, int | float) and 0 < temperature < math.inf
        ):
            raise UsageError(f"temperature must be a number above 0, not {temperature!r}.")
        self.model = str(model or self.default_model)
        self.calibration = calibration
        self.temperature = temperature

    def __call__(self, question: Question, turns: Sequence[Turn]) -> list[Reading]:
        readings = stated(question, turns)
        chosen = [index for index, turn in enumerate(turns) if question.options and self.wants(turn)]
        for index, features in zip(chosen, self.features(question, [turns[i] for i in chosen]), strict=True):
            probabilities = self.calibrate(features)
            update: dict[str, object] = {"probabilities": tuple(probabilities.tolist())}
            leaders = np.flatnonzero(probabilities == probabilities.max())
            if readings[index].answer is None and len(leaders) == 1:
                update |= {"answer": int(leaders[0]), "by": "nli"}
            readings[index] = readings[index].model_copy(update=update)
        return readings

    def features(self, question: Question, turns: Sequence[Turn]) -> np.ndarray:
        """What the calibrator sees, shaped (turns, options, channels): the score, then the stated answer."""
        count = len(question.options or ())
        pairs = [pair for turn in turns for pair in self.pairs(question, turn)]
        scores = (self.measure(pairs) if pairs else np.empty(0)).reshape(len(turns), count)
        said = np.reshape([[turn.answer == index for index in range(count)] for turn in turns], scores.shape)
        return np.stack([scores, said][: self.channels], axis=-1)

    def calibrate(self, features: np.ndarray) -> np.ndarray:
        """One reply's probabilities, from its features."""
        if isinstance(self.calibration, DeepSets):
            return softmax(self.calibration.logits(features))
        if self.calibration == "deep-sets":
            return softmax(shipped(self.head).logits(features))
        if self.calibration == "temperature":
            return softmax(features[:, 0] / (self.temperature or shipped(self.head).weights["temperature"]))
        return softmax(features[:, 0])

    def pairs(self, question: Question, turn: Turn) -> list[Pair]:
        """The premise and the hypothesis for each option."""
        conclusion = finder_for(question).spell_out(plain(_conclusion(turn) or turn.text))
        return [(conclusion, claim) for claim in claims(question)]

    @abstractmethod
    def measure(self, pairs: Sequence[Pair]) -> np.ndarray:
        """The model's score for each pair."""

    def warmup(self) -> None:
        """Load the model now, and refuse one that cannot be used."""
        self.measure([("Yes.", "Yes.")])

    def wants(self, turn: Turn) -> bool:
        """Whether to score a turn. One that commits to nothing adds no evidence."""
        return turn.answer is not None


class NliScorer(ModelScorer):
    """Weighs how firmly a reply's conclusion entails each option, together with the stated answer."""

    default_model = SMALL_NLI
    head = "nli"

    def measure(self, pairs: Sequence[Pair]) -> np.ndarray:
        return load_nli(self.model).log_odds(pairs)


class CosineScorer(ModelScorer):
    """Weighs how near a reply's conclusion is to each option, together with the stated answer."""

    default_model = EMBEDDER
    head = "cosine"

    def measure(self, pairs: Sequence[Pair]) -> np.ndarray:
        return load_embedder(self.model).cosine(pairs)


class PaperScorer(ModelScorer):
    """MA-PoP's scorer: the entailment logit of every whole reply, whether or not it states an answer."""

    default_model = LARGE_NLI
    head = "nli-paper"
    channels = 1

    def pairs(self, question: Question, turn: Turn) -> list[Pair]:
        premise = load_nli(self.model).ending_with(turn.text.strip(), _conclusion(turn))
        # To a reply that uses no label, a label in the hypothesis is noise that depends on the order.
        if any(mention.labelled for mention in finder_for(question).find(plain(premise))):
            marks = [f"({label(index)}) " for index in range(len(question.options or ()))]
            return [(premise, claim) for claim in claims(question, marks)]
        return [(premise, claim) for claim in claims(question)]

    def measure(self, pairs: Sequence[Pair]) -> np.ndarray:
        return load_nli(self.model).entailment(pairs)

    def wants(self, turn: Turn) -> bool:
        return bool(turn.text.strip())


def _conclusion(turn: Turn) -> str:
    return turn.reading.conclusion if turn.reading else ""


SCORERS: dict[str, Callable[..., Scorer]] = {
    "stated": lambda: stated,
    "nli": NliScorer,
    "cosine": CosineScorer,
    "nli-paper": PaperScorer,
    "nli-paper-uncalibrated": partial(PaperScorer, calibration="none"),
    "nli-paper-temperature": partial(PaperScorer, calibration="temperature"),
    "consensus": reasoning.consensus,
    "pair": reasoning.pair,
}
