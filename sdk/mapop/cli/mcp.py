"""`mapop mcp`: a panel as a tool for an MCP client."""

from typing import Annotated

import typer

from mapop.cli.panel_options import Agents, Options, PanelFile, ProfileFile, ProtocolName, Samples, open_panel


def mcp(
    panel: PanelFile = None,
    agent: Agents = None,
    option: Options = None,
    protocol: ProtocolName = None,
    samples: Samples = None,
    profile: ProfileFile = None,
    min_confidence: Annotated[float | None, typer.Option(help="Abstain below this confidence.")] = None,
    name: Annotated[str, typer.Option(help="The tool's name.")] = "ask_panel",
) -> None:
    """Offer a panel as an MCP tool, over standard input and output."""
    from mapop.serving import mcp_server

    settings = {
        "protocol": protocol,
        "samples": samples,
        "profile": profile,
        "min_confidence": min_confidence,
    }
    with open_panel(panel, agents=agent, **settings) as opened:
        mcp_server(opened, option or None, name=name).run("stdio")
