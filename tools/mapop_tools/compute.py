"""The one thread on which every model in this process computes.

OpenMP keeps a team for each thread that has used it, and once the teams outnumber the cores they sleep
between operations, which slows decoding by a third. One thread also gives the models fair turns.
"""

import atexit
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Turn = tuple[Callable[[], Any], Future[Any]]

_NAME = "mapop-compute"
_starting = threading.Lock()


def _take_turn(work: Callable[[], Any], result: Future[Any]) -> None:
    try:
        result.set_result(work())
    except BaseException as error:
        result.set_exception(error)


@cache
def _queue_of(process: int) -> SimpleQueue[_Turn]:
    """Not an executor, which would refuse a program's other threads once its main one has ended."""
    turns: SimpleQueue[_Turn] = SimpleQueue()

    def serve() -> None:
        while True:
            _take_turn(*turns.get())

    threading.Thread(target=serve, name=_NAME, daemon=True).start()
    # A thread that is killed inside torch aborts the process, so exiting waits for the pass in hand.
    atexit.register(lambda: os.getpid() == process and computed(int))
    return turns


def computed(work: Callable[..., T], *arguments: Any) -> T:
    """Wait for a turn, and return the work's result. Keep it to one forward pass, since others wait."""
    if threading.current_thread().name == _NAME:
        return work(*arguments)
    result: Future[T] = Future()
    with _starting:
        _queue_of(os.getpid()).put((partial(work, *arguments), result))
    return result.result()
