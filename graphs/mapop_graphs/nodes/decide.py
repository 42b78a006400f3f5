"""The nodes that score the replies and pool them."""

import asyncio
from typing import Any, Literal, cast

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer

from mapop_graphs.events import DecisionEvent
from mapop_graphs.scratch import scratch_of
from mapop_graphs.setup import Setup
from mapop_graphs.state import PanelState
from mapop_tools.reading.turns import score_turns, with_readings
from mapop_tools.records.decision import Decision
from mapop_tools.records.turn import Reading
from mapop_tools.scoring.scorers import stated


async def score(setup: Setup, state: PanelState, config: RunnableConfig) -> dict[str, Any]:
    """Give the replies to the scorer, in a thread if it runs a model."""
    scratch, scorer = scratch_of(setup, state), setup.protocol.strategies["scorer"]
    if scorer is stated:
        return {"scratch": scratch}
    readings = await asyncio.to_thread(
        score_turns, scorer, scratch.question, scratch.transcript(state["turns"])
    )
    return {
        "scores": [[at, reading.model_dump(mode="json")] for at, reading in readings.items()],
        "scratch": scratch,
    }


def decision_of(setup: Setup, state: PanelState) -> Decision:
    """The decision that a scored state supports."""
    scratch = scratch_of(setup, state)
    readings = {at: Reading.model_validate(reading) for at, reading in state["scores"]}
    transcript = with_readings(scratch.transcript(state["turns"]), readings)
    stopped = cast(Literal["budget", "deadline"] | None, state["stopped"])
    return setup.rules.decide(scratch.question, transcript, state["job"]["prior"], stopped)


async def aggregate(setup: Setup, state: PanelState, config: RunnableConfig) -> dict[str, Any]:
    """Pool the transcript into the decision."""
    decision = decision_of(setup, state)
    get_stream_writer()(DecisionEvent(decision))
    return {"decision": decision.model_dump(mode="json")}
