import json
import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from planets import OPTIONS, QUESTION, says, voters

from mapop import Panel, Protocol, UsageError
from mapop.graphs import PanelState, hand_off, nodes

ASKED = {"question": QUESTION, "options": OPTIONS}


class Host(MessagesState):
    question: str
    options: list
    decision: dict
    answer: str


def host(*steps, **compile_with):
    return StateGraph(Host).add_sequence(steps).add_edge(START, steps[0][0]).compile(**compile_with)


@pytest.mark.parametrize("way", ["subgraph", "sync subgraph", "node"])
async def test_fifty_agents_and_ten_rounds_finish_under_a_hosts_limit(way):
    panel = Panel([lambda prompt: says("B")] * 50, protocol=Protocol(rounds=10, topology="ring"))
    graph = host(("panel", panel.as_node() if way == "node" else panel.graph))
    limit = {"recursion_limit": 25}
    result = graph.invoke(ASKED, limit) if way == "sync subgraph" else await graph.ainvoke(ASKED, limit)
    assert len(result["decision"]["transcript"]) == 500


async def test_agents_in_turn_finish_through_a_pipe_and_a_batch():
    agents = voters("BBBBBB")
    panel = Panel(agents, protocol=Protocol(rounds=5, stages=[[name] for name in agents]))
    [result] = await (RunnableLambda(dict) | panel.graph).abatch([ASKED])
    assert result["decision"]["usage"]["waves"] == 30


def test_two_teams_in_one_step_keep_both_results():
    class Teams(TypedDict):
        question: str
        options: list
        red: dict
        blue: dict

    graph = StateGraph(Teams)
    for team, letters in (("red", "AA"), ("blue", "BB")):
        graph.add_node(team, Panel(voters(letters), protocol="sparse").as_node(output=team)).add_edge(
            START, team
        )
    result = graph.compile().invoke(ASKED)
    assert (result["red"]["answer"], result["blue"]["answer"]) == ("Mars", "Jupiter")


def test_a_subgraph_neither_repeats_the_hosts_state_nor_leaks_into_its_messages():
    class Appending(Host):
        turns: Annotated[list, operator.add]

    def reply(state):
        return {"messages": [AIMessage(state["decision"]["answer"])]}

    steps = [("panel", Panel(voters("BB"), protocol="sparse").graph), ("reply", reply)]
    graph = StateGraph(Appending).add_sequence(steps).add_edge(START, "panel").compile(InMemorySaver())
    config = {"configurable": {"thread_id": "t"}}
    given = {**ASKED, "messages": [HumanMessage("hi")], "turns": ["mine"]}
    streamed = [
        message.text
        for _, (message, _) in graph.stream(given, config, stream_mode="messages", subgraphs=True)
    ]
    state = graph.get_state(config).values
    assert (streamed, len(state["messages"]), state["turns"], state["options"]) == (
        ["Jupiter"],
        2,
        ["mine"],
        OPTIONS,
    )


def test_deciding_inside_a_node_stays_out_of_the_hosts_checkpoints():
    panel = Panel(voters("BB"))
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = host(
            ("ask", lambda state: {"answer": panel.decide(state["question"], OPTIONS).answer}),
            checkpointer=saver,
        )
        assert graph.invoke(ASKED, {"configurable": {"thread_id": "t"}})["answer"] == "Jupiter"
        assert {saved.config["configurable"]["checkpoint_ns"] for saved in saver.list(None)} == {""}


def test_the_nodes_can_be_wired_with_one_of_your_own():
    agents, audited = voters("BA"), []
    graph = StateGraph(PanelState)
    for name, node in nodes(Panel(agents, samples=1)).items():
        graph.add_node(name, node)
    graph.add_node("audit", lambda state: audited.append(len(state["turns"])))
    for edge in [
        (START, "start"),
        ("a0", "audit"),
        ("a1", "audit"),
        ("audit", "plan"),
        ("score", "aggregate"),
    ]:
        graph.add_edge(*edge)
    assert graph.compile().invoke(ASKED)["decision"]["reason"] == "tie"
    assert audited == [2]


@pytest.mark.parametrize(("letters", "reached"), [("BBA", "shipping"), ("AB", "unsure")])
def test_a_router_picks_the_edge(letters, reached):
    graph = StateGraph(Host)
    for name in ("billing", "shipping", "unsure"):
        graph.add_node(name, lambda state, name=name: {"answer": name})
    graph.add_conditional_edges(START, Panel(voters(letters)).as_router(["billing", "shipping"]))
    assert graph.compile().invoke({"messages": [("user", "Where is my parcel?")]})["answer"] == reached


def test_a_person_is_asked_when_the_panel_is_unsure():
    agents = voters("BBA")
    panel = Panel(agents, samples=1, min_confidence=0.95)
    graph = host(("panel", panel.as_node()), ("person", hand_off), checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "t"}}
    [asked] = graph.invoke(ASKED, config)["__interrupt__"]
    assert (asked.value["leader"], asked.value["runner_up"]) == ("Jupiter", "Mars")
    [again] = graph.invoke(Command(resume="Satrun"), config)["__interrupt__"]
    assert "Did you mean 'Saturn'" in again.value["error"]
    assert graph.invoke(Command(resume="Saturn"), config)["answer"] == "Saturn"
    assert len(agents["a0"].prompts) == 1
    assert host(("panel", Panel(agents).as_node()), ("person", hand_off)).invoke(ASKED)["answer"] == "Jupiter"


def test_a_panel_is_a_runnable():
    agents = voters("BB")
    panel = Panel(agents, samples=1)
    with pytest.raises(UsageError, match="Input 1: The question is empty"):
        panel.batch([ASKED, {"question": ""}])
    assert not agents["a0"].prompts
    good, bad = panel.batch([ASKED, {"qestion": "?"}], return_exceptions=True)
    assert good.answer == (panel | (lambda decision: decision.answer)).invoke(ASKED) == "Jupiter"
    assert "Did you mean 'question'" in str(bad)
    assert panel.batch([]) == []


async def test_a_panel_is_a_tool():
    panel = Panel(voters("BB"), samples=1)
    result = json.loads(panel.as_tool().invoke(ASKED))
    assert (result["answer"], result["confidence"]) == ("Jupiter", panel.invoke(ASKED).confidence)
    assert json.loads(await panel.as_tool(["no", "yes"]).ainvoke({"question": "Is it?"}))["answer"] == "yes"
    assert "at least two" in panel.as_tool().invoke({"question": "?", "options": ["one"]})


def test_a_panel_is_a_chat_model():
    model = Panel(voters("BB"), samples=1).as_chat_model(OPTIONS)
    message = (ChatPromptTemplate([("user", "{text}")]) | model).invoke({"text": QUESTION})
    assert message.text == "".join(chunk.text for chunk in model.stream(QUESTION)) == "Jupiter"
    assert message.response_metadata["confidence"] > 0.5
    assert message.usage_metadata["total_tokens"] > 0
