"""Deciding many tasks at once in this process."""

import asyncio
import json
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from queue import Empty, SimpleQueue

from mapop._batch.outcome import Grade, Outcome, Task
from mapop._panel import Panel
from mapop_tools.budget import Ledger
from mapop_tools.loop import core_loop, run_sync
from mapop_tools.records.decision import Decision
from mapop_tools.records.turn import Usage
from mapop_tools.redaction import describe_failure


def run_ledger(panel: Panel) -> Ledger | None:
    """What the panel has spent of its `run_budget`, if it has one."""
    return panel._setup.run_ledger


def _grade(decision: Decision, panel: Panel) -> Grade:
    if decision.reason == "no-quorum":
        return Grade.FAILED
    if decision.stopped == "budget" and (ledger := run_ledger(panel)):
        # A decision does not say which budget stopped it. It was its own, if the run's has room for another.
        own = panel._setup.budget is not None and ledger.covers(decision.usage)
        return Grade.PARTIAL if own else Grade.UNFINISHED
    return Grade.PARTIAL if decision.stopped or decision.failures else Grade.COMPLETE


async def _decide(panel: Panel, task: Task) -> Outcome:
    try:
        decision = await panel.adecide(**json.loads(task.arguments))
    except Exception as error:
        # A user's own strategy may raise anything, and one row must not end the run.
        return Outcome(task.key, task.line, Grade.FAILED, error=describe_failure(error))
    return Outcome(task.key, task.line, _grade(decision, panel), decision)


def _has_room(ledger: Ledger | None, dearest: Usage | None, rows: int) -> bool:
    """Whether the run's budget should see this many rows through. Spread over more, it would finish none."""
    return ledger is None or rows == 1 or (dearest is not None and ledger.covers(*[dearest] * rows))


def decide_each(
    panel: Panel, tasks: Iterable[Task], concurrency: int, pulse: Callable[[], object] = lambda: None
) -> Generator[Outcome, None, None]:
    """Yield outcomes as they finish, until the run's budget is spent. Closing it cancels the rest.

    `pulse` is called every second in which nothing finishes, and may raise to end the work.
    """
    run_sync(panel._setup.load_local_models())
    ledger, waiting = run_ledger(panel), iter(tasks)
    running: set[Future[Outcome]] = set()
    finished: SimpleQueue[Future[Outcome]] = SimpleQueue()
    dearest: Usage | None = None
    try:
        while True:
            while len(running) < concurrency and _has_room(ledger, dearest, len(running) + 1):
                if (task := next(waiting, None)) is None:
                    break
                running.add(future := asyncio.run_coroutine_threadsafe(_decide(panel, task), core_loop()))
                future.add_done_callback(finished.put)
            if not running:
                return
            try:
                running.remove(future := finished.get(timeout=1))
            except Empty:
                pulse()
                continue
            outcome = future.result()
            dearest = max(dearest or Usage(), outcome.usage, key=lambda usage: (usage.calls, usage.tokens))
            if (
                ledger
                and outcome.decision
                and outcome.decision.stopped == "budget"
                and not outcome.usage.calls
            ):
                waiting = iter(())
            else:
                yield outcome
    finally:
        for future in running:
            future.cancel()
