"""A panel taken apart: its uncompiled graph, its nodes and its picture."""

from typing import Any

from langchain_core.runnables import Runnable
from langgraph.graph import StateGraph

from mapop._panel import Panel
from mapop_graphs.builder import build_graph
from mapop_graphs.picture import topology_picture


def builder(panel: Panel) -> StateGraph[Any, Any, Any, Any]:
    """A fresh, uncompiled copy of the panel's graph, to add nodes to or to compile with interrupts."""
    return build_graph(panel._setup)


def nodes(panel: Panel) -> dict[str, Runnable[Any, Any]]:
    """The panel's nodes by name, for a graph whose state extends `PanelState`."""
    return {name: spec.runnable for name, spec in builder(panel).nodes.items()}  # type: ignore[misc]


def mermaid(panel: Panel, *, topology: bool = False) -> str:
    """A Mermaid picture of the state machine or, with `topology=True`, of who hears whom."""
    return topology_picture(panel._setup) if topology else panel.graph.get_graph().draw_mermaid()
