"""Loading labelled questions: records, users' tables, and the papers' benchmark files as published."""

import csv
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from mapop._batch.columns import cell_text
from mapop._batch.rows import Row, Rows
from mapop_tools.errors import UsageError
from mapop_tools.hashing import content_key
from mapop_tools.limits import MAX_RECORDS, MAX_RECORDS_BYTES, check_size
from mapop_tools.profiles.examples import gold_text, question_of

Record = dict[str, Any]
_MMLU_LETTERS = ("A", "B", "C", "D")
_NEXT_VALUE = re.compile(r"[^\s\ufeff]")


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


def _record(row: Any) -> Record:
    if not isinstance(row, Mapping):
        raise UsageError("It is not a JSON object.")
    row = {key.strip().lower() if key != "answerKey" else key: value for key, value in row.items()}
    try:
        return next((layout for key, layout in _LAYOUTS.items() if key in row), _own)(row)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UsageError(f"A field is missing or wrong: {error}.") from None


def _text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(MAX_RECORDS_BYTES + 1)
        check_size(str(path), len(data), MAX_RECORDS_BYTES, "or more bytes")
        return data.decode("utf-8-sig")
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def _json_rows(path: Path) -> Iterator[tuple[str, Callable[[], Record]]]:
    """One array, or one object after another, on a line each or spread over several."""
    text, place, line, decoder = _text(path), 0, 1, json.JSONDecoder()
    while found := _NEXT_VALUE.search(text, place):
        line += text.count("\n", place, found.start())
        try:
            value, place = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it is nested too deeply or holds too long a number")
            raise UsageError(
                f"In {path}, line {getattr(error, 'lineno', line)} is not valid JSON: {cause}."
            ) from None
        if isinstance(value, list):
            yield from ((f"item {number}", partial(_record, row)) for number, row in enumerate(value, 1))
        else:
            yield f"line {line}", partial(_record, value)
        line += text.count("\n", found.start(), place)


def _table_record(row: Row) -> Record:
    if row.problem:
        raise UsageError(row.problem)
    answer = cell_text(row.get("answer", "label", "gold", "correct answer", "correct")).strip() or None
    return {"question": row.question, "options": row.options, "answer": answer, "subject": row.subject}


def _mmlu_record(row: list[str]) -> Record:
    return {"question": row[0], "options": row[1:5], "answer": _MMLU_LETTERS.index(row[5])}


def _table_rows(path: Path) -> Iterator[tuple[str, Callable[[], Record]]]:
    try:
        yield from ((f"line {row.line}", partial(_table_record, row)) for row in Rows(path))
    except UsageError:
        # MMLU's files have no header: a question, four options and a letter.
        rows = (
            list(filter(None, csv.reader(io.StringIO(_text(path), newline=""))))
            if path.suffix == ".csv"
            else []
        )
        if not rows or any(len(row) != 6 or row[5] not in _MMLU_LETTERS for row in rows):
            raise
        yield from ((f"row {number}", partial(_mmlu_record, row)) for number, row in enumerate(rows, 1))


def load_records(path: str | Path, *, limit: int | None = None) -> list[Record]:
    """The records in a file, each with `question`, `options` and `answer`, and with any recorded replies."""
    path, records = Path(path), list[Record]()
    is_json = {".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes}
    for place, read in islice(_json_rows(path) if is_json else _table_rows(path), limit):
        try:
            record = read()
            gold_text(question_of(record), record.get("answer"))
        except UsageError as error:
            raise UsageError(f"In {path}, {place}: {error}") from None
        records.append(record)
        check_size(str(path), len(records), MAX_RECORDS, "or more records")
    if not records:
        raise UsageError(f"{path} holds no questions.")
    return records
