"""Getting turns from one agent. A failure is a turn too."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from mapop_tools.agent import Agent
from mapop_tools.backends.base import Reply, Request
from mapop_tools.backends.endpoint import Endpoint, usage_of
from mapop_tools.budget import Allowance, BudgetSpentError
from mapop_tools.cache import ReplyCache
from mapop_tools.hashing import content_key
from mapop_tools.limits import MAX_TEXT_CHARS, check_size
from mapop_tools.loop import core_loop, run_on
from mapop_tools.reading.rules import read_by_rule
from mapop_tools.reading.turns import read_turns, spoken
from mapop_tools.records.question import Question
from mapop_tools.records.turn import Reading, Turn, Usage
from mapop_tools.redaction import describe_failure
from mapop_tools.toolbox import Toolbox

T = TypeVar("T")

MAX_TOOL_STEPS = 10
DEADLINE_PASSED = "TimeoutError: the decision's deadline passed"
BUDGET_SPENT = "Not asked: the budget is spent"


@dataclass
class _Meter:
    """What one turn has cost so far, kept outside the call so that a failure does not lose it."""

    usages: list[Usage] = field(default_factory=list)
    in_flight: bool = False

    def start(self) -> None:
        self.in_flight = True

    def total(self) -> Usage:
        if len(self.usages) == 1 and not self.in_flight:
            return self.usages[0]
        return Usage.total([*self.usages, Usage(calls=self.in_flight)])


class Speaker:
    """An agent, with the endpoint, tools and cache that its calls go through."""

    def __init__(self, agent: Agent, family: str, endpoint: Endpoint, cache: ReplyCache | None) -> None:
        self.agent = agent
        self.family = family
        self._endpoint = endpoint
        self._toolbox = Toolbox(agent.tools) if agent.tools else None
        # A tool's results can change and its effects matter, so such replies are never reused.
        self._cache = None if agent.tools else cache

    async def speak(self, question: Question, request: Request, blank: Turn, allowance: Allowance) -> Turn:
        """Fill in `blank` with a reply and its reading, or with why there is none."""
        meter = _Meter()
        reply = await self._guarded(lambda: self._reply(request, blank, allowance, meter), allowance)
        return await self._turn(question, blank, reply, meter.total())

    async def speak_by(
        self,
        draw: Callable[[Agent, Question, Sequence[Request]], Awaitable[Sequence[Reply]]],
        question: Question,
        wave: Sequence[tuple[Request, Turn]],
        allowance: Allowance,
    ) -> list[Turn]:
        """The turns of a wave that a sampling strategy draws itself."""

        async def drawn() -> Sequence[Reply]:
            return await draw(self.agent, question, [request for request, _ in wave])

        replies = await self._guarded(lambda: run_on(core_loop(), drawn()), allowance)
        if isinstance(replies, str):
            return [await self._turn(question, blank, replies, Usage(calls=1)) for _, blank in wave]
        return [
            await self._turn(question, blank, reply, usage_of(self.agent, request, reply))
            for (request, blank), reply in zip(wave, replies, strict=True)
        ]

    async def _guarded(self, work: Callable[[], Awaitable[T]], allowance: Allowance) -> T | str:
        """The work's result, or the cause of its failure."""
        if allowance.expired:
            return DEADLINE_PASSED
        try:
            async with asyncio.timeout(allowance.seconds_left()) as deadline:
                return await work()
        except BudgetSpentError:
            return BUDGET_SPENT
        except Exception as error:
            secrets = [*self.agent.backend.secrets, self.agent.api_key or ""]
            return DEADLINE_PASSED if deadline.expired() else describe_failure(error, secrets)

    async def _reply(self, request: Request, blank: Turn, allowance: Allowance, meter: _Meter) -> Reply:
        if self._cache is None:
            return await self._converse(request, allowance, meter)
        backend = self.agent.backend
        key = content_key(
            [blank.agent, blank.round, blank.stage, blank.sample],
            [backend.model, backend.settings, backend.endpoint if backend.named else ""],
            [request.temperature, request.top_p, request.max_tokens, request.seed, request.messages],
        )
        if reply := self._cache.get(key):
            if request.on_token:
                request.on_token(reply.text)
            return reply
        reply = await self._converse(request, allowance, meter)
        # A budget may have cut this reply shorter than a later caller would allow.
        if reply.text.strip() and not (allowance.counts_tokens and reply.finish_reason == "length"):
            self._cache.put(key, reply)
        return reply

    async def _converse(self, request: Request, allowance: Allowance, meter: _Meter) -> Reply:
        if self._toolbox:
            request = replace(request, tools=self._toolbox.schemas)
        for _ in range(MAX_TOOL_STEPS):
            reply, usage = await self._endpoint.call(self.agent, request, allowance, meter.start)
            meter.usages.append(usage)
            meter.in_flight = False
            check_size("The reply", len(reply.text) + len(reply.thinking), MAX_TEXT_CHARS)
            if not (self._toolbox and reply.tool_calls):
                return reply
            results = await asyncio.gather(
                *(self._toolbox.run(call, request.config) for call in reply.tool_calls)
            )
            request = replace(request, messages=[*request.messages, reply.message, *results])
        raise RuntimeError(f"still calling tools after {MAX_TOOL_STEPS} steps")

    async def _turn(self, question: Question, blank: Turn, reply: Reply | str, usage: Usage) -> Turn:
        if isinstance(reply, str):
            return blank.model_copy(update={"error": reply, "usage": usage})
        said = spoken(reply.text, reply.thinking)
        update: dict[str, object] = {**said, "finish_reason": reply.finish_reason, "usage": usage}
        cut_off = reply.finish_reason == "length"
        if not said["text"].strip():
            cause = "cut off at max_tokens" if cut_off else f"finish reason {reply.finish_reason}"
            update["error"] = f"Empty reply{' after its thinking' if said['thinking'] else ''}: {cause}"
            update["reading"] = Reading(truncated=cut_off)
        elif blank.kind == "answer":
            update["reading"] = read_by_rule(said["text"], question, cut_off=cut_off)
            if update["reading"] is None:
                return await _read_by_model(question, blank.model_copy(update=update))
        return blank.model_copy(update=update)


async def _read_by_model(question: Question, turn: Turn) -> Turn:
    try:
        return (await asyncio.to_thread(read_turns, question, [turn]))[0]
    except Exception as error:
        # The reply is paid for, so it stays in the transcript.
        return turn.model_copy(update={"error": f"The reply could not be read. {describe_failure(error)}"})
