"""From the forms in which users give a question, options and a prior to checked plain data."""

import math
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from enum import Enum
from numbers import Real
from typing import Any, Literal, get_args, get_origin

from mapop_tools.errors import UsageError, unknown
from mapop_tools.limits import MAX_OPTIONS, MAX_TEXT_CHARS, check_size
from mapop_tools.records.question import Question
from mapop_tools.redaction import storable

NONE_OF_THESE = "None of these"
_SPEAKERS = {"human": "User", "ai": "Assistant"}


def option_text(option: Any) -> str:
    """How an option is shown and stored."""
    if isinstance(option, Enum):
        return option.value if isinstance(option.value, str) else option.name
    if not isinstance(option, str | Real):
        raise UsageError(f"An option must be text, a number or an Enum member, not {option!r:.80}.")
    return storable(str(option))


def option_values(options: Any) -> list[Any]:
    """The options in a list, a dict with descriptions, an Enum or a Literal."""
    if get_origin(options) is Literal:
        return list(get_args(options))
    if isinstance(options, str | bytes) or not isinstance(options, Iterable):
        raise UsageError(f"options must be a list, a dict, an Enum or a Literal, not {options!r:.80}.")
    if iter(options) is options:
        raise UsageError("options must be a list, not an iterator, which can be read only once.")
    if isinstance(options, Sized):
        check_size("The question", len(options), MAX_OPTIONS, "options")
    # A set's order changes from one process to the next, and the prompt must not.
    return sorted(options, key=option_text) if isinstance(options, set | frozenset) else list(options)


def _message_text(message: Any, latest: bool) -> str:
    """A message's text. Dropping the latest one's attachment would answer another question."""
    attached = message.type == "human" and any(part["type"] != "text" for part in message.content_blocks)
    if attached and latest:
        raise UsageError(
            "The user's latest message has a part that is not text, and a panel takes no images, audio or "
            "files. Describe it in words, or leave it out."
        )
    return f"{message.text} [An attachment is not shown.]".lstrip() if attached else message.text


def _text(question: Any) -> str:
    if isinstance(question, str):
        return question
    from langchain_core.messages import BaseMessage, convert_to_messages

    try:
        if isinstance(question, BaseMessage | Mapping):
            question = [question]
        messages = convert_to_messages(question)
    except (TypeError, ValueError, NotImplementedError, KeyError) as error:
        raise UsageError("The question must be text or a list of chat messages.") from error
    latest = next((each for each in reversed(messages) if each.type == "human"), None)
    said = [
        (_SPEAKERS.get(each.type, each.type.title()), text)
        for each in messages
        if (text := _message_text(each, each is latest)).strip()
    ]
    if len(said) <= 1:
        return "".join(text for _, text in said)
    # Indenting later lines keeps a message from posing as another speaker.
    lines = (f"{who}: " + "\n  ".join(text.splitlines()) for who, text in said)
    return "Answer for the latest point in this conversation.\n" + "\n".join(lines)


def make_question(
    question: Any,
    options: Any = None,
    *,
    subject: str | None = None,
    none_of_these: bool = False,
    repeats: bool = False,
) -> Question:
    """Check a question and its options, and turn them into text. Only recorded rows may have `repeats`."""
    text = _text(question)
    check_size("The question", len(text), MAX_TEXT_CHARS)
    if not text.strip():
        raise UsageError("The question is empty.")
    if subject is not None and not isinstance(subject, str):
        raise UsageError(f"subject must be text, not {subject!r:.80}.")
    if options is None:
        return Question(text=storable(text), subject=subject)
    values = option_values(options)
    texts = [option_text(value) for value in values]
    notes = [storable(str(options[value] or "")) if isinstance(options, Mapping) else "" for value in values]
    if len(texts) < 2:
        raise UsageError(
            f"Give at least two options, not {len(texts)}, or options=None for an open question."
        )
    if none_of_these and NONE_OF_THESE not in texts:
        texts, notes = [*texts, NONE_OF_THESE], [*notes, ""]
    check_size("The question", len(texts), MAX_OPTIONS, "options")
    check_size("The text of the options", sum(map(len, texts + notes)), MAX_TEXT_CHARS)
    [(commonest, count)] = Counter(option.strip() for option in texts).most_common(1)
    if not all(option.strip() for option in texts):
        raise UsageError("An option is empty.")
    if count > 1 and not repeats:
        raise UsageError(f"Duplicate option: {commonest!r} is given {count} times.")
    descriptions = tuple(notes) if any(notes) else None
    return Question(text=storable(text), options=tuple(texts), descriptions=descriptions, subject=subject)


def _is_weight(value: Any) -> bool:
    finite = isinstance(value, Real) and not value < 0 and value < math.inf
    # As a whole number, since a 32-bit float overflows when it is compared with the largest 64-bit one.
    return finite and int(value) <= sys.float_info.max


def make_prior(prior: Any, options: Sequence[str] | None) -> dict[str, float] | None:
    """Check a prior, and key it by the options' text."""
    if prior is None:
        return None
    if options is None:
        raise UsageError("A prior needs options; an open question has none.")
    if not isinstance(prior, Mapping):
        raise UsageError(f"The prior must map each option to a weight, not be a {type(prior).__name__}.")
    weights = {}
    for option, weight in prior.items():
        if option_text(option) not in options:
            raise unknown("option in the prior:", option_text(option), options)
        if not _is_weight(weight):
            raise UsageError(
                f"The prior for {option!r} must be a finite number, 0 or more, not {weight!r:.40}."
            )
        weights[option_text(option)] = float(weight)
    if missing := [option for option in options if option not in weights and option != NONE_OF_THESE]:
        raise UsageError(f"The prior gives no weight for {', '.join(map(repr, missing))}.")
    if not any(weights.values()):
        raise UsageError("The prior is zero for every option.")
    average = sum(weight / len(weights) for weight in weights.values())
    return {option: weights.get(option, average) for option in options}
