"""A run over a file: queue what the journal lacks, decide it, write the output."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mapop._batch.deciding import decide_each
from mapop._batch.journal import Journal, journal_path, open_journal
from mapop._batch.outcome import Grade, Outcome, Task
from mapop._batch.output import Output
from mapop._batch.rows import Row, Rows
from mapop._panel import Panel
from mapop_tools.errors import UsageError
from mapop_tools.limits import check_count
from mapop_tools.records.decision import Decision
from mapop_tools.records.turn import Usage

CONCURRENCY = 32
MAX_CONCURRENCY = 1_000
MAX_FAILURES_IN_A_ROW = 100
MAX_PROBLEMS = 100
"""Kept in a report. The output's `note` column has them all."""

Decider = Callable[[Iterable[Task], int], Generator[Outcome, None, None]]
"""From the tasks and their count to their outcomes, in any order."""


class Problem(NamedTuple):
    """A row that could not be asked, or that too few agents replied to."""

    line: int
    cause: str


@dataclass
class Report:
    """How a run stands."""

    rows: int = 0
    """In the input."""
    reused: int = 0
    """Rows that needed no call, as an earlier run or an identical row decided them."""
    queued: int = 0
    """Rows for this run to ask."""
    asked: int = 0
    """Of those, the ones that have finished or failed."""
    usage: Usage = field(default_factory=Usage)
    """What this run has spent."""
    problems: list[Problem] = field(default_factory=list)
    """The first 100."""
    statuses: Counter[str] = field(default_factory=Counter)
    """How many rows of the output have each status. Filled at the end."""
    partial: int = 0
    """Rows of this run that were decided although an agent failed or was cut short."""
    columns: dict[str, str] = field(default_factory=dict)
    """The heading of each added column. `answer` is `panel_answer` if the input has an `answer`."""
    stopped: Literal["budget", "failures"] | None = None
    """Why the run ended early, if it did."""

    @property
    def complete(self) -> bool:
        """Whether the panel answered or abstained on every row."""
        return self.statuses["answered"] + self.statuses["abstained"] == self.rows

    def _note(self, line: int, cause: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(Problem(line, cause))


class Run:
    """One run, whoever decides its rows."""

    def __init__(
        self,
        panel: Panel,
        source: str | Path | Rows,
        out: str | Path,
        *,
        overwrite: bool,
        retry_partial: bool,
        on_progress: Callable[[Report], None] | None,
    ) -> None:
        self._panel = panel
        self._rows = source if isinstance(source, Rows) else Rows(source)
        self._output = Output(Path(out), self._rows, overwrite=overwrite)
        self._enough = Grade.COMPLETE if retry_partial else Grade.PARTIAL
        self._on_progress = on_progress or (lambda report: None)
        self._report = Report(columns=self._output.columns)

    def finish(self, decide: Decider) -> Report:
        """Do the run. After Ctrl-C, the output is written with the rows so far."""
        with open_journal(self._output.path) as journal:
            self._queue(journal)
            self._on_progress(self._report)
            try:
                if self._report.queued:
                    self._decide(journal, decide)
            except (KeyboardInterrupt, SystemExit):
                self._output.write(self._results(journal), journal, self._panel.fingerprint)
                raise
            self._output.write(self._results(journal), journal, self._panel.fingerprint)
        self._report.problems.sort()
        return self._report

    def _checked_rows(self) -> Iterator[Row]:
        for row in self._rows:
            try:
                if row.problem is None:
                    self._panel.check(row.question, row.options, subject=row.subject)
            except UsageError as error:
                row = replace(row, problem=str(error))
            yield row

    def _queue(self, journal: Journal) -> None:
        """Read the whole input, so that whatever would stop the run does so before any call."""
        report, shares_rows = self._report, False
        for row in self._checked_rows():
            report.rows += 1
            if row.problem:
                report._note(row.line, row.problem)
                continue
            task = Task.of(row)
            shares_rows = shares_rows or journal.knows(task.key)
            if journal.enqueue(task, self._panel.fingerprint, self._enough):
                report.queued += 1
            else:
                report.reused += 1
        if not report.rows:
            raise UsageError(f"{self._rows.path} has a header and no rows.")
        self._output.check_room(report.rows)
        self._output.check_replaceable(journal, shares_rows=shares_rows)

    def _decide(self, journal: Journal, decide: Decider) -> None:
        report, failures = self._report, 0
        with closing(decide(journal.queued(), report.queued)) as outcomes:
            for outcome in outcomes:
                journal.save(outcome, self._panel.fingerprint)
                report.asked += 1
                report.partial += outcome.grade is Grade.PARTIAL
                report.usage = Usage.total([report.usage, outcome.usage])
                failures = failures + 1 if outcome.grade is Grade.FAILED else 0
                if failures:
                    report._note(outcome.line, outcome.note)
                self._on_progress(report)
                if failures == MAX_FAILURES_IN_A_ROW and report.asked < report.queued:
                    report.stopped = "failures"
                    return
        if report.asked < report.queued:
            report.stopped = "budget"

    def _results(self, journal: Journal) -> Iterator[tuple[Row, dict[str, Any]]]:
        for row in self._checked_rows():
            if row.problem:
                cells = {"status": "bad row", "note": f"Line {row.line}: {row.problem}"}
            else:
                cells = journal.cells(Task.of(row).key, self._panel.fingerprint) or {"status": "not run"}
            self._report.statuses[cells["status"]] += 1
            yield row, cells


def run_file(
    panel: Panel,
    source: str | Path | Rows,
    out: str | Path,
    *,
    concurrency: int = CONCURRENCY,
    overwrite: bool = False,
    retry_partial: bool = False,
    on_progress: Callable[[Report], None] | None = None,
) -> Report:
    """Decide each row of a file, and write it to `out` with its answer. Run it again to resume.

    Args:
        source: A CSV, JSONL or xlsx file, or `Rows(path, ...)` to say how to read it.
        out: A CSV, JSONL or xlsx file. Its journal is kept beside it.
        concurrency: The most rows in flight.
        overwrite: Replace an output that was edited, or that no run wrote. The journal is still used.
        retry_partial: Also ask again where an agent failed, or a budget or deadline cut a decision short.
        on_progress: Called once the input is checked, and after each row is saved.
    """
    check_count("concurrency", concurrency, MAX_CONCURRENCY)
    run = Run(panel, source, out, overwrite=overwrite, retry_partial=retry_partial, on_progress=on_progress)
    return run.finish(lambda tasks, count: decide_each(panel, tasks, concurrency))


def stored_decisions(source: str | Path | Rows, out: str | Path) -> Iterator[tuple[Row, Decision]]:
    """Each row that has a decision in the journal of `out`, with that decision and its transcript."""
    out = Path(out).resolve()
    if not journal_path(out).is_file():
        raise UsageError(f"{out} has no journal beside it. Give the output of an earlier run.")
    with open_journal(out) as journal:
        panel = journal.last_panel()
        for row in source if isinstance(source, Rows) else Rows(source):
            if row.problem is None and (decision := journal.decision(Task.of(row).key, panel)):
                yield row, decision
