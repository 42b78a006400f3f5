"""One async function as a node that also works under `invoke`."""

from collections.abc import Callable, Coroutine
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from mapop_tools.loop import run_sync


class AsyncNode(Runnable[Any, Any]):
    """Sync callers reach the function through the core loop. Lighter than `RunnableLambda` on each call."""

    def __init__(self, work: Callable[[Any, RunnableConfig], Coroutine[Any, Any, Any]], name: str) -> None:
        self._work = work
        self.name = name

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return run_sync(self._work(input, config or {}))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._work(input, config or {})
