"""`mapop eval`: compare methods on labelled questions."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mapop.cli.panel_options import Agents, PanelFile, ProfileFile, open_panel
from mapop.cli.records import REPLIES, Limit, RecordsFile, Replies, check_output, is_recorded, with_replies
from mapop.cli.terminal import plain, print_table, progress_bar, results
from mapop_tools.errors import UsageError

if TYPE_CHECKING:
    from mapop.evaluation import Evaluation


def evaluate(
    file: RecordsFile,
    method: Annotated[
        list[str] | None,
        typer.Option(
            "--method", "-m", help="An aggregator or protocol; repeat for each. The first is the baseline."
        ),
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None,
    fit_on: Annotated[int, typer.Option(min=0, help="Set this many questions aside to fit a profile.")] = 0,
    profile: ProfileFile = None,
    max_error: Annotated[
        float | None, typer.Option(help="Let pop answer only within this error rate.")
    ] = None,
    sweep_agents: Annotated[str, typer.Option(help="Numbers of agents to compare, such as 1,3,5.")] = "",
    sweep_samples: Annotated[str, typer.Option(help="Numbers of samples to compare, such as 1,3,5.")] = "",
    panel: PanelFile = None,
    agent: Agents = None,
    limit: Limit = None,
    replies: Replies = REPLIES,
    seed: Annotated[int, typer.Option(help="Chooses the questions to fit on.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Compare methods on labelled questions: replayed if the file holds replies, and live otherwise."""
    from mapop._evaluation import comparison
    from mapop._evaluation.datasets import load_records

    check_output(report, file)
    protocols = comparison.named_methods(method, bool(fit_on or profile))
    agents, samples = _numbers("--sweep-agents", sweep_agents), _numbers("--sweep-samples", sweep_samples)
    records = [record for record in load_records(file, limit=limit) if record.get("answer") not in (None, "")]
    if len(records) <= fit_on:
        raise UsageError(f"{file} has {len(records)} questions with an answer, which leaves none to measure.")
    live = bool(panel or agent) or not is_recorded(records)
    if live and not all(map(comparison.can_replay, protocols.values())):
        if fit_on or agents or samples or max_error:
            raise UsageError(
                "Fitting, sweeps and --max-error replay one round of replies. Run debates on their own."
            )
        evaluation = _each_live(protocols, records, panel, replies, agents=agent, profile=profile)
    else:
        settings: dict[str, Any] = {"fit_on": fit_on, "profile": profile, "max_error": max_error}
        comparison.check_settings(protocols, **settings)
        records = with_replies(records, panel, replies, 1, agents=agent, samples=max(samples, default=None))
        evaluation = comparison.evaluate(
            records, protocols, agents=agents, samples=samples, seed=seed, **settings
        )
    if as_json:
        print(json.dumps(evaluation.figures(), indent=2))
    else:
        rows = evaluation.rows()
        # A terminal has no room for every column; the report and --json have them all.
        shown = [
            at
            for at, column in enumerate(comparison.COLUMNS)
            if column != "Tokens" and any(row[at] for row in rows)
        ]
        print_table([comparison.COLUMNS[at] for at in shown], ([row[at] for at in shown] for row in rows))
        results.print(
            plain(
                f"{len(evaluation.examples)} questions measured, {evaluation.fitted_on} fitted on.",
                style="dim",
            )
        )
    if report:
        evaluation.save_report(report)


def _numbers(option: str, text: str) -> list[int]:
    try:
        return [int(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise UsageError(f"{option} takes whole numbers, such as 1,3,5, not {text!r}.") from None


def _each_live(
    protocols: dict[str, Any], records: list[Any], file: Path | None, folder: Path, **settings: Any
) -> "Evaluation":
    from mapop.evaluation import evaluate_live

    panels = {name: open_panel(file, protocol=protocol, **settings) for name, protocol in protocols.items()}
    with progress_bar() as progress:
        bar = progress.add_task("Asking", total=len(records) * len(panels))
        return evaluate_live(panels, records, save=folder, on_done=lambda: progress.advance(bar))
