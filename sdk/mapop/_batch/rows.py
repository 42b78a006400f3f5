"""The questions in a CSV, JSONL or xlsx file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mapop._batch.columns import (
    QuestionSource,
    cell_text,
    column_key,
    find_column,
    option_columns,
    read_options,
)
from mapop._batch.csv_table import CsvTable
from mapop._batch.jsonl_table import JsonlTable
from mapop._batch.table import NoHeaderError, Record, Table
from mapop._batch.xlsx_table import XlsxTable
from mapop_tools.errors import UsageError
from mapop_tools.limits import MAX_DATA_BYTES, check_size
from mapop_tools.records.options import make_question

_FORMATS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xlsx": "xlsx",
}


def format_of(path: Path) -> str:
    """`csv`, `jsonl` or `xlsx`, by a file's name."""
    if path.suffix.lower() not in _FORMATS:
        raise UsageError(f"The name of {path} must end in one of: {', '.join(_FORMATS)}.")
    return _FORMATS[path.suffix.lower()]


@dataclass(frozen=True)
class Row:
    """One row of a file, and what it asks."""

    line: int
    """The line that it starts on, or its row in the sheet."""
    cells: dict[str, Any]
    """All of its cells, by column."""
    question: str = ""
    options: list[str] | dict[str, str] | None = None
    """A list, a dict of descriptions, or None for an open question."""
    subject: str | None = None
    problem: str | None = None
    """Why it cannot be asked, if it cannot."""

    def get(self, *names: str) -> Any:
        """The cell under the first of these names that a column has, in any case. None if there is none."""
        column = find_column(self.cells, *names)
        return None if column is None else self.cells[column]


class Rows:
    """A file's rows. Each loop over it reads the file again, a row at a time.

    Args:
        path: A CSV, JSONL or xlsx file.
        question: The question's column, or a template such as `"{task}\\nReply: {response}"`.
        options: Offered for every row, in place of any in the file.
        sheet: A workbook's sheet. By default the first that has the question's column.
        encoding: A text file's encoding. By default UTF-8.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        question: str | None = None,
        options: Any = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self.path = Path(path)
        self._source = QuestionSource(question)
        self._fixed = None if options is None else _checked("?", options)[1]
        self.table = self._open(sheet, encoding)
        self.question_columns = self._source.columns(self.table.columns)
        self.option_columns = [] if self._fixed else option_columns(self.table.columns)
        keys = list(map(column_key, self.table.header))
        for column in () if format_of(self.path) == "jsonl" else self.question_columns + self.option_columns:
            if keys.count(column_key(column)) > 1:
                raise UsageError(f"{self.path} has more than one column named {column!r}. Rename one.")

    def _open(self, sheet: str | None, encoding: str | None) -> Table:
        def is_header(names: Sequence[str]) -> bool:
            return bool(self._source.columns(names))

        if not self.path.is_file():
            raise UsageError(f"Cannot read {self.path}: there is no such file.")
        kind = format_of(self.path)
        try:
            check_size(str(self.path), self.path.stat().st_size, MAX_DATA_BYTES, "bytes")
            if kind == "xlsx":
                return XlsxTable(self.path, sheet, is_header)
            return (CsvTable if kind == "csv" else JsonlTable)(self.path, encoding, is_header)
        except OSError as error:
            raise UsageError(f"Cannot read {self.path}: {error.strerror}.") from None
        except NoHeaderError as found:
            fix = "Rename the column, or in `mapop run` name it with --question"
            why = f"has {self._source.missing()}. It starts with: {found}. {fix}"
            raise UsageError(f"{self.path} {why if str(found) else 'is empty'}.") from None

    def __iter__(self) -> Iterator[Row]:
        return map(self._row, self.table.records())

    def _row(self, record: Record) -> Row:
        line, cells = record.line, record.cells
        if record.problem:
            return Row(line, cells, problem=record.problem)
        try:
            question, options = _checked(self._source.read(cells), self._fixed or read_options(cells))
        except UsageError as error:
            return Row(line, cells, problem=str(error))
        subject = cell_text(Row(line, cells).get("subject")).strip()
        return Row(line, cells, question, options, subject or None)


def _checked(question: Any, options: Any) -> tuple[str, list[str] | dict[str, str] | None]:
    asked = make_question(question, options)
    if asked.options and asked.descriptions:
        return asked.text, dict(zip(asked.options, asked.descriptions, strict=True))
    return asked.text, list(asked.options) if asked.options else None
