"""Nodes and paths for a user's own graph."""

from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.types import interrupt

from mapop._adapters.summary import summary
from mapop_graphs.runnable import AsyncNode
from mapop_tools.errors import UsageError, unknown
from mapop_tools.records.decision import Decision
from mapop_tools.records.options import make_question, option_text


def _field(state: Any, key: str) -> Any:
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def _input(state: Any, key: str | None, options: Any) -> dict[str, Any]:
    keys = [key] if key else ["question", "messages"]
    question = next((value for name in keys if (value := _field(state, name))), None)
    if question is None:
        raise UsageError(
            f"The state has nothing under {' or '.join(map(repr, keys))}. Name the key with key=."
        )
    return {"question": question, "options": _field(state, "options") if options is None else options}


def decision_node(
    panel: Runnable[Any, Decision], options: Any, key: str | None, output: str
) -> Runnable[Any, Any]:
    """A node that writes only `output`, so that it cannot collide with or repeat the rest of the state."""
    make_question("?", options)

    async def decide(state: Any, config: RunnableConfig) -> dict[str, Any]:
        decision = await panel.ainvoke(_input(state, key, options), config)
        return {output: decision.model_dump(mode="json")}

    return AsyncNode(decide, output)


def router(panel: Runnable[Any, Decision], options: Any, unsure: str, key: str | None) -> Runnable[Any, str]:
    """A path that asks the panel."""
    make_question("?", options)

    async def route(state: Any, config: RunnableConfig) -> str:
        decision = await panel.ainvoke(_input(state, key, options), config)
        return unsure if decision.abstained else option_text(decision.answer)

    return AsyncNode(route, "panel_router")


def hand_off(state: Any, *, key: str = "decision", output: str = "answer") -> dict[str, Any]:
    """A node that passes on the panel's answer, or interrupts the graph to ask a person if it abstained.

    It is a node of its own because an interrupted node runs again on resume, and the panel must not.
    """
    decision = Decision.model_validate(_field(state, key))
    if not decision.abstained:
        return {output: decision.answer}
    request = {
        "question": decision.question,
        "options": decision.options,
        "leader": next(iter(decision.ranking), None) if decision.confidence else None,
        "runner_up": decision.runner_up if decision.confidence else None,
        **summary(decision),
    }
    choice = option_text(interrupt(request))
    while decision.options and choice not in decision.options:
        choice = option_text(
            interrupt({**request, "error": str(unknown("option", choice, decision.options))})
        )
    return {output: choice}
