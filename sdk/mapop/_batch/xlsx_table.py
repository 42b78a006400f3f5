"""Reading one sheet of an Excel workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mapop._batch.table import (
    MAX_COLUMNS,
    IsHeader,
    NoHeaderError,
    Percent,
    Record,
    Table,
    Uncomputed,
    filled_width,
    find_header,
)
from mapop_tools.errors import UsageError, require, unknown
from mapop_tools.limits import check_size
from mapop_tools.settings import is_number

MAX_UNPACKED_BYTES = 200_000_000
MAX_SHEET_ROWS = 1_048_576


def _value(result: Any, source: Any) -> Any:
    if source.data_type == "f" and result.value is None and result.data_type == "n":
        return Uncomputed(getattr(source.value, "text", source.value))
    if is_number(result.value) and result.number_format.endswith("%"):
        return Percent(result.value)
    return result.value


class XlsxTable(Table):
    """The named sheet, or else the first visible one that has the header."""

    def __init__(self, path: Path, sheet: str | None, is_header: IsHeader) -> None:
        self.path = path
        with self._workbook(results=True) as book:
            names = [each.title for each in book.worksheets if sheet or each.sheet_state == "visible"]
        if sheet and sheet not in names:
            raise unknown("sheet", sheet, names)
        first_row: list[Any] = []
        for name in [sheet] if sheet else names:
            self.sheet = name
            if found := find_header(self._rows(), is_header):
                self._header_line, header = found
                # Notes beside the table have no heading, and belong in the output too.
                width = max(len(values) for _, values in self._rows())
                self._name_columns(header + [""] * (width - len(header)))
                return
            first_row = first_row or next((values for _, values in self._rows() if values), [])
        raise NoHeaderError(first_row)

    @contextmanager
    def _workbook(self, *, results: bool) -> Iterator[Any]:
        openpyxl = require("openpyxl", "xlsx")
        try:
            with zipfile.ZipFile(self.path) as archive:
                # zipfile reads no further than the size that each part declares.
                unpacked = sum(part.file_size for part in archive.infolist())
            check_size(f"{self.path}, unpacked,", unpacked, MAX_UNPACKED_BYTES, "bytes")
            with warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(self.path, read_only=True, data_only=results, keep_links=False)
            with closing(book):
                yield book
        except UsageError:
            raise
        except Exception as error:
            # openpyxl lets through whatever a damaged part happens to raise.
            raise UsageError(
                f"{self.path} is not a workbook that mapop can open ({type(error).__name__}). "
                "Save it as .xlsx, without a password."
            ) from error

    def _rows(self) -> Iterator[tuple[int, list[Any]]]:
        # openpyxl gives either formulas or their results, and a missing result looks like an empty cell.
        with self._workbook(results=True) as results, self._workbook(results=False) as sources:
            sheets = results[self.sheet], sources[self.sheet]
            for sheet in sheets:
                sheet.reset_dimensions()  # Some writers declare too few rows.
            for line, pair in enumerate(zip(*(sheet.iter_rows() for sheet in sheets), strict=True), 1):
                check_size(str(self.path), line, MAX_SHEET_ROWS, "rows")
                values = list(map(_value, *pair))
                del values[filled_width(values) :]  # Formatting alone can reach the last column.
                check_size(f"Row {line} of {self.path}", len(values), MAX_COLUMNS, "columns")
                yield line, values

    def records(self) -> Iterator[Record]:
        for line, values in self._rows():
            if values and line > self._header_line:
                yield self._record(line, values)
