"""`mapop fit`: a profile from labelled questions."""

from pathlib import Path
from typing import Annotated

import typer

from mapop.cli.panel_options import Agents, PanelFile, Samples
from mapop.cli.records import REPLIES, Limit, RecordsFile, Replies, check_output, with_replies
from mapop.cli.terminal import plain, print_table, results


def fit(
    file: RecordsFile,
    out: Annotated[Path, typer.Option(help="Where to write the profile.")] = Path("profile.json"),
    labels: Annotated[
        bool, typer.Option(help="Without labels, agents are judged by their agreement.")
    ] = True,
    panel: PanelFile = None,
    agent: Agents = None,
    samples: Samples = None,
    limit: Limit = None,
    replies: Replies = REPLIES,
) -> None:
    """Fit a profile that weighs a panel's agents."""
    from mapop._evaluation.datasets import load_records
    from mapop_tools.profiles import fitting

    check_output(out, file)
    questions = load_records(file, limit=limit)
    records = with_replies(questions, panel, replies, fitting.FEWEST_RECORDS, agents=agent, samples=samples)
    profile = fitting.fit(records, labels=labels)
    profile.save(out)
    header = ("Agent", "Accuracy" if profile.labels else "Estimated accuracy", "Samples")
    print_table(
        header, ((name, f"{each.accuracy:.1%}", each.samples) for name, each in profile.agents.items())
    )
    results.print(plain(f"Wrote {out}, fitted on {profile.labels or 'no'} labels."))
