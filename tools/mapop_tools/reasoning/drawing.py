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
_FONT = 8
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
    reach = {}  # From a box's centre to its top or bottom, in rows.
    for node, about in graph.nodes(data=True):
        words = "".join(mark if mark.isprintable() else " " for mark in about["text"])
        lines = [f"{about['weight']:.0%}", *textwrap.wrap(words, 36, max_lines=4, placeholder=" …")]
        reach[node] = (0.6 * len(lines) + 0.3) * _FONT / 72 / _ROW
        colour = colormaps["Greens" if about["kind"] == "answer" else "Blues"](0.55 * about["weight"])
        box = {"boxstyle": "round", "fc": colour, "ec": _WINNER if node in winner else _PLAIN, "lw": 1.5}
        axes.text(
            *places[node], "\n".join(lines), ha="center", va="center", size=_FONT, parse_math=False, bbox=box
        )
    for source, target, weight in graph.edges(data="weight"):
        (x, y), (to_x, to_y) = places[source], places[target]
        arrow = {
            "arrowstyle": "-|>",
            "lw": 0.6 + 3 * weight,
            "color": _WINNER if (source, target) in pairwise(winner) else _PLAIN,
            # An arrow that skips rows is bent, so that it does not seem to join the boxes between.
            "connectionstyle": f"arc3,rad={0.3 if y - to_y > 1 else 0}",
        }
        axes.annotate("", (to_x, to_y + reach[target]), (x, y - reach[source]), arrowprops=arrow, zorder=1)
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
