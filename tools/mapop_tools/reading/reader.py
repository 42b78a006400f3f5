"""Reading replies: by rule where that is unambiguous, by an NLI model otherwise."""

from collections.abc import Sequence

from mapop_tools.reading.rules import read_by_rule
from mapop_tools.records.question import Question
from mapop_tools.records.turn import Reading
from mapop_tools.scoring.models import SMALL_NLI, load_nli


def warmup() -> None:
    """Load the NLI model now, so that the first unclear reply does not wait for it."""
    load_nli(SMALL_NLI)


def read_replies(
    texts: Sequence[str], question: Question, *, cut_off: Sequence[bool] | None = None
) -> list[Reading]:
    """What each visible reply commits to. Blocks while the NLI model runs."""
    readings = []
    for text, cut in zip(texts, cut_off or [False] * len(texts), strict=True):
        reading = read_by_rule(text, question, cut_off=cut)
        if reading is None:
            pairs = [(text[-400:], f"The answer is {option}.") for option in question.options or ()]
            odds = load_nli(SMALL_NLI).log_odds(pairs)
            best = int(odds.argmax()) if odds.max() > 0 else None
            reading = Reading(answer=best, conclusion=text[-400:], by="nli")
        readings.append(reading)
    return readings
