"""A panel as a LangChain chat model."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field

from mapop._adapters.summary import reply_text, summary
from mapop_tools.loop import run_sync


class PanelChatModel(BaseChatModel):
    """Replies with the panel's answer. `response_metadata` holds the confidence and the probabilities."""

    panel: Any = Field(exclude=True, repr=False)
    options: Any = Field(default=None, exclude=True)

    @property
    def _llm_type(self) -> str:
        return "mapop"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"panel": self.panel.fingerprint, "options": repr(self.options)}

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return run_sync(self._agenerate(messages, *args, **kwargs))

    async def _agenerate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        decision = await self.panel.adecide(messages, kwargs.get("options", self.options))
        spent = decision.usage
        usage: Any = {
            "input_tokens": spent.input_tokens,
            "output_tokens": spent.output_tokens,
            "total_tokens": spent.tokens,
        }
        message = AIMessage(reply_text(decision), response_metadata=summary(decision), usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=message)])
