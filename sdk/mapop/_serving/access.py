"""Who may use the server, and how much they may send."""

import hashlib
import hmac
import ipaddress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from mapop._serving.errors import ApiError
from mapop_tools.errors import UsageError

if TYPE_CHECKING:
    from starlette.requests import Request

TOKEN_VARIABLE = "MAPOP_TOKEN"
MIN_TOKEN_CHARS = 16
MAX_BODY_BYTES = 4_000_000


def is_loopback(host: str | None) -> bool:
    """Whether a name or an address can only mean this machine."""
    try:
        address = ipaddress.ip_address(host or "")
    except ValueError:
        return (host or "").lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def check_token(token: str | None) -> None:
    """Refuse a token that is easy to guess, or that a header cannot carry."""
    if token is not None and not (
        len(token) >= MIN_TOKEN_CHARS and all("!" <= char <= "~" for char in token)
    ):
        raise UsageError(
            f"The token must be {MIN_TOKEN_CHARS} or more ASCII characters with no spaces. "
            "Make one with: openssl rand -hex 24"
        )


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _host_name(header: str) -> str | None:
    try:
        return urlsplit(f"//{header}").hostname
    except ValueError:
        return None


def admit(request: "Request", token: str | None) -> None:
    """Let in whoever has the token. With none set, let in programs on this machine, but no web page."""
    if token is not None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        # Digests have one length, so the time taken does not reveal the token's either.
        if not hmac.compare_digest(_digest(given.strip()), _digest(token)) or scheme.lower() != "bearer":
            raise ApiError(401, "invalid_api_key", "Send the server's token as the API key.")
        return
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    # A page whose name has been pointed at 127.0.0.1 connects from this machine, but under its own name.
    if not (is_loopback(request.client and request.client.host) and is_loopback(_host_name(host))):
        raise ApiError(403, "not_loopback", "With no token set, this server answers only on localhost.")
    if origin is not None and origin.partition("://")[2] != host:
        raise ApiError(403, "cross_origin", "This server takes no requests from web pages of another origin.")


async def json_body(request: "Request") -> bytes:
    """A request's body. Browsers cannot send JSON's content type to another origin without asking first."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise ApiError(415, "unsupported_media_type", "Send the header Content-Type: application/json.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise ApiError(
                413, "request_too_large", f"The body is over the limit of {MAX_BODY_BYTES:,} bytes."
            )
    return bytes(body)
