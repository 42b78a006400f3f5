"""The nodes that choose what happens next: a wave, a stage, a round or the decision."""

import asyncio
from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.types import Command, Overwrite

from mapop_graphs.events import RoundEvent, WaveEvent
from mapop_graphs.scratch import Scratch, scratch_of
from mapop_graphs.setup import Setup
from mapop_graphs.state import VERSION, Job, PanelInput, PanelState, Position
from mapop_tools.backends.endpoint import worst_case
from mapop_tools.budget import Wave
from mapop_tools.errors import UsageError
from mapop_tools.pooling.evidence import Evidence
from mapop_tools.records.options import make_prior, make_question
from mapop_tools.records.turn import Turn, Usage
from mapop_tools.sampling.base import Progress, next_wave
from mapop_tools.speaker import BUDGET_SPENT, DEADLINE_PASSED


def make_job(setup: Setup, given: PanelInput) -> Job:
    """Check a question, its options and its prior."""
    question = make_question(
        given.get("question", ""),
        given.get("options"),
        subject=given.get("subject"),
        none_of_these=setup.none_of_these,
    )
    prior = make_prior(given.get("prior"), question.options)
    setup.rules.check_prior(prior)
    return Job(
        version=VERSION, panel=setup.fingerprint, question=question.model_dump(mode="json"), prior=prior
    )


def plain_input(job: Job) -> PanelInput:
    """The input for a job as plain data, which a checkpointer can store whatever form the user gave."""
    asked = job["question"]
    options = (
        dict(zip(asked["options"], asked["descriptions"], strict=True))
        if asked["descriptions"]
        else asked["options"]
    )
    return PanelInput(question=asked["text"], options=options, prior=job["prior"], subject=asked["subject"])


async def start(setup: Setup, state: PanelState, config: RunnableConfig) -> Command[str]:
    """Check the input, forget any earlier question on this thread, and send out the first wave."""
    job = make_job(setup, state)
    # A model that cannot load should fail before the others are paid.
    await setup.load_local_models()
    scratch = Scratch(setup, job, [])
    first = _wave(setup, scratch, [], 0, setup.cast.next_stage(0, -1, closing=False) or 0, 0)
    if not first["samples"]:
        raise UsageError("The sampling strategy asked for no samples in its first wave.")
    worst = await _worst_case(setup, scratch, first)
    for budget in setup.budgets:
        if excess := budget.exceeded_by(worst):
            raise UsageError(f"The budget is too small for one wave, which may need {excess}.")
    get_stream_writer()(RoundEvent(0))
    # The input is cleared so that the next question on this thread does not inherit its options.
    fresh = {"job": job, "turns": Overwrite([]), "scores": [], "decision": None}
    return _send(setup, scratch, first, worst, {**fresh, "options": None, "prior": None, "subject": None})


async def plan(setup: Setup, state: PanelState, config: RunnableConfig) -> Command[str]:
    """After a wave: draw more, move on, or stop."""
    scratch = scratch_of(setup, state)
    turns, at = scratch.transcript(state["turns"]), state["position"]
    if scratch.question.options is None:
        # Comparing formulas can take seconds. Done once in a thread, it is cached for the rest of the graph.
        await asyncio.to_thread(Evidence, scratch.question, turns)
    errors = {turn.error for turn in turns}
    if stopped := "deadline" if DEADLINE_PASSED in errors else "budget" if BUDGET_SPENT in errors else None:
        return _finish(scratch, stopped)
    position = _wave(setup, scratch, turns, at["round"], at["stage"], at["wave"] + 1)
    while not position["samples"]:
        if (following := _next_stage(setup, scratch, turns, position)) is None:
            return _finish(scratch, None)
        position = _wave(setup, scratch, turns, *following, 0)
    if scratch.allowance.expired:
        return _finish(scratch, "deadline")
    if position["round"] > at["round"]:
        get_stream_writer()(RoundEvent(position["round"]))
    return _send(setup, scratch, position, await _worst_case(setup, scratch, position), {})


def _wave(
    setup: Setup, scratch: Scratch, turns: Sequence[Turn], round_: int, stage: int, wave: int
) -> Position:
    drawn = [turn for turn in turns if turn.round == round_ and turn.stage == stage]
    evidence = Evidence(scratch.question, drawn, profile=setup.rules.profile)
    progress = Progress(evidence, setup.cast.stages[stage].agents, setup.samples, wave)
    samples = {
        agent: [setup.samples - progress.left[agent] + more for more in range(count)]
        for agent, count in next_wave(setup.protocol.strategies["sampling"], progress).items()
    }
    return Position(round=round_, stage=stage, wave=wave, samples=samples)


def _next_stage(
    setup: Setup, scratch: Scratch, turns: Sequence[Turn], at: Position
) -> tuple[int, int] | None:
    cast, round_ = setup.cast, at["round"]
    if cast.stages[at["stage"]].when != "last":
        if (stage := cast.next_stage(round_, at["stage"], closing=False)) is not None:
            return round_, stage
        if all(turn.error for turn in turns if turn.round == round_):
            return None
        stop, stage = setup.protocol.strategies["stop"], cast.next_stage(round_ + 1, -1, closing=False)
        if (
            stage is not None
            and round_ + 1 < setup.protocol.rounds
            and not (stop and stop(Evidence(scratch.question, turns, profile=setup.rules.profile)))
        ):
            return round_ + 1, stage
    stage = cast.next_stage(round_, at["stage"], closing=True)
    return None if stage is None else (round_, stage)


async def _worst_case(setup: Setup, scratch: Scratch, position: Position) -> Usage:
    """What a wave may cost, leaving out its history, which each call is checked for as it goes out."""
    if not scratch.allowance.ledgers:
        return Usage()
    calls = (
        worst_case(
            setup.speakers[name].agent,
            setup.request(name, scratch.question, "", 0, sample),
            scratch.allowance,
        )
        for name, samples in position["samples"].items()
        for sample in samples
    )
    return Usage.total(await asyncio.gather(*calls))


def _send(
    setup: Setup, scratch: Scratch, position: Position, worst: Usage, update: dict[str, Any]
) -> Command[str]:
    if not all(ledger.covers(worst) for ledger in scratch.allowance.ledgers):
        return _finish(scratch, "budget", update)
    scratch.allowance.wave = Wave(worst)
    counts = {agent: len(samples) for agent, samples in position["samples"].items()}
    get_stream_writer()(WaveEvent(position["round"], counts))
    if position["wave"] == 0:
        scratch.views.clear()
    opening = "job" in update
    goto = (
        "history" if position["wave"] == 0 and not opening else [setup.node_names[agent] for agent in counts]
    )
    return Command(update={**update, "position": position, "scratch": scratch}, goto=goto)


def _finish(scratch: Scratch, stopped: str | None, update: dict[str, Any] | None = None) -> Command[str]:
    return Command(update={**(update or {}), "stopped": stopped, "scratch": scratch}, goto="score")
