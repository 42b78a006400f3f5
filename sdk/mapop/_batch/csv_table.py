"""Reading CSV as people and spreadsheets save it."""

import csv
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from mapop._batch.table import (
    MAX_ROW_CHARS,
    IsHeader,
    NoHeaderError,
    Record,
    Table,
    filled_width,
    find_header,
    text_lines,
)
from mapop_tools.errors import UsageError

_DELIMITERS = ",;\t|"
_MAX_REREAD_LINES = 1_000_000
_BROKEN_QUOTE = 'A quote is out of place. Put the whole cell in quotes, and double each " inside it.'


class _Lines:
    """Lines for `csv.reader` that can be put back, so that a stray quote spoils only its own line."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._returned: deque[str] = deque()
        self._taken: list[str] = []
        self._size = 0
        self.number = 1
        """The line that the current row starts on."""
        self.reread = 0

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self._returned.popleft() if self._returned else next(self._lines)
        self._taken.append(line)
        self._size += len(line)
        if self._size > MAX_ROW_CHARS:
            raise csv.Error
        return line.lstrip("\ufeff") if self.number == len(self._taken) == 1 else line

    def end_row(self, *, first_line_only: bool = False) -> str:
        """Move on to the next row, and give this one's text."""
        if first_line_only:
            self._returned.extendleft(reversed(self._taken[1:]))
            self.reread += len(self._taken) - 1
            del self._taken[1:]
        self.number += len(self._taken)
        taken, self._taken, self._size = self._taken, [], 0
        return "".join(taken).rstrip("\r\n")


class CsvTable(Table):
    """The delimiter is the one under which a line near the top reads as the header."""

    typed = False

    def __init__(self, path: Path, encoding: str | None, is_header: IsHeader) -> None:
        self.path, self._encoding = path, encoding
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
        self.for_excel = bool(encoding) or next(text_lines(path, encoding), "").startswith("\ufeff")
        found = [
            (*place, delimiter)
            for delimiter in _DELIMITERS
            if (place := find_header(((at, row or ()) for at, row, _ in self._rows(delimiter)), is_header))
        ]
        if not found:
            raise NoHeaderError(next((cells or [text] for _, cells, text in self._rows(",") if text), ()))
        self._header_line, header, self.delimiter = min(found, key=lambda each: (each[0], -len(each[1])))
        self._name_columns(header)

    def _rows(self, delimiter: str) -> Iterator[tuple[int, list[str] | None, str]]:
        """Each row's line, its cells (None if its quotes are broken) and its text."""
        lines = _Lines(text_lines(self.path, self._encoding))
        reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
        while lines.reread <= _MAX_REREAD_LINES:
            line = lines.number
            try:
                cells = next(reader, None)
            except csv.Error:
                yield line, None, lines.end_row(first_line_only=True)
                continue
            if cells is None:
                return
            yield line, cells, lines.end_row()
        raise UsageError(f"{self.path} has too many unclosed quotes by line {lines.number}. Save it again.")

    def records(self) -> Iterator[Record]:
        width = len(self.columns)
        for line, cells, text in self._rows(self.delimiter):
            if line <= self._header_line or (cells is not None and not filled_width(cells)):
                continue
            if width == 1 and (filled_width(cells) > 1 if cells else text.count('"') % 2 == 0):
                # In a plain list of questions, commas and quotes are part of the text.
                yield self._record(line, [text])
            elif cells is None:
                yield self._record(line, [text], _BROKEN_QUOTE)
            elif (found := filled_width(cells)) > width:
                kept = [*cells[: width - 1], self.delimiter.join(cells[width - 1 : found])]
                problem = (
                    f"It has {found} cells under {width} columns. Quote any that holds a {self.delimiter!r}."
                )
                yield self._record(line, kept, problem)
            else:
                yield self._record(line, cells)
