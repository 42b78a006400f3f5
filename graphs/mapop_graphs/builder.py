"""The one builder that makes every protocol's graph."""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from mapop_graphs.nodes import agent, decide, history, plan
from mapop_graphs.runnable import AsyncNode
from mapop_graphs.setup import Setup
from mapop_graphs.state import PanelInput, PanelOutput, PanelState
from mapop_tools.limits import MAX_AGENTS

_STEPS = 10_000_000
"""The protocol bounds the steps: every wave draws a sample, and samples and rounds have limits."""


def _roomy(config: RunnableConfig | None) -> RunnableConfig:
    # Under `invoke`, nodes share a small thread pool unless it is widened.
    return {"max_concurrency": MAX_AGENTS, **(config or {}), "recursion_limit": _STEPS}


class PanelGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """Sets its recursion limit on each run, since a host's or a pipe's would override a bound one."""

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        return super().stream(input, _roomy(config), **kwargs)

    def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:
        return super().astream(input, {**(config or {}), "recursion_limit": _STEPS}, **kwargs)


def build_graph(setup: Setup) -> StateGraph[Any, Any, Any, Any]:
    """The uncompiled graph: a node for each agent, between `history` and `plan`."""
    graph = StateGraph(PanelState, input_schema=PanelInput, output_schema=PanelOutput)
    agents = tuple(setup.node_names.values())

    def add(name: str, work: Any, *destinations: str) -> None:
        graph.add_node(name, AsyncNode(partial(work, setup), name), destinations=destinations or None)

    add("start", plan.start, *agents)
    add("history", history.history, *agents)
    for name, node in setup.node_names.items():
        add(node, partial(agent.speak, name))
        graph.add_edge(node, "plan")
    add("plan", plan.plan, "history", "score")
    add("score", decide.score)
    add("aggregate", decide.aggregate)
    return graph.add_edge(START, "start").add_edge("score", "aggregate").add_edge("aggregate", END)


def compile_graph(setup: Setup, checkpointer: Any) -> PanelGraph:
    """The graph, ready to run alone or as a subgraph."""
    compiled: Any = build_graph(setup).compile(checkpointer=checkpointer, name="mapop")
    compiled.__class__ = PanelGraph
    return compiled
