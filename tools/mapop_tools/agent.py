"""One member of a panel."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

from mapop_tools.backends.base import Backend
from mapop_tools.backends.resolve import resolve_backend
from mapop_tools.errors import UsageError
from mapop_tools.limits import MAX_TEXT_CHARS, check_count, check_size
from mapop_tools.settings import check_generation, is_number


@dataclass(frozen=True, eq=False)
class Agent:
    """A model, with what it is told and how it is called."""

    model: Any
    """A `provider:model` string, a LangChain chat model or Runnable, or a function of the prompt."""
    _: KW_ONLY
    name: str = ""
    instructions: str = ""
    """A persona or standing orders."""
    context: str = ""
    """Evidence that only this agent sees."""
    tools: Sequence[Any] = ()
    """LangChain tools or documented functions."""
    vision: bool = False
    """Whether the model can be shown the history as pages."""
    family: str | None = None
    """Agents of one family count as one witness. By default, those with the same model and context."""
    base_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    timeout: float = 120.0
    """Seconds for one attempt at a remote call."""
    retries: int = 2
    """Further attempts after a timeout, a lost connection, a 429 or a 5xx."""
    concurrency: int = 64
    """The most calls in flight to this agent's endpoint. Agents on one endpoint share the lowest."""
    price: tuple[float, float] | None = None
    """Money per million input and output tokens."""

    def __post_init__(self) -> None:
        check_count("retries", self.retries, most=20, least=0)
        check_count("concurrency", self.concurrency, most=10_000)
        check_generation(self)
        if not (is_number(self.timeout) and self.timeout > 0):
            raise UsageError(f"timeout must be a positive number of seconds, not {self.timeout!r}.")
        if self.price is not None and not (
            isinstance(self.price, Sequence)
            and len(self.price) == 2
            and all(is_number(part) and part >= 0 for part in self.price)
        ):
            raise UsageError("price must be a pair: money per million input tokens and output tokens.")
        for name in ("name", "instructions", "context", "family", "base_url", "api_key"):
            if not isinstance(getattr(self, name) or "", str):
                raise UsageError(f"An agent's {name} must be text.")
        check_size("An agent's text", len(self.instructions) + len(self.context), MAX_TEXT_CHARS)

    @cached_property
    def backend(self) -> Backend:
        """The back end that calls this agent's model."""
        return resolve_backend(self.model, base_url=self.base_url, api_key=self.api_key)
