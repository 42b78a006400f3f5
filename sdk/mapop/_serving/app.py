"""A panel as an OpenAI-compatible server."""

import socket
from typing import TYPE_CHECKING, Any

from mapop._serving.access import TOKEN_VARIABLE, check_token, is_loopback
from mapop_tools.errors import UsageError, require
from mapop_tools.limits import check_count

if TYPE_CHECKING:
    from starlette.applications import Starlette

    from mapop import Panel

MAX_REQUESTS = 512
_BACKLOG = 2_048


def openai_app(
    panel: "Panel",
    options: Any = None,
    *,
    name: str = "mapop",
    token: str | None = None,
    max_requests: int = MAX_REQUESTS,
) -> "Starlette":
    """An ASGI app with `/v1/chat/completions` and `/v1/models`, to run or to mount in your own.

    Args:
        options: Offered where a request names none. Without any, a question is open.
        name: The model's name, as clients see it.
        token: The API key that clients must send. With none, only programs on this machine are let in.
        max_requests: The most requests in flight. Further ones get a 429.
    """
    require("starlette", "serve")
    from mapop._serving.routes import make_app

    check_token(token)
    check_count("max_requests", max_requests, most=100_000)
    panel.check("?", options)
    return make_app(panel, name, options, token, max_requests)


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """A listening socket. Without a token, only on loopback."""
    check_token(token)
    if token is None and not is_loopback(host):
        raise UsageError(
            f"Anyone who can reach {host!r} could spend through this panel. Set {TOKEN_VARIABLE} to a token "
            "that clients must send, or leave out --host."
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise UsageError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    # asyncio sets this only on sockets of its own making. Without it, a small response waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
