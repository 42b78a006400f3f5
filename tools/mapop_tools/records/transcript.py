"""From the forms in which users give replies to a transcript."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from mapop_tools.errors import UsageError, first_problem
from mapop_tools.limits import MAX_AGENTS, MAX_SAMPLES, MAX_TEXT_CHARS, check_size
from mapop_tools.reading.turns import spoken
from mapop_tools.records.question import Question
from mapop_tools.records.turn import Turn


def turns_from_texts(responses: Mapping[Any, Any], round_: int = 0) -> list[Turn]:
    """Turns for `{agent: [text, ...]}`. After the opening round, each is taken to have heard the rest."""
    check_size("The panel", len(responses), MAX_AGENTS, "agents")
    turns = []
    for agent, replies in responses.items():
        texts = [replies] if isinstance(replies, str) or replies is None else replies
        if not isinstance(texts, list | tuple) or not all(isinstance(text, str | None) for text in texts):
            raise UsageError(f"The replies of {agent!r} must be text or a list of texts.")
        check_size(f"Agent {agent!r}", len(texts), MAX_SAMPLES, "samples")
        heard = tuple(str(other) for other in responses if other != agent) if round_ else ()
        for sample, text in enumerate(texts):
            check_size(f"A reply of {agent!r}", len(text or ""), MAX_TEXT_CHARS)
            turns.append(
                Turn(agent=str(agent), round=round_, sample=sample, heard=heard, **spoken(text or ""))
            )
    return turns


def make_transcript(question: Question, responses: Any) -> list[Turn]:
    """Check a transcript, or `{agent: [text, ...]}`, against its question."""
    if isinstance(responses, Mapping):
        turns = turns_from_texts(responses)
    elif isinstance(responses, Iterable) and not isinstance(responses, str):
        try:
            turns = [_checked(question, Turn.model_validate(turn)) for turn in responses]
        except ValidationError as error:
            raise UsageError(
                f"responses must be {{agent: [text, ...]}} or a list of turns. {first_problem(error)}"
            ) from None
    else:
        raise UsageError("responses must be {agent: [text, ...]} or a list of turns.")
    if not turns:
        raise UsageError("There are no responses to pool.")
    return turns


def _checked(question: Question, turn: Turn) -> Turn:
    if turn.reading is None:
        return turn.model_copy(update=spoken(turn.text, turn.thinking))
    answer, scores, count = turn.reading.answer, turn.reading.probabilities, len(question.options or ())
    fits = answer is None or (
        isinstance(answer, int) and 0 <= answer < count if count else isinstance(answer, str)
    )
    if not fits or (scores is not None and len(scores) != count):
        raise UsageError(f"A turn of {turn.agent!r} was read against other options than these.")
    return turn
