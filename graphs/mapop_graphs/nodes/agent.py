"""The node in which one agent gives its samples."""

import asyncio
import contextvars
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.func import task

from mapop_graphs.events import TokenEvent, TurnEvent
from mapop_graphs.nodes.history import Briefing
from mapop_graphs.scratch import scratch_of
from mapop_graphs.setup import Setup
from mapop_graphs.state import PanelState
from mapop_tools.backends.base import Request
from mapop_tools.records.turn import Turn

STREAM_TOKENS = "mapop_tokens"
"""Set to true under `configurable` to get token events, which cost far more CPU than whole replies."""
DURABLE_SAMPLES = "mapop_durable_samples"
"""Set by `Panel` when it has a checkpointer: each sample is then saved as soon as it finishes."""


def _token_writer(turn: Turn) -> Callable[[str], None]:
    write, context = get_stream_writer(), contextvars.copy_context()

    def on_token(text: str) -> None:
        # The writer looks up the running node in its context, which a model's thread lacks.
        if text:
            context.copy().run(write, TokenEvent(turn.agent, turn.round, turn.sample, text))

    return on_token


async def speak(name: str, setup: Setup, state: PanelState, config: RunnableConfig) -> dict[str, Any]:
    """Draw this agent's part of the wave."""
    scratch, at, speaker = scratch_of(setup, state), state["position"], setup.speakers[name]
    flags, write = config.get("configurable", {}), get_stream_writer()
    briefing = Briefing(setup, state, scratch, config)
    briefed = await briefing.view(name)

    def reported(turn: Turn) -> dict[str, Any]:
        write(TurnEvent(turn))
        return turn.model_dump(mode="json", exclude_defaults=True)

    if isinstance(briefed, str):
        failed = [setup.blank_turn(name, at, sample=sample, error=briefed) for sample in at["samples"][name]]
        return {"turns": [*briefing.asides, *map(reported, failed)]}

    def prepared(sample: int) -> tuple[Request, Turn]:
        blank = setup.blank_turn(name, at, sample=sample, heard=briefed[1])
        request = setup.request(name, scratch.question, briefed[0], at["round"], sample, config)
        return replace(request, on_token=_token_writer(blank)) if flags.get(STREAM_TOKENS) else request, blank

    async def one_sample(sample: int) -> dict[str, Any]:
        return reported(await speaker.speak(scratch.question, *prepared(sample), scratch.allowance))

    samples, draw = at["samples"][name], getattr(setup.protocol.strategies["sampling"], "draw", None)
    if draw:
        drawn = await speaker.speak_by(
            draw, scratch.question, list(map(prepared, samples)), scratch.allowance
        )
        turns = list(map(reported, drawn))
    elif len(samples) == 1:
        turns = [await one_sample(samples[0])]
    else:
        call: Any = task(one_sample) if flags.get(DURABLE_SAMPLES) else one_sample
        turns = await asyncio.gather(*map(call, samples))
    return {"turns": [*briefing.asides, *turns]}
