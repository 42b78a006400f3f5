"""Reading a file with one JSON object on each line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mapop._batch.table import MAX_COLUMNS, IsHeader, NoHeaderError, Record, Table, text_lines
from mapop_tools.errors import UsageError
from mapop_tools.limits import check_size

MAX_NESTING = 50


def _check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [item for items in inner for item in items if isinstance(item, dict | list)]):
            return
    raise RecursionError


def _record(line: int, text: str) -> Record:
    try:
        cells = json.loads(text)
        if not isinstance(cells, dict):
            return Record(line, {}, 'It is not a JSON object, such as {"question": "..."}.')
        _check_nesting(cells)
    except ValueError as error:
        return Record(line, {}, f"It is not valid JSON: {getattr(error, 'msg', 'a number is too long')}.")
    except RecursionError:
        return Record(line, {}, f"It is nested more than {MAX_NESTING} deep.")
    return Record(line, cells)


class JsonlTable(Table):
    """The columns are all the keys of all the lines, in the order met."""

    for_excel = False

    def __init__(self, path: Path, encoding: str | None, is_header: IsHeader) -> None:
        self.path, self._encoding = path, encoding
        keys: dict[str, None] = {}
        first_bad = None
        for record in self.records():
            keys.update(dict.fromkeys(record.cells))
            check_size(str(path), len(keys), MAX_COLUMNS, "different keys")
            first_bad = first_bad or (record if record.problem else None)
        if first_bad and not keys:
            raise UsageError(
                f"{path} must hold one JSON object on each line. Line {first_bad.line}: {first_bad.problem}"
            )
        self.header = self.columns = list(keys)
        if not is_header(self.columns):
            raise NoHeaderError(self.columns)

    def records(self) -> Iterator[Record]:
        for line, text in enumerate(text_lines(self.path, self._encoding), 1):
            if text := text.lstrip("\ufeff").strip():
                yield _record(line, text)
