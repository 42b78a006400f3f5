"""A panel as a LangChain Runnable, and the way to its other shapes."""

import asyncio
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import get_config_list

from mapop_tools.errors import UsageError
from mapop_tools.loop import run_sync
from mapop_tools.records.decision import Decision
from mapop_tools.settings import check_fields

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool

BATCH_CONCURRENCY = 32
"""Decisions in flight in one `batch`, unless its config sets `max_concurrency`."""


def _arguments(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        return {"question": given.to_messages() if hasattr(given, "to_messages") else given}
    check_fields(given, ("question", "options", "prior", "subject", "thread_id"))
    if "question" not in given:
        raise UsageError("The input needs a 'question'.")
    return dict(given)


class PanelAdapters(Runnable[Any, Decision]):
    """Takes `{"question": ..., "options": ...}`, or a bare question, and gives a `Decision`."""

    @abstractmethod
    async def adecide(self, question: Any, options: Any = None) -> Decision: ...

    @abstractmethod
    def check(self, question: Any, options: Any = None) -> None: ...

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Decision:
        return run_sync(self.ainvoke(input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Decision:
        async def decide(given: Any) -> Decision:
            return await self.adecide(**_arguments(given))

        return await self._acall_with_config(decide, input, config)

    def batch(self, inputs: list[Any], config: Any = None, **kwargs: Any) -> list[Decision]:
        return run_sync(self.abatch(inputs, config, **kwargs))

    async def abatch(
        self, inputs: list[Any], config: Any = None, *, return_exceptions: bool = False, **kwargs: Any
    ) -> list[Any]:
        """Decide each input. Unless `return_exceptions`, a bad one is refused before any call."""
        for place, given in enumerate(() if return_exceptions else inputs):
            try:
                self.check(
                    **{name: value for name, value in _arguments(given).items() if name != "thread_id"}
                )
            except UsageError as error:
                raise UsageError(f"Input {place}: {error}") from None
        configs = get_config_list(config, len(inputs))
        slots = asyncio.Semaphore((configs and configs[0].get("max_concurrency")) or BATCH_CONCURRENCY)

        async def decide(given: Any, own: RunnableConfig) -> Decision:
            async with slots:
                # Passed on, this limit would also hold back the agents within each decision.
                return await self.ainvoke(given, {**own, "max_concurrency": None})

        return await asyncio.gather(*map(decide, inputs, configs), return_exceptions=return_exceptions)

    def as_tool(  # type: ignore[override]
        self, options: Any = None, *, name: str = "ask_panel", description: str | None = None
    ) -> "BaseTool":
        """A tool that returns JSON with `answer` and `confidence`. It always offers any `options` given."""
        from mapop._adapters.tool import panel_tool

        return panel_tool(self, options, name, description)

    def as_chat_model(self, options: Any = None) -> "BaseChatModel":
        """A chat model that replies with the panel's answer, and puts the confidence in its metadata."""
        from mapop._adapters.chat_model import PanelChatModel

        return PanelChatModel(panel=self, options=options)

    def as_router(
        self, options: Any, *, unsure: str = "unsure", key: str | None = None
    ) -> Runnable[Any, str]:
        """A path for `add_conditional_edges`: the chosen option, or `unsure` if the panel abstains."""
        from mapop._adapters.nodes import router

        return router(self, options, unsure, key)

    def as_node(
        self, options: Any = None, *, key: str | None = None, output: str = "decision"
    ) -> Runnable[Any, Any]:
        """A node that decides the state's `question`, `messages` or `key`, and writes to `output`."""
        from mapop._adapters.nodes import decision_node

        return decision_node(self, options, key, output)
