"""One timeout, retry rule and concurrency limit for each endpoint."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import replace

from mapop_tools.agent import Agent
from mapop_tools.backends.base import Reply, Request
from mapop_tools.budget import BUDGETED_MAX_TOKENS, Allowance
from mapop_tools.loop import core_loop, run_on
from mapop_tools.prompts import text_of
from mapop_tools.records.turn import Usage
from mapop_tools.tokens import estimate_tokens, prompt_tokens_at_most

_FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 60.0


def priced(agent: Agent, input_tokens: int, output_tokens: int, *, estimated: bool = False) -> Usage:
    """One call's usage at an agent's price."""
    per_input, per_output = agent.price or (0.0, 0.0)
    cost = (input_tokens * per_input + output_tokens * per_output) / 1e6
    return Usage(
        calls=1, input_tokens=input_tokens, output_tokens=output_tokens, cost=cost, estimated=estimated
    )


def usage_of(agent: Agent, request: Request, reply: Reply) -> Usage:
    """What a call cost: the provider's counts, or estimates where it gave none."""
    read, written = reply.input_tokens, reply.output_tokens
    return priced(
        agent,
        estimate_tokens(text_of(list(request.messages))) if read is None else read,
        estimate_tokens(reply.thinking + reply.text) if written is None else written,
        estimated=read is None or written is None,
    )


def capped(request: Request, allowance: Allowance) -> Request:
    """The request with a limit on its reply, if a budget needs one."""
    if request.max_tokens is None and allowance.counts_tokens:
        return replace(request, max_tokens=BUDGETED_MAX_TOKENS)
    return request


async def worst_case(agent: Agent, request: Request, allowance: Allowance) -> Usage:
    """The most that a call can take from these budgets."""
    if not allowance.counts_tokens:
        return Usage(calls=1)
    messages = [*request.messages, *({"content": str(tool)} for tool in request.tools)]
    read = await asyncio.to_thread(prompt_tokens_at_most, messages, agent.backend.model)
    return priced(agent, read, capped(request, allowance).max_tokens or 0)


def _wait_before_retry(error: Exception, attempt: int) -> float | None:
    """Seconds to wait, or None if another attempt would fail the same way."""
    status = getattr(error, "status_code", None)
    if isinstance(status, int):
        passing = status in (408, 429) or status >= 500
    else:
        # Each provider's SDK has its own classes for these, with no common base.
        passing = any(
            "Connect" in kind.__name__ or "Timeout" in kind.__name__ for kind in type(error).__mro__
        )
    if not passing:
        return None
    headers = getattr(getattr(error, "response", None), "headers", {})
    try:
        asked = float(getattr(error, "retry_after", None) or headers.get("retry-after"))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        asked = _FIRST_WAIT_SECONDS * 2**attempt * random.uniform(0.5, 1.5)
    return min(_LONGEST_WAIT_SECONDS, max(0.0, asked))


class Endpoint:
    """The gate that all of a panel's calls to one address go through."""

    def __init__(self, concurrency: int) -> None:
        self._slots = asyncio.Semaphore(concurrency)

    async def call(
        self, agent: Agent, request: Request, allowance: Allowance, on_start: Callable[[], None]
    ) -> tuple[Reply, Usage]:
        """One sample and its cost. `on_start` is called just before each attempt goes out."""
        caller, request = asyncio.get_running_loop(), capped(request, allowance)

        async def paid_attempt(worst: Usage) -> tuple[Reply, Usage]:
            async with self._slots:
                await allowance.hold(worst)
                # A call that is cut off may still be billed in full.
                spent = worst
                try:
                    on_start()
                    reply = await _attempt(agent, request, caller)
                    spent = usage_of(agent, request, reply)
                    return reply, spent
                except Exception as error:
                    spent = worst if isinstance(error, TimeoutError) else Usage(calls=1)
                    raise
                finally:
                    allowance.settle(worst, spent)

        async def retrying() -> tuple[Reply, Usage]:
            worst = await worst_case(agent, request, allowance)
            retries = agent.retries if agent.backend.remote and not agent.backend.retries_itself else 0
            async with allowance.in_wave():
                for attempt in range(retries):
                    try:
                        return await paid_attempt(worst)
                    except Exception as error:
                        wait = _wait_before_retry(error, attempt)
                        if wait is None or not all(ledger.covers(worst) for ledger in allowance.ledgers):
                            raise
                    await asyncio.sleep(wait)
                return await paid_attempt(worst)

        return await run_on(core_loop(), retrying())


async def _attempt(agent: Agent, request: Request, caller: asyncio.AbstractEventLoop) -> Reply:
    backend = agent.backend
    try:
        async with asyncio.timeout(agent.timeout if backend.remote else None) as limit:
            work = backend.complete(request)
            return await (run_on(caller, work) if backend.on_callers_loop else work)
    except TimeoutError:
        if limit.expired():
            raise TimeoutError(f"timed out after {agent.timeout:g} s") from None
        raise
