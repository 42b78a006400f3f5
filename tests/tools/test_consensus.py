"""Replies merged into a graph of steps, and weighed by it."""

import json
from xml.etree import ElementTree

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mapop import Panel, Protocol, UsageError, pool
from mapop.reasoning import ConsensusGraph
from mapop.testing import FakeModel

QUESTION = "A baker has 6 trays of 12 rolls and sells 45. How many are left?"
BAKED, LEFT = "She baked 6 * 12 = 72 rolls in all.", "After selling, 72 - 45 = 27 rolls remain."
REPLIES = {
    "a": f"{BAKED} {LEFT} The answer is 27.",
    "b": f"1. In all she baked 6 * 12 = 72 rolls.\n2. {LEFT}\nThe answer is 27.",
    "c": "Trays hardly matter here. Take a guess at it. The answer is 33.",
    "d": "Bakers keep some for themselves. Most would go stale. The answer is 33.",
}


def test_shared_steps_merge_and_break_a_tied_vote():
    graph = ConsensusGraph.of(QUESTION, REPLIES)
    assert graph.answer == "27"
    assert [weight for _, weight in graph.justification()] == [0.5, 0.5]
    assert [weight for _, weight in graph.justification("33")] == [0.25, 0.25]
    assert pool(QUESTION, REPLIES, method="self-consistency").reason == "tie"
    weighed = pool(QUESTION, REPLIES, method="self-consistency", scorer="consensus")
    assert weighed.probabilities == pytest.approx(graph.scores)


def test_a_panel_weighs_by_it():
    agents = {name: FakeModel({"baker": reply}) for name, reply in REPLIES.items()}
    decision = Panel(agents, protocol=Protocol("self-consistency", scorer="consensus")).decide(QUESTION)
    assert decision.answer == "27"


@pytest.mark.parametrize(
    "rival", ["She baked 6 * 12 = 62 rolls in all.", "She never baked 6 * 12 = 72 rolls in all."]
)
def test_another_result_or_a_denial_is_another_step(rival):
    graph = ConsensusGraph.of(QUESTION, {"a": [f"{step} The answer is 27." for step in (BAKED, rival)]})
    assert len(graph.graph) == 3


def test_steps_are_found_in_json_replies():
    reply = json.dumps({"reasoning": f"{BAKED}\n{LEFT}", "answer": "27"}, indent=2)
    assert [step for step, _ in ConsensusGraph.of(QUESTION, {"a": reply}).justification()] == [BAKED, LEFT]


STEPS = [BAKED, LEFT, "Trays hardly matter here.", "Most would go stale.", "Count the rolls on each tray."]
replies = st.builds(
    lambda steps, answer: " ".join([*steps, f"The answer is {answer}."]),
    st.lists(st.sampled_from(STEPS), max_size=6),
    st.integers(1, 3),
)


@given(st.lists(replies, min_size=1, max_size=7), st.randoms(use_true_random=False))
def test_the_graph_is_acyclic_and_order_never_decides(texts, random):
    graph = ConsensusGraph.of(QUESTION, {"a": texts})
    assert nx.is_directed_acyclic_graph(graph.graph)
    assert all(0 < weight <= 1 for _, weight in graph.graph.nodes(data="weight"))
    shuffled = ConsensusGraph.of(QUESTION, {"a": random.sample(texts, len(texts))})
    assert shuffled.scores == pytest.approx(graph.scores)


def test_replies_without_an_answer_give_none(tmp_path):
    graph = ConsensusGraph.of(QUESTION, {"a": ["I cannot tell."]})
    assert (graph.answer, graph.scores, graph.justification()) == (None, {}, [])
    graph.draw(tmp_path / "empty.png")


def test_the_scorer_takes_more_replies_than_one_graph_holds():
    many = {name: [reply] * 40 for name, reply in REPLIES.items()}
    assert pool(QUESTION, many, method="self-consistency", scorer="consensus").answer == "27"
    with pytest.raises(UsageError, match="limit is 128"):
        ConsensusGraph.of(QUESTION, many)


def test_a_drawing_keeps_text_as_text(tmp_path):
    odd = "It costs $\\bad{$ or <script>x</script> -- \x1b so. The answer is 5."
    graph = ConsensusGraph.of(QUESTION, REPLIES | {"e": odd})
    graph.draw(tmp_path / "graph.svg")
    assert not [node for node in ElementTree.parse(tmp_path / "graph.svg").iter() if "script" in node.tag]
    assert "After selling" in (tmp_path / "graph.svg").read_text()
    with pytest.raises(UsageError, match="picture format"):
        graph.draw(tmp_path / "graph.doc")
