"""`mapop diagnose`: what a panel could do without."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mapop.cli.panel_options import Agents, PanelFile, Samples
from mapop.cli.records import REPLIES, Limit, RecordsFile, Replies, check_output, with_replies
from mapop.cli.terminal import plain, print_table, results

if TYPE_CHECKING:
    from mapop.diversity import Diagnosis


def diagnose(
    file: RecordsFile,
    plot: Annotated[Path, typer.Option(help="Where to draw the plot: PNG, SVG or PDF.")] = Path(
        "diagnosis.png"
    ),
    tolerance: Annotated[
        float, typer.Option(min=0, max=0.5, help="The share of right answers that you would give up.")
    ] = 0.002,
    panel: PanelFile = None,
    agent: Agents = None,
    samples: Samples = None,
    limit: Limit = None,
    replies: Replies = REPLIES,
) -> None:
    """Find the redundant agents, where more samples stop paying, and what to run instead."""
    from mapop._evaluation import diagnosis
    from mapop._evaluation.datasets import load_records
    from mapop_tools.profiles.fitting import FEWEST_RECORDS

    check_output(plot, file)
    diagnosis.plot_kind(plot)
    records = with_replies(
        load_records(file, limit=limit), panel, replies, FEWEST_RECORDS, agents=agent, samples=samples
    )
    found = diagnosis.diagnose(records, tolerance=tolerance)
    _show(found, tolerance)
    found.save_plot(plot)
    results.print(plain(f"Wrote {plot}.", style="dim"))


def _show(found: "Diagnosis", tolerance: float) -> None:
    rows = []
    for name, agent in found.agents.items():
        paths = (
            [f"{agent.correlation:.2f}", f"{agent.effective_samples:.1f}", agent.k_star]
            if agent.k_star
            else ["-"] * 3
        )
        shared = found.profile.agents[name].agreement.get(agent.closest or "")
        rows.append(
            [
                name,
                f"{agent.accuracy:.0%}",
                agent.samples,
                *paths,
                f"{agent.closest} ({shared:.0%})" if shared else "-",
            ]
        )
    print_table(("Agent", "Accuracy", "Samples", "c", "Worth", "K*", "Agrees most with"), rows)
    now, enough = sum(agent.samples for agent in found.agents.values()), sum(found.recommended.values())
    lines = [
        "" if found.profile.labels else "\nThere are no labels, so accuracy is estimated from agreement.",
        f"Redundant agents: {', '.join(found.redundant) or 'none'}",
        f"To lose about {100 * tolerance:g} points or less against today's {now} calls, run either:",
        f"  {enough} calls: " + ", ".join(f"{name} x{count}" for name, count in found.recommended.items()),
        f"  about {found.adaptive_calls:.1f} calls: protocol adaptive, with a profile from `mapop fit`",
    ]
    results.print(plain("\n".join(lines)))
