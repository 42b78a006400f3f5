"""A chat model whose reply is a function of the prompt."""

import asyncio
import inspect
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from pydantic import Field

from mapop_tools.loop import run_sync
from mapop_tools.tokens import estimate_tokens

Script = str | Exception | Mapping[str, Any] | Callable[[str], Any]
"""A fixed reply, an error to raise, `{text in the prompt: reply}`, or a function of the prompt."""


async def scripted(script: Any, prompt: str) -> Any:
    """What a script says to a prompt."""
    if isinstance(script, Mapping):
        script = next((reply for cue, reply in script.items() if cue in prompt), "I do not know.")
    reply = script(prompt) if callable(script) else script
    reply = await reply if inspect.isawaitable(reply) else reply
    if isinstance(reply, Exception):
        raise reply
    return reply


def words(text: str) -> list[str]:
    """A text in the pieces that a fake streams."""
    return re.findall(r"\S+\s*|\s+", text) or [""]


class FakeModel(BaseChatModel):
    """A LangChain chat model that follows a `Script`. A reply may be an `AIMessage`, to call tools."""

    script: Any
    model_name: str | None = None
    """Fakes with the same name are one family. With none, each is its own."""
    latency: float = 0.0
    prompts: list[str] = Field(default_factory=list)
    """Every prompt that it was sent."""

    def __init__(self, script: Script, **fields: Any) -> None:
        super().__init__(**{"script": script, **fields})

    @property
    def _llm_type(self) -> str:
        return "mapop-fake"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Any:
        return self

    async def _reply(self, messages: list[BaseMessage]) -> AIMessage:
        prompt = "\n".join(message.text for message in messages)
        self.prompts.append(prompt)
        await asyncio.sleep(self.latency)
        reply = await scripted(self.script, prompt)
        if isinstance(reply, AIMessage):
            return reply.model_copy()
        read, written = estimate_tokens(prompt), estimate_tokens(reply)
        usage: Any = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        return AIMessage(reply, usage_metadata=usage, response_metadata={"finish_reason": "stop"})

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return run_sync(self._agenerate(messages))

    async def _agenerate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=await self._reply(messages))])

    async def _astream(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        reply = await self._reply(messages)
        for word in words(reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        rest = {name: getattr(reply, name) for name in ("tool_calls", "usage_metadata", "response_metadata")}
        yield ChatGenerationChunk(message=AIMessageChunk(content="", **rest))
