"""One timeout, retry rule and concurrency limit for each endpoint."""

import asyncio
import random
from collections.abc import Callable, Sequence
from dataclasses import replace

from mapop_tools.agent import Agent
from mapop_tools.backends.base import Reply, Request
from mapop_tools.budget import BUDGETED_MAX_TOKENS, Ledger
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


def capped(request: Request, ledgers: Sequence[Ledger]) -> Request:
    """The request with a limit on its reply, if a budget needs one."""
    if request.max_tokens is None and any(ledger.budget.counts_tokens for ledger in ledgers):
        return replace(request, max_tokens=BUDGETED_MAX_TOKENS)
    return request


async def worst_case(agent: Agent, request: Request, ledgers: Sequence[Ledger]) -> Usage:
    """The most that a call can take from these budgets."""
    if not any(ledger.budget.counts_tokens for ledger in ledgers):
        return Usage(calls=1)
    messages = [*request.messages, *({"content": str(tool)} for tool in request.tools)]
    read = await asyncio.to_thread(prompt_tokens_at_most, messages, agent.backend.model)
    return priced(agent, read, capped(request, ledgers).max_tokens or 0)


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
        self, agent: Agent, request: Request, ledgers: Sequence[Ledger], on_start: Callable[[], None]
    ) -> tuple[Reply, Usage]:
        """One sample and its cost. `on_start` is called just before each attempt goes out."""
        caller = asyncio.get_running_loop()
        return await run_on(
            core_loop(), self._retrying(agent, capped(request, ledgers), ledgers, on_start, caller)
        )

    async def _retrying(
        self,
        agent: Agent,
        request: Request,
        ledgers: Sequence[Ledger],
        on_start: Callable[[], None],
        caller: asyncio.AbstractEventLoop,
    ) -> tuple[Reply, Usage]:
        worst = await worst_case(agent, request, ledgers)
        retries = agent.retries if agent.backend.remote and not agent.backend.retries_itself else 0
        attempt = 0
        while True:
            async with self._slots:
                await Ledger.hold(ledgers, worst)
                # A call that is cut off may still be billed in full.
                spent = worst
                try:
                    on_start()
                    reply = await _attempt(agent, request, caller)
                    spent = usage_of(agent, request, reply)
                    return reply, spent
                except Exception as error:
                    spent = worst if isinstance(error, TimeoutError) else Usage(calls=1)
                    wait = _wait_before_retry(error, attempt)
                    if wait is None or attempt == retries:
                        raise
                finally:
                    for ledger in ledgers:
                        ledger.settle(worst, spent)
            attempt += 1
            await asyncio.sleep(wait)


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
