"""A panel's graph and its parts, for use in your own LangGraph."""

from mapop._adapters.nodes import hand_off
from mapop._graph_parts import builder, mermaid, nodes
from mapop_graphs.state import PanelInput, PanelOutput, PanelState

__all__ = ["PanelInput", "PanelOutput", "PanelState", "builder", "hand_off", "mermaid", "nodes"]
