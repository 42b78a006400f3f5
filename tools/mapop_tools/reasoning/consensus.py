"""Consensus: many replies as one weighted graph of reasoning steps."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mapop_tools.hashing import content_key
from mapop_tools.limits import check_size
from mapop_tools.pooling.evidence import Evidence, leaders
from mapop_tools.reading.turns import read_turns, votes
from mapop_tools.reasoning.steps import split_steps
from mapop_tools.reasoning.weights import weighed
from mapop_tools.records.options import make_question
from mapop_tools.records.question import Question
from mapop_tools.records.transcript import make_transcript
from mapop_tools.records.turn import Reading, Turn, final_turns

if TYPE_CHECKING:
    pass

MAX_PATHS = 128
"""The most paths in one graph, since each is compared with all the others."""
_OWN_WORD = 0.3
"""What a path that shares no step still counts for, beside 1 more for the one that shares most."""


class ConsensusGraph:
    """The steps that replies took, merged. A step weighs the share of the replies that took it."""

    def __init__(self, question: Question, turns: Sequence[Turn]) -> None:
        import networkx as nx

        from mapop_tools.reasoning.merging import merge

        check_size("A consensus graph", len(turns), MAX_PATHS, "replies")
        evidence = Evidence(question, turns)
        # Merging is greedy, so the replies are put in an order that depends on their text alone.
        order = sorted(range(len(turns)), key=lambda place: turns[place].text)
        paths = [split_steps(turns[place].text) for place in order]
        texts, routes = [step for path in paths for step in path], merge(paths, question.text)
        takers = Counter(node for route in routes for node in route)
        self.graph: nx.DiGraph[Any] = nx.DiGraph()
        """Steps are numbers and answers are text. Nodes have `text`, `kind` and `weight`; edges `weight`."""
        for node, count in takers.items():
            self.graph.add_node(node, text=texts[node], kind="step", weight=count / len(turns))
        self.support = _support(routes, takers)[np.argsort(order)]
        """For each reply, how far the others attest its reasoning."""
        self._routes: dict[str, list[tuple[float, list[int]]]] = defaultdict(list)
        for place, route in zip(order, routes, strict=True):
            answer = str(evidence.answer_of(turns[place]))
            self._routes[answer].append((self.support[place], route))
            share = len(self._routes[answer]) / len(turns)
            self.graph.add_node(answer, text=answer, kind="answer", weight=share)
            for edge in pairwise([*route, answer]):
                before = self.graph.get_edge_data(*edge, {"weight": 0})["weight"]
                self.graph.add_edge(*edge, weight=before + 1 / len(turns))

    @classmethod
    def of(cls, question: Any, responses: Any, options: Any = None) -> Self:
        """From a transcript or `{agent: [text, ...]}`: each agent's last replies that give an answer."""
        asked = make_question(question, options)
        final = final_turns(filter(votes, read_turns(asked, make_transcript(asked, responses))))
        return cls(asked, [turn for turns in final.values() for turn in turns if turn.answer is not None])

    @property
    def scores(self) -> dict[str, float]:
        """Each answer's share of the replies' support, best first."""
        sums = {answer: sum(support for support, _ in routes) for answer, routes in self._routes.items()}
        ranked = sorted(sums, key=lambda answer: (-sums[answer], answer))
        return {answer: float(sums[answer] / self.support.sum()) for answer in ranked}

    @property
    def answer(self) -> str | None:
        """The best supported answer, or None if there is none or a tie."""
        scores = self.scores
        return next(iter(scores)) if scores and len(leaders(np.array(list(scores.values())))) == 1 else None

    def route(self, answer: str) -> list[int]:
        """The nodes on the best supported path to an answer."""
        return max(self._routes.get(answer, []), key=lambda pair: pair[0], default=(0, []))[1]

    def justification(self, answer: str | None = None) -> list[tuple[str, float]]:
        """The best supported path to an answer, by default the winner, as steps with their weights."""
        answer = self.answer if answer is None else answer
        nodes = [] if answer is None else self.route(answer)
        return [(self.graph.nodes[node]["text"], self.graph.nodes[node]["weight"]) for node in nodes]

    def draw(self, path: str | Path) -> None:
        """Save a picture, as PNG, SVG or PDF by the file's ending."""
        from mapop_tools.reasoning.drawing import draw_graph

        draw_graph(self.graph, [[*self.route(answer), answer] for answer in self.scores], Path(path))


def _support(routes: list[list[int]], takers: Counter[int]) -> np.ndarray:
    """The geometric mean of how well a path's steps are attested and how much shared reasoning it has.

    The first alone would favour a path that says one obvious thing, and the second one that says everything.
    """
    attested = np.array([np.mean([takers[node] for node in route]) if route else 1 for route in routes])
    shared = np.array([sum(takers[node] - 1 for node in route) for route in routes])
    return np.sqrt(attested / len(routes) * (_OWN_WORD + shared / shared.max(initial=1)))


def consensus(question: Question, turns: Sequence[Turn]) -> list[Reading]:
    """A scorer that weighs each reply by how many others in its round attest its steps."""

    def weights(rivals: list[Turn]) -> np.ndarray:
        # Past the limit, replies are dealt by their hash into several graphs of about one size.
        order = sorted(range(len(rivals)), key=lambda place: content_key(rivals[place].text))
        graphs, support = -(-len(rivals) // MAX_PATHS), np.zeros(len(rivals))
        for places in (order[first::graphs] for first in range(graphs)):
            support[places] = ConsensusGraph(question, [rivals[place] for place in places]).support
        return support

    return weighed(turns, lambda turn: turn.round, weights)
