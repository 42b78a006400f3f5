"""What the readers of CSV, JSONL and xlsx files share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from mapop_tools.errors import UsageError
from mapop_tools.limits import check_size

MAX_COLUMNS = 1_000
MAX_ROW_CHARS = 4_000_000
HEADER_LINES = 20
"""The header must be among this many lines from the top."""

IsHeader = Callable[[Sequence[str]], bool]


class Uncomputed(str):
    """A formula that its workbook holds no result for."""


class Percent(float):
    """A number that its workbook shows as a percentage."""


@dataclass(frozen=True)
class Record:
    """One row's cells, by column."""

    line: int
    cells: dict[str, Any]
    problem: str | None = None
    """Why the cells cannot be trusted."""


class Table(ABC):
    """A file with named columns, read a row at a time."""

    path: Path
    header: list[str]
    """The column names as they were typed."""
    columns: list[str]
    """The same names, made unique: the keys of each record's cells."""
    delimiter = ","
    for_excel = True
    """Whether a CSV copy should start with the byte-order mark by which Excel recognises UTF-8."""
    typed = True
    """False where numbers arrive as text."""

    @abstractmethod
    def records(self) -> Iterator[Record]:
        """The rows under the header, without the empty ones."""

    def _name_columns(self, header: Sequence[str]) -> None:
        check_size(str(self.path), len(header), MAX_COLUMNS, "columns")
        self.header, self.columns = list(header), []
        for place, name in enumerate(header, 1):
            while not name.strip() or name in self.columns:
                name = f"{name} (column {place})".strip()
            self.columns.append(name)

    def _record(self, line: int, values: Sequence[Any], problem: str | None = None) -> Record:
        cells = dict.fromkeys(self.columns) | dict(zip(self.columns, values, strict=False))
        return Record(line, cells, problem)


def is_blank(value: Any) -> bool:
    """Whether a cell looks empty."""
    return value is None or (isinstance(value, str) and not value.strip())


def filled_width(values: Sequence[Any]) -> int:
    """The length of a row without the empty cells at its end."""
    return next((place for place in range(len(values), 0, -1) if not is_blank(values[place - 1])), 0)


def find_header(
    rows: Iterable[tuple[int, Sequence[Any]]], is_header: IsHeader
) -> tuple[int, list[str]] | None:
    """The line and the names of the header, which may lie under a title."""
    above = 0
    for line, values in islice(rows, HEADER_LINES):
        names = ["" if value is None else str(value) for value in values]
        filled = sum(not is_blank(name) for name in names)
        # Right under a row as full as itself, a cell that says "question" is data, such as a label.
        if above < max(2, filled) and is_header(names):
            return line, names
        above = filled
    return None


def text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """A text file's lines, with their endings."""
    try:
        with path.open(encoding=encoding or "utf-8", newline="") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARS + 1), ""), 1):
                if len(line) > MAX_ROW_CHARS:
                    raise UsageError(f"Line {number} of {path} is over {MAX_ROW_CHARS:,} characters long.")
                yield line
    except UnicodeError:
        raise UsageError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except LookupError:
        raise UsageError(f"Unknown encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from None


class NoHeaderError(UsageError):
    """No line near the top of a file names the columns that are wanted. The message lists its first cells."""

    def __init__(self, first_row: Iterable[str]) -> None:
        super().__init__(", ".join(f"{name!r:.40}" for name in islice(first_row, 20)))
