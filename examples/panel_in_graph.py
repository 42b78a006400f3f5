"""A panel inside your own LangGraph. When it is unsure, the graph waits for a person."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from mapop import Panel
from mapop.graphs import hand_off
from mapop.testing import FakeModel

ACTIONS = {"refund": "The order never came, or came broken", "decline": "The policy does not cover it"}
REPLIES = {"refund": "Your money is on its way.", "decline": "Sorry, we cannot refund this order."}
REFUND, DECLINE = "The answer is (A) refund.", "The answer is (B) decline."


class State(MessagesState):
    decision: dict[str, Any]
    answer: str


def reply(state: State) -> dict[str, Any]:
    return {"messages": [("assistant", REPLIES[state["answer"]])]}


# Fakes stand in for models such as "openai:gpt-4.1-mini". They agree only about the broken vase.
models = [FakeModel({"in pieces": REFUND, "": otherwise}) for otherwise in (REFUND, DECLINE, DECLINE)]
panel = Panel(models, min_confidence=0.8)

builder = StateGraph(State)
builder.add_sequence([("panel", panel.as_node(ACTIONS)), ("hand_off", hand_off), ("reply", reply)])
graph = builder.add_edge(START, "panel").compile(checkpointer=InMemorySaver())

for thread, said in enumerate(("The vase arrived in pieces.", "The colour is not quite as pictured.")):
    print(f"Customer: {said}")
    config = RunnableConfig(configurable={"thread_id": str(thread)})
    result = graph.invoke({"messages": [("user", said)]}, config)
    for waiting in result.get("__interrupt__", ()):
        print(f"  A person chooses between {waiting.value['leader']} and {waiting.value['runner_up']}.")
        result = graph.invoke(Command(resume="refund"), config)
    print(f"Shop: {result['messages'][-1].text}")
