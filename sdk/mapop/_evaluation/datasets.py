"""Loading labelled questions: records, users' tables, and the papers' benchmark files as published."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from mapop._batch.columns import cell_text
from mapop._batch.rows import Row, Rows
from mapop._evaluation.layouts import Record, as_record
from mapop_tools.errors import UsageError
from mapop_tools.files import decoded
from mapop_tools.limits import MAX_RECORDS, MAX_RECORDS_BYTES, check_size
from mapop_tools.profiles.examples import gold_text, question_of

_MMLU_LETTERS = ("A", "B", "C", "D")
_NEXT_VALUE = re.compile(r"[^\s\ufeff]")


def _text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(MAX_RECORDS_BYTES + 1)
        check_size(str(path), len(data), MAX_RECORDS_BYTES, "or more bytes")
        return decoded(path, data)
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
            yield from ((f"item {number}", partial(as_record, row)) for number, row in enumerate(value, 1))
        else:
            yield f"line {line}", partial(as_record, value)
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
