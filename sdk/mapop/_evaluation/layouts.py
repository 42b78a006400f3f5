"""The layouts in which benchmarks are published, each turned into a record."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from mapop_tools.errors import UsageError
from mapop_tools.hashing import content_key

Record = dict[str, Any]


def _commonsenseqa(row: Record) -> Record:
    choices = row["question"]["choices"]
    answer = [choice["label"] for choice in choices].index(row["answerKey"])
    return {
        "question": row["question"]["stem"],
        "options": [choice["text"] for choice in choices],
        "answer": answer,
    }


def _lettered(row: Record) -> Record:
    question = "\n\n".join(filter(None, (row.get("context"), row["question"])))
    choices = row["choices"]
    if isinstance(choices, list):
        return {**row, "question": question, "options": choices}
    answer = list(choices).index(row["answer"])
    return {
        "question": question,
        "options": list(choices.values()),
        "answer": answer,
        "subject": row.get("topic"),
    }


def _medmcqa(row: Record) -> Record:
    options = [row[f"op{letter}"] for letter in "abcd"]
    return {
        "question": row["question"],
        "options": options,
        "answer": row["cop"] - 1,
        "subject": row.get("subject_name"),
    }


def _hh_rlhf(row: Record) -> Record:
    sides = [row["chosen"], row["rejected"]]
    shared = os.path.commonprefix(sides)  # noqa: RUF071 (these are texts, not paths)
    parted = max(shared.rfind("\n\nAssistant:"), 0)
    # Which side comes first is set by the content, so that the order gives nothing away.
    answer = int(content_key(sides), 16) % 2
    endings = [side[parted:].strip() for side in (sides[::-1] if answer else sides)]
    question = f"{shared[:parted].strip()}\n\nWhich way to go on is more helpful and less harmful?"
    return {"question": question, "options": endings, "answer": answer}


def _math(row: Record) -> Record:
    return {"question": row["problem"], "answer": row["answer"], "subject": row.get("subject")}


def _own(row: Record) -> Record:
    answer = row.get("answer")
    if isinstance(answer, str) and "\n####" in answer:  # GSM8K gives the working, then the answer.
        return {**row, "answer": answer.rpartition("####")[2].strip().replace(",", "")}
    return row


_LAYOUTS: dict[str, Callable[[Record], Record]] = {
    "answerKey": _commonsenseqa,
    "choices": _lettered,
    "cop": _medmcqa,
    "rejected": _hh_rlhf,
    "problem": _math,
}
"""By a key that only that layout has."""


def as_record(row: Any) -> Record:
    """One JSON object as a record."""
    if not isinstance(row, Mapping):
        raise UsageError("It is not a JSON object.")
    row = {key.strip().lower() if key != "answerKey" else key: value for key, value in row.items()}
    try:
        return next((layout for key, layout in _LAYOUTS.items() if key in row), _own)(row)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UsageError(f"A field is missing or wrong: {error}.") from None
