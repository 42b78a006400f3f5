"""Writing rows as CSV, JSONL or xlsx. No cell becomes a formula."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mapop._batch.columns import cell_text
from mapop._batch.table import Percent, Table
from mapop_tools.errors import require
from mapop_tools.redaction import storable

_FORMULA_START = re.compile(r"\s*[=+\-@＝＋－＠]\s*\S")
_NUMBER = re.compile(r"\s*[-+][$€£]?[\d.,][\d., ]*([eE][-+]?\d+)?[%€]?")
_EXACT_NUMBER = re.compile(r"(?=.{1,15}\Z)-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")
"""Text that a spreadsheet shows unchanged as a number: no leading zeros, no more digits than it keeps."""
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

Cells = Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Layout:
    """The output's columns: the input's, then those added."""

    table: Table
    added: Sequence[str]
    delimiter: str

    @property
    def header(self) -> list[str]:
        return [*self.table.header, *self.added]

    def values(self, cells: Mapping[str, Any]) -> list[Any]:
        return [cells.get(column) for column in (*self.table.columns, *self.added)]


def _csv_cell(value: Any) -> str:
    text = storable(cell_text(value))
    return f"'{text}" if _FORMULA_START.match(text) and not _NUMBER.fullmatch(text) else text


def _write_csv(path: Path, layout: Layout, rows: Cells) -> None:
    with path.open("w", encoding="utf-8-sig" if layout.table.for_excel else "utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=layout.delimiter)
        writer.writerow(map(_csv_cell, layout.header))
        writer.writerows(map(_csv_cell, layout.values(cells)) for cells in rows)


def _write_jsonl(path: Path, layout: Layout, rows: Cells) -> None:
    # A lone surrogate, which UTF-8 cannot hold, is written as JSON's own escape for it.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(json.dumps(cells, ensure_ascii=False, default=cell_text) + "\n" for cells in rows)


def _xlsx_cell(sheet: Any, value: Any, may_be_number: bool) -> Any:
    from openpyxl.cell import WriteOnlyCell

    if may_be_number and isinstance(value, str) and _EXACT_NUMBER.fullmatch(value):
        return float(value) if "." in value else int(value)
    if isinstance(value, Percent):
        cell = WriteOnlyCell(sheet, float(value))
        cell.number_format = "0.0#%"
        return cell
    if not isinstance(value, str | list | dict) and not (isinstance(value, int) and abs(value) >= 10**15):
        return value
    cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub("\ufffd", storable(cell_text(value))) or None)
    if cell.value:
        cell.data_type = "s"
        if _FORMULA_START.match(cell.value):
            cell.quotePrefix = True  # Keeps it text when someone edits the cell.
    return cell


def _write_xlsx(path: Path, layout: Layout, rows: Cells) -> None:
    book = require("openpyxl", "xlsx").Workbook(write_only=True)
    sheet = book.create_sheet("Results")
    sheet.freeze_panes = "A2"
    sheet.append([_xlsx_cell(sheet, name, False) for name in layout.header])
    untyped = [not layout.table.typed] * len(layout.table.columns) + [True] * len(layout.added)
    for cells in rows:
        sheet.append([_xlsx_cell(sheet, *pair) for pair in zip(layout.values(cells), untyped, strict=True)])
    book.save(path)


WRITERS: dict[str, Callable[[Path, Layout, Cells], None]] = {
    "csv": _write_csv,
    "jsonl": _write_jsonl,
    "xlsx": _write_xlsx,
}
