"""The options by which commands choose a panel."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from mapop import Panel

PanelFile = Annotated[
    Path | None, typer.Option("--panel", help="A panel file (YAML). By default, local models.")
]
Agents = Annotated[list[str] | None, typer.Option("--agent", "-a", help="A provider:model; repeat for each.")]
ProtocolName = Annotated[str | None, typer.Option("--protocol", help="A protocol's name or YAML file.")]
Samples = Annotated[int | None, typer.Option(help="The most samples from one agent in a round.")]
ProfileFile = Annotated[Path | None, typer.Option("--profile", help="A fitted profile.")]
Options = Annotated[list[str] | None, typer.Option("--option", "-o", help="An option; repeat for each.")]


def open_panel(file: Path | None, **given: Any) -> "Panel":
    """The panel in a file, or the default one, with the settings that were given on the command line."""
    from mapop import Panel

    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    changes = {name: value for name, value in given.items() if value not in (None, [])}
    return Panel.load(file, **changes) if file else Panel(**changes)
