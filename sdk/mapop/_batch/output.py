"""The output file: what it may replace, and how it is put in place."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mapop._batch.journal import Journal, journal_path
from mapop._batch.rows import Row, Rows, format_of
from mapop._batch.writers import WRITERS, Layout
from mapop._batch.xlsx_table import MAX_SHEET_ROWS
from mapop_tools.errors import UsageError, require
from mapop_tools.limits import check_size

ADDED_COLUMNS = ("answer", "confidence", "status", "probabilities", "note")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Output:
    """Where a run's results go. Constructing one checks all that can be checked before any call."""

    def __init__(self, path: Path, rows: Rows, *, overwrite: bool) -> None:
        self._format = format_of(path)
        self.path, self._rows, self._overwrite = path.resolve(), rows, overwrite
        self._name = path
        self._source = ascii(str(rows.path.resolve()))
        if self._format == "xlsx":
            require("openpyxl", "xlsx")
        if self.path.is_dir() or not (self.path.parent.is_dir() and os.access(self.path.parent, os.W_OK)):
            raise UsageError(f"Cannot write {path}. Name a file in a folder that exists and can be written.")
        if self.path.exists() and self.path.samefile(rows.path):
            raise UsageError(f"The output {path} is the input. Choose another name.")
        if self.path.exists() and not overwrite and not journal_path(self.path).exists():
            raise self._refusal("exists, and no earlier run wrote it")
        self.columns = {name: _free_name(name, rows.table.columns) for name in ADDED_COLUMNS}
        """The heading of each added column."""

    def _refusal(self, why: str) -> UsageError:
        return UsageError(f"{self._name} {why}. Move it, choose another output, or pass --overwrite.")

    def check_room(self, count: int) -> None:
        """Refuse more rows than the format holds."""
        if self._format == "xlsx":
            check_size("The output sheet", count + 1, MAX_SHEET_ROWS, "rows")

    def check_replaceable(self, journal: Journal, *, shares_rows: bool = True) -> None:
        """Refuse to replace anything but an earlier, unedited result for these questions."""
        if self._overwrite or not self.path.exists():
            return
        source = journal.source_of(_digest(self.path))
        if source is None:
            raise self._refusal("has changed since a run wrote it")
        if source != self._source and not shares_rows:
            raise self._refusal(f"holds the results for another file, {source}")

    def write(self, results: Iterable[tuple[Row, Mapping[str, Any]]], journal: Journal, panel: str) -> None:
        """Write each row with its results, then swap the file in whole."""
        table = self._rows.table
        usual = "," if table.path.suffix.lower() == ".tsv" else table.delimiter
        delimiter = "\t" if self._name.suffix.lower() == ".tsv" else usual
        layout = Layout(table, list(self.columns.values()), delimiter)
        rows = (
            {**row.cells, **{column: added.get(name) for name, column in self.columns.items()}}
            for row, added in results
        )
        # The journal's lock makes this name ours, and the next run replaces what a killed one left.
        draft = self.path.with_name(f".{self.path.name}.draft")
        try:
            draft.unlink(missing_ok=True)
            draft.touch()
            if self.path.exists():
                shutil.copymode(self.path, draft)
            WRITERS[self._format](draft, layout, rows)
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            self.check_replaceable(journal)
            journal.note_output(_digest(draft), self._source, panel)
            draft.replace(self.path)
        except OSError as error:
            raise UsageError(
                f"Cannot write {self._name}: {error.strerror}. The decisions are saved; run again."
            ) from None
        finally:
            draft.unlink(missing_ok=True)


def _free_name(name: str, taken: list[str]) -> str:
    while name in taken:
        name = f"panel_{name}"
    return name
