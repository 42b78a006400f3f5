"""The node that works out what each agent is shown."""

import asyncio
import inspect
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from mapop_graphs.scratch import Scratch, scratch_of
from mapop_graphs.setup import Setup
from mapop_graphs.state import PanelState
from mapop_tools.hashing import content_key
from mapop_tools.history.base import Hearing, View
from mapop_tools.reading.turns import votes
from mapop_tools.records.turn import Turn


class _AsideFailedError(Exception):
    """A call that a history strategy made has failed."""


class Briefing:
    """Makes the views for one stage, and records the calls that they took."""

    def __init__(self, setup: Setup, state: PanelState, scratch: Scratch, config: RunnableConfig) -> None:
        self._setup, self._scratch, self._config = setup, scratch, config
        self._at = state["position"]
        self._transcript = scratch.transcript(state["turns"])
        self._asking: dict[str, asyncio.Task[Turn]] = {}

    @property
    def asides(self) -> list[dict[str, Any]]:
        """The calls made here, as stored turns."""
        return [
            call.result().model_dump(mode="json", exclude_defaults=True) for call in self._asking.values()
        ]

    async def view(self, listener: str) -> tuple[View, tuple[str, ...]] | str:
        """What a listener is shown and whom it hears, or the failure that stands in the way."""
        if listener not in self._scratch.views:
            try:
                self._scratch.views[listener] = await self._make_view(listener)
            except _AsideFailedError as error:
                self._scratch.views[listener] = str(error)
        return self._scratch.views[listener]

    async def _make_view(self, listener: str) -> tuple[View, tuple[str, ...]]:
        now = (self._at["round"], self._at["stage"])
        audible = self._setup.cast.hears(listener, now[0]) | {listener}
        turns = tuple(
            turn
            for turn in self._transcript
            if turn.agent in audible and (turn.round, turn.stage) < now and votes(turn)
        )
        if not turns:
            return "", ()
        agent, strategy = self._setup.speakers[listener].agent, self._setup.protocol.strategies["history"]
        hearing = Hearing(
            self._scratch.question, agent, now[0], turns, lambda prompt: self._ask(listener, prompt)
        )
        view = (
            await asyncio.to_thread(strategy, hearing)
            if getattr(strategy, "blocking", False)
            else strategy(hearing)
        )
        view = await view if inspect.isawaitable(view) else view
        return view, tuple(dict.fromkeys(turn.agent for turn in turns if view and turn.agent != listener))

    async def _ask(self, listener: str, prompt: str) -> str:
        speaker = self._setup.speakers[listener]
        key = content_key(speaker.family, prompt)
        turn = next((turn for turn in self._transcript if turn.key == key and turn.error is None), None)
        if turn is None:
            if key not in self._asking:
                request = self._setup.request(listener, self._scratch.question, "", 0, 0, self._config)
                request = replace(request, messages=[{"role": "user", "content": prompt}])
                blank = self._setup.blank_turn(listener, self._at, kind="aside", key=key)
                call = speaker.speak(self._scratch.question, request, blank, self._scratch.allowance)
                self._asking[key] = asyncio.create_task(call)
            turn = await self._asking[key]
        if turn.error is not None:
            raise _AsideFailedError(turn.error)
        return turn.text


async def history(setup: Setup, state: PanelState, config: RunnableConfig) -> Command[str]:
    """Prepare the views for the agents about to speak. Only the calls that it took are stored."""
    scratch, listeners = scratch_of(setup, state), state["position"]["samples"]
    briefing = Briefing(setup, state, scratch, config)
    await asyncio.gather(*map(briefing.view, listeners))
    goto = [setup.node_names[listener] for listener in listeners]
    return Command(update={"turns": briefing.asides, "scratch": scratch}, goto=goto)
