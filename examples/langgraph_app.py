"""The graph that langgraph.json serves. MAPOP_PANEL names a panel file; by default it is the local panel."""

import os

from mapop import Panel
from mapop.graphs import mermaid

panel = Panel.load(os.environ["MAPOP_PANEL"]) if "MAPOP_PANEL" in os.environ else Panel()
graph = panel.graph

if __name__ == "__main__":
    print(mermaid(panel))
