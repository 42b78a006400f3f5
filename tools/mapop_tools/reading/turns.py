"""Reading and scoring the turns of a transcript."""

from collections.abc import Sequence
from typing import Any

from mapop_tools.axes import strategy
from mapop_tools.reading.reader import read_replies
from mapop_tools.reading.thinking import split_thinking
from mapop_tools.records.question import Question
from mapop_tools.records.turn import Reading, Turn
from mapop_tools.redaction import storable
from mapop_tools.scoring.base import Scorer
from mapop_tools.scoring.scorers import SCORERS


def spoken(text: str, thinking: str = "") -> dict[str, Any]:
    """A raw reply as a turn's `text` and `thinking`."""
    visible, thought = split_thinking(storable(text))
    return {"text": visible, "thinking": storable(thinking) or thought}


def votes(turn: Turn) -> bool:
    """Whether a turn is a reply that can count."""
    return turn.kind == "answer" and turn.error is None


def read_turns(question: Question, turns: Sequence[Turn]) -> list[Turn]:
    """The turns, with a reading for each reply that had none. May block on the NLI model."""
    unread = {place: turn for place, turn in enumerate(turns) if votes(turn) and turn.reading is None}
    readings = read_replies(
        [turn.text for turn in unread.values()],
        question,
        cut_off=[turn.finish_reason == "length" for turn in unread.values()],
    )
    return with_readings(turns, dict(zip(unread, readings, strict=True)))


def scorer_for(aggregate: object, scorer: object = None) -> Scorer:
    """The chosen scorer. The default is the stated answer, or the paper's scorer for the paper's product."""
    return strategy("scorer", scorer or ("nli-paper" if aggregate == "pop-paper" else "stated"), SCORERS)


def score_turns(scorer: Scorer, question: Question, turns: Sequence[Turn]) -> dict[int, Reading]:
    """The readings that a scorer changes, by position. Only replies that can reach the pool are scored."""
    last = {turn.agent: (turn.round, turn.stage) for turn in turns if votes(turn)}
    counted = {
        place: turn
        for place, turn in enumerate(turns)
        if votes(turn) and (turn.round == 0 or (turn.round, turn.stage) == last[turn.agent])
    }
    scored = zip(counted, scorer(question, list(counted.values())) if counted else (), strict=True)
    return {place: reading for place, reading in scored if reading != turns[place].reading}


def with_readings(turns: Sequence[Turn], readings: dict[int, Reading]) -> list[Turn]:
    """The turns, with new readings at some positions."""
    return [
        turn.model_copy(update={"reading": readings[place]}) if place in readings else turn
        for place, turn in enumerate(turns)
    ]
