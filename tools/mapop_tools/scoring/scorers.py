"""The scorers that a protocol can name."""

from collections.abc import Callable, Sequence

import numpy as np

from mapop_tools.records.question import Question
from mapop_tools.records.turn import Reading, Turn
from mapop_tools.scoring.base import Scorer
from mapop_tools.scoring.models import EMBEDDER, LARGE_NLI, SMALL_NLI, load_embedder, load_nli


def stated(question: Question, turns: Sequence[Turn]) -> list[Reading]:
    """Leave the readings as they are, so that the stated answer is the evidence."""
    return [turn.reading or Reading() for turn in turns]


def _softmax_of(measure: Callable[..., np.ndarray]) -> Scorer:
    def score(question: Question, turns: Sequence[Turn]) -> list[Reading]:
        readings = stated(question, turns)
        for index, turn in enumerate(turns):
            if question.options and turn.text.strip():
                odds = np.exp(measure([(turn.text, f"The answer is {text}.") for text in question.options]))
                answer = int(odds.argmax()) if turn.answer is None else turn.answer
                update = {"answer": answer, "probabilities": tuple((odds / odds.sum()).tolist())}
                readings[index] = readings[index].model_copy(update=update)
        return readings

    return score


SCORERS: dict[str, Callable[..., Scorer]] = {
    "stated": lambda: stated,
    "nli": lambda model=SMALL_NLI: _softmax_of(lambda pairs: load_nli(model).log_odds(pairs)),
    "nli-paper": lambda model=LARGE_NLI: _softmax_of(lambda pairs: load_nli(model).entailment(pairs)),
    "cosine": lambda model=EMBEDDER: _softmax_of(lambda pairs: 10 * load_embedder(model).cosine(pairs)),
}
