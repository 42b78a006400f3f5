"""What a model is sent and what it returns, for your own back end or sampling strategy."""

from mapop_tools.backends.base import Backend, Reply, Request

__all__ = ["Backend", "Reply", "Request"]
