"""`mapop serve`: a panel behind OpenAI's chat protocol."""

import os
from typing import Annotated

import typer

from mapop.cli.panel_options import Agents, Options, PanelFile, ProfileFile, ProtocolName, Samples, open_panel
from mapop.cli.terminal import messages, plain
from mapop_tools.errors import require

_KEEP_ALIVE_SECONDS = 75
"""Longer than clients keep an idle connection, so that none sends a request into one that is closing."""
_SHUTDOWN_SECONDS = 30


def serve(
    panel: PanelFile = None,
    agent: Agents = None,
    option: Options = None,
    protocol: ProtocolName = None,
    samples: Samples = None,
    profile: ProfileFile = None,
    min_confidence: Annotated[float | None, typer.Option(help="Abstain below this confidence.")] = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs a token in MAPOP_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 picks a free one.")] = 8400,
    name: Annotated[str, typer.Option(help="The model's name, as clients see it.")] = "mapop",
    max_requests: Annotated[int, typer.Option(help="The most requests in flight.")] = 512,
) -> None:
    """Serve a panel to any OpenAI client."""
    from mapop._serving.access import TOKEN_VARIABLE
    from mapop._serving.app import listen, openai_app

    uvicorn, token = require("uvicorn", "serve"), os.environ.get(TOKEN_VARIABLE)
    settings = {
        "protocol": protocol,
        "samples": samples,
        "profile": profile,
        "min_confidence": min_confidence,
    }
    with listen(host, port, token) as listener, open_panel(panel, agents=agent, **settings) as opened:
        from mapop_tools.loop import run_sync

        app = openai_app(opened, option or None, name=name, token=token, max_requests=max_requests)
        run_sync(opened._setup.load_local_models())
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/v1"
        messages.print(plain(f"Serving {', '.join(opened.agents)} as {name!r} at {address}"), soft_wrap=True)
        config = uvicorn.Config(
            app,
            log_level="warning",
            # A client may put its key in the query, and an access log would keep it.
            access_log=False,
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        uvicorn.Server(config).run([listener])
