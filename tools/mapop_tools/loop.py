"""The one long-lived event loop that makes every model call.

HTTP clients belong to the loop that opened them, so a loop per call would break on the second call.
"""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

from mapop_tools.errors import UsageError

T = TypeVar("T")
_starting = threading.Lock()


@cache
def _threads_of(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=512, thread_name_prefix="mapop-sync")


def waiting_threads() -> ThreadPoolExecutor:
    """Threads for sync models and tools. asyncio's own few would queue calls that mostly wait."""
    return _threads_of(os.getpid())


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_threads_of(process))
    threading.Thread(target=loop.run_forever, name="mapop", daemon=True).start()
    return loop


def core_loop() -> asyncio.AbstractEventLoop:
    """The loop, started on first use. A forked process gets its own, as threads do not survive a fork."""
    with _starting:
        return _loop_of(os.getpid())


async def run_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    """Await `work` on another loop. Cancellation and context variables carry over."""
    if loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Wait for `work` from sync code, also inside a running loop. Ctrl-C cancels it."""
    if asyncio._get_running_loop() is core_loop():
        work.close()
        raise UsageError("A sync call inside an async agent or tool would never end. Await the async form.")
    future = asyncio.run_coroutine_threadsafe(work, core_loop())
    try:
        return future.result()
    finally:
        future.cancel()


def iterate_sync(items: AsyncGenerator[T, None]) -> Iterator[T]:
    """Yield an async generator's items to sync code. Leaving early cancels the rest."""
    ready: SimpleQueue[tuple[T] | None] = SimpleQueue()

    async def pump() -> None:
        async for item in items:
            ready.put((item,))

    future = asyncio.run_coroutine_threadsafe(pump(), core_loop())
    future.add_done_callback(lambda _: ready.put(None))
    try:
        while boxed := ready.get():
            yield boxed[0]
        future.result()
    finally:
        future.cancel()
