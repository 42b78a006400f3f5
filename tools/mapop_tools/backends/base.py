"""The contract between a node and a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Part = dict[str, Any]
"""`{"type": "text", "text": ...}`, `{"type": "image_url", "image_url": {"url": DATA_URL}}`, or
`{"type": "prompt_embeds", "tensor": TOKENS_BY_WIDTH}`."""

Message = Any
"""`{"role": ..., "content": str | list[Part]}`, or a `Reply.message` handed back to the same back end."""


@dataclass(frozen=True)
class Request:
    """One sample to draw. A setting left as None is the model's own default."""

    messages: Sequence[Message]
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    tools: Sequence[Mapping[str, Any]] = ()
    """Tool schemas in OpenAI's format."""
    on_token: Callable[[str], None] | None = None
    """Called with each piece of text as it is generated, from any thread."""
    config: Mapping[str, Any] = field(default_factory=dict)
    """The LangChain run config, for tracing."""


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Reply:
    """One sample. Token counts are None where the provider gave none."""

    text: str
    thinking: str = ""
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    tool_calls: Sequence[ToolCall] = ()
    message: Message = None
    """The reply in the back end's own form, to send back with the tools' results."""


class ServerError(Exception):
    """A server refused a call, or answered with something that is not a reply."""

    def __init__(self, message: str, status_code: int = 502, retry_after: str | None = None) -> None:
        super().__init__(message)
        self.status_code = status_code
        self.retry_after = retry_after


class Backend(ABC):
    """A model that can be asked for one sample at a time, many times at once."""

    model: str
    """The model's name. Agents on one model are one family."""
    endpoint: str
    """Back ends with the same endpoint share one concurrency limit. It never holds a key."""
    remote: bool = True
    """False for a model in this process, which queues its own work and needs no timeout or retry."""
    takes_tools: bool = False
    takes_embeddings: bool = False
    retries_itself: bool = False
    """True if the client has retries of its own, which ours would multiply."""
    named: bool = True
    """False if `model` is only a class or function name, which says nothing about its family."""
    on_callers_loop: bool = False
    """True for a user's own code, which may hold things that belong to the user's event loop."""
    settings: str = ""
    """Whatever else shapes the replies, for cache keys."""
    secrets: Sequence[str] = ()
    """Values to hide in error messages."""

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Draw one sample, or raise the real cause. Cancelling the call stops its work."""

    async def warmup(self) -> None:  # noqa: B027
        """Load whatever the first call would otherwise wait for."""

    async def close(self) -> None:  # noqa: B027
        """Release connections and weights. A later call opens them again."""
