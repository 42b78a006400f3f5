"""`mapop run`: a decision for each row of a file."""

import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.progress import Progress

from mapop.cli.panel_options import Agents, Options, PanelFile, ProfileFile, ProtocolName, Samples, open_panel
from mapop.cli.terminal import messages, plain, progress_bar, results
from mapop_tools.errors import UsageError

if TYPE_CHECKING:
    from mapop import Usage
    from mapop.batch import Report, Rows

_LOG_SECONDS = 10
_RESUME = "Run the same command again to go on."
_STOPPED = {
    "budget": f"The run's budget is spent. {_RESUME}",
    "failures": f"Stopped, because row after row failed. Mend the cause. {_RESUME}",
}


def run(
    file: Annotated[Path, typer.Argument(help="A CSV, JSONL or xlsx file of questions.")],
    out: Annotated[Path, typer.Option(help="A CSV, JSONL or xlsx file: each row with its answer.")],
    panel: PanelFile = None,
    agent: Agents = None,
    option: Options = None,
    question: Annotated[
        str | None, typer.Option(help="The question's column, or text with {columns}.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The file's encoding, if not UTF-8.")] = None,
    protocol: ProtocolName = None,
    samples: Samples = None,
    profile: ProfileFile = None,
    instructions: Annotated[str | None, typer.Option(help="Told to every agent.")] = None,
    min_confidence: Annotated[float | None, typer.Option(help="Abstain below this confidence.")] = None,
    max_calls: Annotated[int | None, typer.Option(help="The most model calls in this run.")] = None,
    max_cost: Annotated[float | None, typer.Option(help="The most money that this run may spend.")] = None,
    concurrency: Annotated[int, typer.Option(help="The most rows in flight in each process.")] = 32,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace any file at --out.")] = False,
    retry_partial: Annotated[
        bool, typer.Option("--retry-partial", help="Also ask again where an agent failed.")
    ] = False,
    ray: Annotated[int | None, typer.Option(help="Decide on this many Ray workers.")] = None,
    ray_address: Annotated[str | None, typer.Option(help="A running Ray cluster, such as auto.")] = None,
    ray_gpus: Annotated[float, typer.Option(min=0, help="GPUs for each Ray worker.")] = 0,
) -> None:
    """Decide each row of a file. Run it again to resume. Exits with 1 if a row is left undecided."""
    from mapop._batch.rows import Rows

    rows = Rows(file, question=question, options=option or None, sheet=sheet, encoding=encoding)
    if (ray is None and (ray_address or ray_gpus)) or (ray is not None and panel is None):
        raise UsageError("A run on Ray needs --ray WORKERS and --panel FILE.")
    given: dict[str, Any] = {
        "agents": agent or None,
        "protocol": protocol,
        "samples": samples,
        "profile": profile and profile.resolve(),
        "instructions": instructions,
        "min_confidence": min_confidence,
    }
    if (max_calls, max_cost) != (None, None):
        given["run_budget"] = {"calls": max_calls, "cost": max_cost}
    _describe(rows, option)

    from mapop.batch import run_file, run_file_on_ray

    # A scheduler's stop request gets the same orderly end as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar() as progress:
            how: dict[str, Any] = {"concurrency": concurrency, "overwrite": overwrite}
            how |= {"retry_partial": retry_partial, "on_progress": _Display(progress)}
            if panel is not None and ray is not None:
                changes = {name: value for name, value in given.items() if value is not None}
                how |= {"workers": ray, "address": ray_address, "gpus": ray_gpus, "changes": changes}
                report = run_file_on_ray(panel, rows, out, **how)
            else:
                with open_panel(panel, **given) as opened:
                    report = run_file(opened, rows, out, **how)
    except KeyboardInterrupt:
        _say(f"Interrupted. Every finished row is saved. {_RESUME}", "yellow")
        raise typer.Exit(130) from None
    _summarise(report, out)
    if not report.complete:
        raise typer.Exit(1)


def _say(text: str, style: str = "") -> None:
    messages.print(plain(text, style), soft_wrap=True)


def _describe(rows: "Rows", fixed: list[str] | None) -> None:
    """Say how the file is read, before anything is spent."""
    offered = f"Options from: {', '.join(rows.option_columns)}." if rows.option_columns else ""
    sheet = f"Sheet: {name}. " if (name := getattr(rows.table, "sheet", None)) else ""
    otherwise = "" if fixed else "No option columns, so the questions are open."
    _say(f"{sheet}Question from: {', '.join(rows.question_columns)}. {offered or otherwise}", "dim")


def _spent(usage: "Usage") -> str:
    return f"{usage.calls:,} calls, {usage.tokens:,} tokens" + (
        f", cost {usage.cost:.4f}" if usage.cost else ""
    )


class _Display:
    """A bar in a terminal, or a line every few seconds in a log. Problems are shown as they come."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._bar = progress.add_task("Reading", total=None)
        self._shown = 0
        self._logged = time.monotonic()

    def __call__(self, report: "Report") -> None:
        for line, cause in report.problems[self._shown :]:
            _say(f"Line {line}: {cause}", "red")
        self._shown = len(report.problems)
        spent = _spent(report.usage)
        self._progress.update(self._bar, description=spent, total=report.queued, completed=report.asked)
        if not messages.is_terminal and time.monotonic() - self._logged >= _LOG_SECONDS:
            self._logged = time.monotonic()
            _say(f"{report.asked:,} of {report.queued:,} rows; {spent}")


def _summarise(report: "Report", out: Path) -> None:
    statuses = ", ".join(f"{count:,} {status}" for status, count in report.statuses.most_common())
    summary = f"Wrote {out}: {statuses}. Reused {report.reused:,}; {_spent(report.usage)}."
    results.print(plain(summary), soft_wrap=True)
    for name, heading in report.columns.items():
        if heading != name:
            _say(f"The input has a column {name!r}, so the panel's is {heading!r}.")
    if report.partial:
        _say(f"An agent failed or was cut short on {report.partial:,} rows; see --retry-partial.", "yellow")
    if report.stopped:
        _say(_STOPPED[report.stopped], "yellow")
