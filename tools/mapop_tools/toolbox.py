"""The tools that one agent may call."""

from collections.abc import Mapping, Sequence
from typing import Any

from mapop_tools.backends.base import Message, ToolCall
from mapop_tools.errors import UsageError, unknown
from mapop_tools.limits import MAX_TEXT_CHARS
from mapop_tools.redaction import describe_failure


class Toolbox:
    """LangChain tools, or functions wrapped as such."""

    def __init__(self, tools: Sequence[Any]) -> None:
        from langchain_core.tools import BaseTool, tool
        from langchain_core.utils.function_calling import convert_to_openai_tool

        try:
            wrapped = [each if isinstance(each, BaseTool) else tool(each) for each in tools]
            self._tools: dict[str, BaseTool] = {each.name: each for each in wrapped}
        except (ValueError, TypeError, AttributeError) as error:
            raise UsageError(
                f"A tool must be a LangChain tool or a function with a docstring: {error}"
            ) from None
        self.schemas = [convert_to_openai_tool(each) for each in self._tools.values()]

    async def run(self, call: ToolCall, config: Mapping[str, Any]) -> Message:
        """A tool's result as a message. An error goes to the model, which may try again."""
        try:
            if call.name not in self._tools:
                raise unknown("tool", call.name, self._tools)
            result = str(await self._tools[call.name].ainvoke(dict(call.arguments), dict(config)))  # type: ignore[arg-type]
        except Exception as error:
            result = f"The tool failed. {describe_failure(error)}"
        return {"role": "tool", "tool_call_id": call.id, "content": result[:MAX_TEXT_CHARS]}
