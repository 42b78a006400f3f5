"""A panel as an MCP server with one tool."""

from contextlib import aclosing
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, Field

from mapop._adapters.summary import summary
from mapop._adapters.tool import DESCRIPTION
from mapop_tools.errors import UsageError, require
from mapop_tools.records.decision import Decision
from mapop_tools.records.options import make_question

if TYPE_CHECKING:
    from mcp.server import MCPServer

    from mapop import Panel

_Question = Annotated[str, Field(description="The question, with all the context needed to answer it.")]
_Options = Annotated[list[str] | None, Field(description="Two or more choices; omit for an open question.")]


class PanelAnswer(BaseModel):
    """The panel's decision."""

    answer: str | int | float | None = Field(description="Null if the panel is not sure.")
    confidence: float = Field(description="The probability that the leading answer is right.")
    probabilities: dict[str, float]
    abstained: bool
    explanation: str = Field(description="Why the panel abstained, if it did.")
    failures: dict[str, str] = Field(description="The cause for each model that failed.")


async def _decide(panel: "Panel", question: str, options: Any, context: Any) -> Decision:
    """Decide, reporting each reply: clients give up on a call that stays silent."""
    replies = 0
    async with aclosing(panel.aevents(question, options, tokens=False)) as events:
        async for event in events:
            if event.type == "turn":
                replies += 1
                await context.report_progress(replies, message=f"Heard from {event.turn.agent}")
            elif event.type == "decision":
                decision = event.decision
    return decision


def mcp_server(panel: "Panel", options: Any = None, *, name: str = "ask_panel") -> "MCPServer":
    """An MCP server whose tool `name` asks the panel. Given `options`, it always offers those."""
    require("mcp", "mcp")
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    from mapop import __version__

    fixed, offered = options, make_question("?", options).options

    async def ask(context: Context, question: _Question, options: _Options = None) -> PanelAnswer:
        try:
            decision = await _decide(panel, question, options or None, context)
        except UsageError as error:
            raise ToolError(str(error)) from None
        if decision.reason == "no-quorum":
            raise ToolError(decision.explanation)
        return PanelAnswer(**summary(decision))

    async def choose(context: Context, question: _Question) -> PanelAnswer:
        return await ask(context, question, fixed)

    server = MCPServer("mapop", version=__version__, log_level=None)
    description = DESCRIPTION + (f" It chooses among: {', '.join(offered)}." if offered else "")
    server.add_tool(choose if offered else ask, name=name, description=description)
    return server
