"""Finding the question and the options among a row's cells."""

import ast
import datetime
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from mapop._batch.table import Percent, Uncomputed, is_blank
from mapop_tools.errors import UsageError

QUESTION_COLUMNS = ("question", "question text", "prompt", "query", "messages", "message", "text")
"""Tried in this order."""

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_OPTION_COLUMN = re.compile(r"(?:option|opt|choice|answer) ?([a-z]|\d{1,3})|([a-z])")
_SHEET_ERROR = re.compile(r"#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|N/A)")
_MAX_LIST_CHARS = 100_000


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """A column's name without its case, spacing and punctuation."""
    return " ".join(re.findall(r"[^\W_]+", name.casefold())) or name.strip()


def find_column(columns: Iterable[str], *names: str) -> str | None:
    """The column that goes by the first of these names that any does."""
    columns = list(columns)
    for name in names:
        found = [column for column in columns if column_key(column) == column_key(name)]
        if found:
            return name if name in found else found[0]
    return None


def cell_text(value: Any) -> str:
    """A cell as its user sees it."""
    if isinstance(value, Percent):
        return f"{value * 100:.12g}%"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _asked_text(value: Any) -> str:
    """A cell's text, for the agents. Line endings are evened out, so that saving again changes no key."""
    text = cell_text(value).replace("\r\n", "\n").strip()
    if isinstance(value, Uncomputed):
        raise UsageError(
            f"The formula {text!r:.60} has no result. Open the file in a spreadsheet and save it."
        )
    if _SHEET_ERROR.fullmatch(text):
        raise UsageError(f"A cell holds the spreadsheet error {text}.")
    return text


class QuestionSource:
    """Where a row's question is: in a usual column, in a named one, or in a template with `{columns}`."""

    def __init__(self, given: str | None) -> None:
        self._template = given if given and _PLACEHOLDER.search(given) else None
        self.names = _PLACEHOLDER.findall(given or "") or ([given] if given else list(QUESTION_COLUMNS))

    def columns(self, columns: Sequence[str]) -> list[str]:
        """The columns that the question is made from, or none if one is missing."""
        wanted = [[name] for name in self.names] if self._template else [self.names]
        found = [find_column(columns, *names) for names in wanted]
        return [] if None in found else list(dict.fromkeys(filter(None, found)))

    def missing(self) -> str:
        """What a header lacks, in words."""
        if self._template:
            return f"no header with all of the columns {', '.join(map(repr, dict.fromkeys(self.names)))}"
        return f"no column named {self.names[0]!r}"

    def read(self, cells: Mapping[str, Any]) -> Any:
        """The question: text, or chat messages."""
        used = self.columns(list(cells))
        if not used:
            raise UsageError(f"It has {self.missing()}.")
        if all(is_blank(cells[column]) for column in used):
            raise UsageError("The question is empty.")
        if self._template:
            return _PLACEHOLDER.sub(
                lambda name: _asked_text(cells[str(find_column(cells, name[1]))]), self._template
            )
        value = cells[used[0]]
        return value if isinstance(value, list | dict) else _asked_text(value)


def option_columns(columns: Iterable[str]) -> list[str]:
    """`options`, or a run such as A, B, C or `Option 1`, `Option 2`, in its own order."""
    columns = list(columns)
    if listed := find_column(columns, "options", "choices"):
        return [listed]
    runs: dict[str, dict[int, str]] = {}
    for column in columns:
        if match := _OPTION_COLUMN.fullmatch(key := column_key(column)):
            mark = match[1] or match[2]
            place = int(mark) if mark.isdigit() else ord(mark) - ord("a") + 1
            runs.setdefault(key.removesuffix(mark).strip(), {}).setdefault(place, column)
    for prefix in sorted(runs, key=lambda prefix: (prefix == "answer", not prefix)):
        run = runs[prefix]
        # A bare letter after a gap, such as N or Y, is some other column.
        places = [place for count, place in enumerate(sorted(run), 1) if prefix or place == count]
        if len(places) > 1:
            return [run[place] for place in places]
    return []


def _listed(text: str) -> Any:
    """The options in one cell: JSON, a list as pandas writes it, or text with separators."""
    if text[0] + text[-1] in ("[]", "{}") and len(text) <= _MAX_LIST_CHARS:
        # Python would join the strings of a numpy array, which has no commas between them.
        spaced = re.search(r"""['"]\s+['"]""", text)
        for parse in (json.loads,) if spaced else (json.loads, ast.literal_eval):
            try:
                if isinstance(parsed := parse(text), list | dict):
                    return parsed
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    for separator in "\n|;":
        if separator in text:
            return text.split(separator)
    raise UsageError(
        f"Cannot tell the options apart in {text!r:.60}. Put | between them, or give a JSON list."
    )


def read_options(cells: Mapping[str, Any]) -> list[str] | dict[str, str] | None:
    """A row's options, without the empty ones. None asks an open question."""
    given: Any = [cells[column] for column in option_columns(cells)]
    if len(given) == 1:
        [given] = given
        if not isinstance(given, list | dict):
            given = _listed(text) if (text := _asked_text(given)) else []
    if isinstance(given, dict):
        if isinstance(given.get("text"), list):
            given = given["text"]  # Hugging Face's {"label": [...], "text": [...]}.
        elif all(isinstance(note, str | None) for note in given.values()):
            return {_asked_text(name): _asked_text(note) for name, note in given.items()} or None
        else:
            raise UsageError("Each option's description must be text.")
    if not all(isinstance(each, str) or not isinstance(each, Iterable) for each in given):
        raise UsageError("Each option must be text or a number.")
    return [text for each in given if (text := _asked_text(each))] or None
