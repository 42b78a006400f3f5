"""A panel as a tool for an agent."""

import json
from typing import Any

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel, Field

from mapop._adapters.summary import summary
from mapop_tools.errors import UsageError
from mapop_tools.loop import run_sync
from mapop_tools.records.decision import Decision
from mapop_tools.records.options import make_question

DESCRIPTION = (
    "Ask a panel of models. Returns JSON with the answer and the probability that it is right. "
    "The answer is null if the panel is not sure."
)


class _Question(BaseModel):
    question: str = Field(description="The question, with all the context that is needed to answer it.")


class _QuestionAndOptions(_Question):
    options: list[str] | None = Field(
        default=None, description="Two or more choices; omit for an open question."
    )


def panel_tool(panel: Runnable[Any, Decision], fixed: Any, name: str, description: str | None) -> BaseTool:
    """The tool. Bad arguments come back as its result, so that the calling model can mend them."""
    offered = make_question("?", fixed).options

    async def ask(question: str, options: list[str] | None = None) -> str:
        try:
            decision = await panel.ainvoke(
                {"question": question, "options": fixed if offered else options or None}
            )
        except UsageError as error:
            raise ToolException(str(error)) from error
        return json.dumps(summary(decision), ensure_ascii=False)

    return StructuredTool(
        name=name,
        description=description
        or DESCRIPTION + (f" It chooses among: {', '.join(offered)}." if offered else ""),
        args_schema=_Question if offered else _QuestionAndOptions,
        func=lambda **arguments: run_sync(ask(**arguments)),
        coroutine=ask,
        handle_tool_error=True,
    )
