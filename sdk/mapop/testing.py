"""Fakes for testing code that uses a panel. They reply by the prompt, never by the order of calls."""

from mapop._fakes.model import FakeModel
from mapop._fakes.server import FakeServer, ServerReply

__all__ = ["FakeModel", "FakeServer", "ServerReply"]
