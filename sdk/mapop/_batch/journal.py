"""The SQLite file beside an output that holds every decision made for it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mapop._batch.outcome import Grade, Outcome, Task
from mapop_tools.errors import UsageError
from mapop_tools.records.decision import Decision

VERSION = 1
_APPLICATION = int.from_bytes(b"mpop")
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE outcomes (row TEXT, panel TEXT, grade INTEGER, cells TEXT, decision TEXT, UNIQUE (row, panel));
CREATE TABLE outputs (digest TEXT, source TEXT, panel TEXT);
COMMIT;
"""


def journal_path(out: Path) -> Path:
    """Where an output's journal is."""
    return out.with_name(f"{out.name}.journal")


@contextmanager
def open_journal(out: Path) -> Iterator["Journal"]:
    """Open or create an output's journal. No other run can, until the block or the process ends."""
    path = journal_path(out)
    try:
        with closing(sqlite3.connect(path, timeout=0.2, isolation_level=None)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            database.executescript("BEGIN EXCLUSIVE; COMMIT")
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.executescript(_SCHEMA)
            [found] = database.execute("SELECT * FROM pragma_application_id, pragma_user_version")
            if found != (_APPLICATION, VERSION):
                raise UsageError(f"{path} is not a journal of version {VERSION}. Choose another output.")
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            yield Journal(database)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise UsageError(
                f"Another run is writing {out}. Wait for it, or choose another output."
            ) from None
        raise UsageError(f"Cannot use the journal {path}: {error}.") from None


class Journal:
    """Outcomes by row and panel. The queue of rows to run is on disk too, so memory does not grow with it."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._sql = database.execute
        self._sql(
            "CREATE TEMP TABLE queue (row TEXT PRIMARY KEY, tried INTEGER, line INTEGER, arguments TEXT)"
        )
        self._sql("CREATE INDEX queue_order ON queue (tried, line)")

    def enqueue(self, task: Task, panel: str, enough: Grade) -> bool:
        """Queue a task, unless it is queued already or has reached the grade `enough`."""
        query = "SELECT rowid, grade FROM outcomes WHERE row = ? AND panel = ?"
        tried, grade = self._sql(query, (task.key, panel)).fetchone() or (0, Grade.FAILED)
        values = (task.key, tried, task.line, task.arguments)
        return (
            grade < enough and self._sql("INSERT OR IGNORE INTO queue VALUES (?,?,?,?)", values).rowcount > 0
        )

    def queued(self) -> Iterator[Task]:
        """New tasks first, so that rows which always fail cannot hold up the rest."""
        # No cursor stays open between tasks, as that would keep SQLite's log from being reused.
        query = "SELECT * FROM queue WHERE (tried, line) > (?, ?) ORDER BY tried, line LIMIT 1"
        tried = line = 0
        while found := self._sql(query, (tried, line)).fetchall():
            [(key, tried, line, arguments)] = found
            yield Task(key, line, arguments)

    def save(self, outcome: Outcome, panel: str) -> None:
        """Store an outcome. Once this returns, killing the process cannot lose it."""
        decision = outcome.decision and outcome.decision.model_dump_json(exclude_defaults=True)
        self._sql(
            "INSERT OR REPLACE INTO outcomes SELECT :row, :panel, :grade, :cells, :decision WHERE NOT EXISTS "
            "(SELECT 1 FROM outcomes WHERE row = :row AND panel = :panel AND grade > :grade)",
            {
                "row": outcome.key,
                "panel": panel,
                "grade": int(outcome.grade),
                "cells": json.dumps(outcome.cells()),
                "decision": decision,
            },
        )

    def _one(self, query: str, *values: object) -> Any:
        return next(iter(self._sql(f"{query} LIMIT 1", values).fetchall()), (None,))[0]

    def cells(self, key: str, panel: str) -> dict[str, Any] | None:
        """A row's cells in the output, if it has been run."""
        return json.loads(
            self._one("SELECT cells FROM outcomes WHERE row=? AND panel=?", key, panel) or "null"
        )

    def decision(self, key: str, panel: str) -> Decision | None:
        """A row's whole decision, if it has one."""
        stored = self._one("SELECT decision FROM outcomes WHERE row = ? AND panel = ?", key, panel)
        return Decision.from_json(stored) if stored else None

    def knows(self, key: str) -> bool:
        """Whether any panel has been asked this."""
        return self._one("SELECT 1 FROM outcomes WHERE row = ?", key) is not None

    def note_output(self, digest: str, source: str, panel: str) -> None:
        """Remember that an output with this content is ours, and can be written again from its source."""
        self._sql("INSERT INTO outputs VALUES (?, ?, ?)", (digest, source, panel))

    def source_of(self, digest: str) -> str | None:
        """The input that an output with this content was written from, if we wrote it."""
        return self._one("SELECT source FROM outputs WHERE digest = ? ORDER BY rowid DESC", digest)

    def last_panel(self) -> str:
        """The fingerprint of the panel behind the latest output."""
        return self._one("SELECT panel FROM outputs ORDER BY rowid DESC") or ""
