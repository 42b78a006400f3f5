"""`mapop ask`: one decision."""

from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from mapop.cli.panel_options import Agents, Options, PanelFile, ProfileFile, ProtocolName, Samples, open_panel
from mapop.cli.terminal import messages, plain, progress_bar, results

if TYPE_CHECKING:
    from mapop import Decision, Panel

_BAR_WIDTH = 24


def ask(
    question: Annotated[str, typer.Argument(help="The question. With no options, it is an open one.")],
    option: Options = None,
    panel: PanelFile = None,
    agent: Agents = None,
    protocol: ProtocolName = None,
    samples: Samples = None,
    profile: ProfileFile = None,
    instructions: Annotated[str | None, typer.Option(help="Told to every agent.")] = None,
    min_confidence: Annotated[float | None, typer.Option(help="Abstain below this confidence.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole decision as JSON.")] = False,
) -> None:
    """Ask a panel one question. Exits with 1 if too few agents replied."""
    from mapop_tools.records.options import make_question

    make_question(question, option or None)
    settings = {"protocol": protocol, "samples": samples, "profile": profile, "instructions": instructions}
    with open_panel(panel, agents=agent, min_confidence=min_confidence, **settings) as opened:
        decision = _decide_with_progress(opened, question, option or None)
    if as_json:
        print(decision.model_dump_json(indent=2, ensure_ascii=True))
    else:
        _show(decision)
    if decision.reason == "no-quorum":
        raise typer.Exit(1)


def _decide_with_progress(panel: "Panel", question: str, options: list[str] | None) -> "Decision":
    with progress_bar() as progress:
        bar, calls = progress.add_task("Loading models", total=None), 0
        for event in panel.events(question, options, tokens=False):
            if event.type == "wave":
                calls += sum(event.samples.values())
                progress.update(bar, description=f"Round {event.round + 1}", total=calls)
            elif event.type == "turn":
                progress.advance(bar)
            elif event.type == "decision":
                decision = event.decision
    return decision


def _show(decision: "Decision") -> None:
    if decision.abstained:
        results.print(plain(f"No answer. {decision.explanation}", style="bold yellow"))
    else:
        results.print(plain(f"{decision.answer}  (confidence {decision.confidence:.0%})", style="bold"))
    bars = Table.grid(padding=(0, 2))
    for option in decision.ranking if decision.confidence else ():
        share = decision.probabilities[option]
        bar = ("#" if results.options.ascii_only else "█") * round(share * _BAR_WIDTH)
        bars.add_row(plain(option), f"{share:4.0%}", plain(bar, style="cyan"))
    results.print(bars)
    usage = decision.usage
    cost = f", cost {usage.cost:.4f}" if usage.cost else ""
    cut_short = f"; stopped by the {decision.stopped}" if decision.stopped else ""
    results.print(plain(f"{usage.calls} calls, {usage.tokens:,} tokens{cost}{cut_short}", style="dim"))
    for agent, cause in decision.failures.items() if decision.reason != "no-quorum" else ():
        messages.print(plain(f"{agent} failed: {cause}", style="red"))
