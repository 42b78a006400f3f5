"""A picture of a consensus graph."""

import textwrap
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import networkx as nx
from matplotlib import colormaps
from matplotlib.figure import Figure

from mapop_tools.errors import unknown

MAX_NODES = 60
FORMATS = (".png", ".svg", ".pdf")
_COLUMN, _ROW = 2.6, 1.15
"""Inches for each node."""
_WINNER, _PLAIN = "#c2410c", "#94a3b8"


def draw_graph(graph: "nx.DiGraph[Any]", routes: Sequence[Sequence[Any]], path: Path) -> None:
    """Draw from the top down, with the first route marked. A large graph shows only its leading routes."""
    if path.suffix.lower() not in FORMATS:
        raise unknown("picture format", path.suffix, FORMATS)
    if len(graph) > MAX_NODES:
        graph = graph.subgraph(node for route in routes[:4] for node in route)
    places = _layout(graph)
    width = 2 * max((abs(x) for x, _ in places.values()), default=0) + 1
    height = -min((y for _, y in places.values()), default=0) + 1
    figure = Figure(figsize=(_COLUMN * width, _ROW * height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-width / 2, width / 2), ylim=(0.5 - height, 0.5))
    axes.set_axis_off()
    winner = routes[0] if routes else []
    boxes = {}
    for node, about in graph.nodes(data=True):
        words = textwrap.fill(about["text"], 36, max_lines=4, placeholder=" …")
        colours = colormaps["Greens" if about["kind"] == "answer" else "Blues"]
        style = {"boxstyle": "round", "fc": colours(0.55 * about["weight"]), "lw": 1.5}
        boxes[node] = axes.text(
            *places[node],
            f"{about['weight']:.0%}\n"
            + "".join(filter(lambda mark: mark.isprintable() or mark == "\n", words)),
            ha="center",
            va="center",
            size=8,
            parse_math=False,
            bbox=style | {"ec": _WINNER if node in winner else _PLAIN},
        )
    for source, target, weight in graph.edges(data="weight"):
        arrow = {
            "arrowstyle": "-|>",
            "lw": 0.6 + 3 * weight,
            "color": _WINNER if (source, target) in pairwise(winner) else _PLAIN,
            "patchA": boxes[source].get_bbox_patch(),
            "patchB": boxes[target].get_bbox_patch(),
        }
        axes.annotate("", places[target], places[source], arrowprops=arrow, zorder=1)
    # Arrows stop at the boxes, whose sizes are known only after a first pass.
    figure.draw_without_rendering()
    figure.savefig(path, dpi=110)


def _layout(graph: "nx.DiGraph[Any]") -> dict[Any, tuple[float, float]]:
    """Rows by depth with the answers last, each in the order of its parents, so that few arrows cross."""
    steps = [node for node, kind in graph.nodes(data="kind") if kind == "step"]
    rows = [*nx.topological_generations(graph.subgraph(steps)), [node for node in graph if node not in steps]]
    places: dict[Any, tuple[float, float]] = {}

    def under_parents(node: Any) -> float:
        across = [places[parent][0] for parent in graph.predecessors(node)]
        return sum(across) / max(len(across), 1)

    for depth, row in enumerate(rows):
        for index, node in enumerate(sorted(row, key=under_parents)):
            places[node] = (index - (len(row) - 1) / 2, -depth)
    return places
