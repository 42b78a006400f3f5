"""Merging several paths' steps into one acyclic graph."""

import re
from collections import Counter
from collections.abc import Sequence

import networkx as nx
import numpy as np
from scipy import sparse

SAME_STEP = 0.4
"""The cosine between two steps' words from which they count as one step."""

_TERM = re.compile(r"\d+(?:[.,]\d+)*|[a-z]+|[^\W\d]")
_RESULT = re.compile(r"=[\s$\\]{0,4}(-?\d+(?:[.,]\d+)*)[^=]*$")
_DENIAL = re.compile(r"\b(?:not|no|never|cannot|incorrect|false|wrong|unlikely)\b|n['’]t\b")


def merge(paths: Sequence[Sequence[str]], question: str) -> list[list[int]]:
    """Each path as nodes. A node is numbered by its first step among all the paths' steps, in order."""
    steps = [step.lower() for path in paths for step in path]
    vectors = _vectors(steps, set(_TERM.findall(question.lower())))
    results = [match and match[1].replace(",", "") for match in map(_RESULT.search, steps)]
    denials = [bool(_DENIAL.search(step)) for step in steps]
    graph: nx.DiGraph[int] = nx.DiGraph()
    node_of: list[int] = []
    routes = []
    for path in paths:
        start = len(node_of)
        alike = (vectors[start : start + len(path)] @ vectors[:start].T).toarray()
        matches = [
            (int(place), node)
            for place, other in sorted(np.argwhere(alike >= SAME_STEP).tolist(), key=lambda at: -alike[*at])
            if denials[start + place] == denials[node := node_of[other]]
            and len({results[start + place], results[node], results[other]} - {None}) <= 1
        ]
        joined = _without_cycles(graph, list(dict.fromkeys(matches)))
        routes.append([joined.get(place, start + place) for place in range(len(path))])
        node_of += routes[-1]
        nx.add_path(graph, routes[-1])
    return routes


def _vectors(steps: list[str], asked: set[str]) -> sparse.csr_array:
    """Unit vectors of each step's terms. Rare terms weigh more, and so do numbers that were worked out."""
    terms = [sorted(set(_TERM.findall(step))) for step in steps]
    counts = Counter(term for step in terms for term in step)
    column = {term: index for index, term in enumerate(counts)}
    weight = {
        term: np.log1p(len(steps) / count) * (2 if term[0].isdigit() and term not in asked else 1)
        for term, count in counts.items()
    }
    values: list[float] = []
    for step in terms:
        raw = np.array([weight[term] for term in step])
        values.extend(raw / np.linalg.norm(raw))
    columns, ends = [column[term] for step in terms for term in step], np.cumsum([0, *map(len, terms)])
    return sparse.csr_array((values, columns, ends), shape=(len(steps), len(counts) + 1))


def _without_cycles(graph: "nx.DiGraph[int]", matches: list[tuple[int, int]]) -> dict[int, int]:
    """Match a new path's steps to nodes, best first, unless a match goes against the graph's order."""
    above: dict[int, int] = {}  # Each node and its ancestors, as bits.
    for node in nx.topological_sort(graph) if matches else ():
        above[node] = 1 << node
        for parent in graph.predecessors(node):
            above[node] |= above[parent]
    joined: dict[int, int] = {}
    for place, node in matches:
        if place not in joined and not any(
            above[other] >> node & 1 if earlier < place else above[node] >> other & 1
            for earlier, other in joined.items()
        ):
            joined[place] = node
    return joined
