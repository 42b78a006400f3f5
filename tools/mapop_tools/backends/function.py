"""A plain function of the prompt as a model."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable
from typing import Any

from mapop_tools.backends.base import Backend, Reply, Request
from mapop_tools.loop import waiting_threads
from mapop_tools.prompts import text_of


async def call_function(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a user's sync or async function without blocking the loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    run = contextvars.copy_context().run
    result = await asyncio.get_running_loop().run_in_executor(waiting_threads(), run, function, *arguments)
    return await result if inspect.isawaitable(result) else result


class FunctionBackend(Backend):
    """Calls `function(prompt) -> str`."""

    named = False
    on_callers_loop = True

    def __init__(self, function: Callable[[str], Any]) -> None:
        self._function = function
        self.model = getattr(function, "__name__", type(function).__name__).strip("<>")
        self.endpoint = f"function-{id(function)}"

    async def complete(self, request: Request) -> Reply:
        text = await call_function(self._function, text_of(list(request.messages)))
        if not isinstance(text, str):
            raise TypeError(f"The agent's function returned a {type(text).__name__}, not text")
        if request.on_token:
            request.on_token(text)
        return Reply(text)
