"""Reading replies: by rule where that is unambiguous, with an NLI model otherwise."""

import json
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from mapop_tools.reading.clues import Clues, clues, gist
from mapop_tools.reading.rules import read_by_rule, reading_of, rule_choice
from mapop_tools.records.question import Question
from mapop_tools.records.turn import Reading
from mapop_tools.scoring.calibrator import softmax
from mapop_tools.scoring.models import SMALL_NLI, load_nli

WEIGHTS = Path(__file__).parent / "weights.json"


def warmup() -> None:
    """Load the NLI model now, so that the first unclear reply does not wait for it."""
    load_nli(SMALL_NLI)


def read_replies(
    texts: Sequence[str], question: Question, *, cut_off: Sequence[bool] | None = None
) -> list[Reading]:
    """What each visible reply commits to. Blocks while the NLI model runs, once for each distinct text."""
    replies = list(zip(texts, [False] * len(texts) if cut_off is None else cut_off, strict=True))
    readings = {
        (text, cut): read_by_rule(text, question, cut_off=cut) for text, cut in dict.fromkeys(replies)
    }
    for (text, cut), reading in readings.items():
        if reading is None:
            readings[text, cut] = _judge(rule_choice(text, question, cut_off=cut).passage, question, cut)
    return [reading for reply in replies if (reading := readings[reply])]


def reading_clues(text: str, question: Question) -> list[Clues] | None:
    """The clues about each option that the reader weighs, or None for a reply that the rules read."""
    choice = rule_choice(text, question)
    return None if choice.sure else clues(choice.passage, question)


def _judge(passage: str, question: Question, cut_off: bool) -> Reading:
    """The option that is likelier than all the others and no commitment together, if there is one."""
    weights = _weights()
    logits = [
        math.fsum(weights.get(name, 0) * value for name, value in option.items())
        for option in clues(passage, question)
    ]
    chances = softmax(np.array([*logits, 0.0]))[:-1]
    answer = int(chances.argmax()) if chances.max() > 0.5 else None
    return reading_of(answer, gist(passage, question, answer), cut_off).model_copy(update={"by": "nli"})


@cache
def _weights() -> dict[str, float]:
    return json.loads(WEIGHTS.read_text(encoding="utf-8"))["weights"]
