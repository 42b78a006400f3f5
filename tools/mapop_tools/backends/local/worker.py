"""One queue and one thread for each model in this process."""

import atexit
import gc
import threading
import time
import weakref
from concurrent.futures import Future
from typing import TYPE_CHECKING

from mapop_tools.backends.local.card import Card
from mapop_tools.backends.local.job import Job, settle
from mapop_tools.compute import computed
from mapop_tools.loading import loading

if TYPE_CHECKING:
    from mapop_tools.backends.local.engine import Engine

GATHER_SECONDS = 0.005
"""An idle model waits until no request has come for this long, so that a wave starts as one batch."""
EXIT_SECONDS = 10
"""The longest that an exiting process waits for a worker, which may be in the middle of a download."""

_workers: "weakref.WeakValueDictionary[str, Worker]" = weakref.WeakValueDictionary()
_loaded: "set[Worker]" = set()
"""Weights outlive the agents that loaded them, until `close` frees them."""
_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
_registry = threading.Lock()
_exiting = threading.Event()


def worker_for(name: str) -> "Worker":
    """The one worker of a model."""
    with _registry:
        return _workers.setdefault(name, Worker(Card(name)))


class Worker:
    """Owns a model's weights. Its thread runs only while there is work."""

    def __init__(self, card: Card) -> None:
        self.card = card
        self._engine: Engine | None = None
        self._lock = threading.Lock()
        self._users: weakref.WeakSet[object] = weakref.WeakSet()
        self._jobs: list[Job] = []
        self._loads: list[Future[None]] = []
        self._releases: list[Future[None]] = []
        self._thread: threading.Thread | None = None

    def load(self, user: object) -> Future[None]:
        """Keep the weights in memory for a user. The future is done once they are there."""
        loaded: Future[None] = Future()
        with self._lock:
            self._users.add(user)
            if self._engine is not None:
                loaded.set_result(None)
            else:
                self._loads.append(loaded)
                self._wake()
        return loaded

    def submit(self, user: object, job: Job) -> None:
        """Queue a job."""
        with self._lock:
            self._users.add(user)
            self._jobs.append(job)
            self._wake()

    def release(self, user: object) -> Future[None]:
        """Free the weights if no other user has asked for them, once the jobs under way have ended."""
        released: Future[None] = Future()
        with self._lock:
            self._users.discard(user)
            self._releases.append(released)
            self._answer_releases()
        return released

    def _answer_releases(self) -> None:
        if self._releases and not self._users:
            if self._thread is not None:
                return
            if self._engine is not None:
                self._engine = None
                _loaded.discard(self)
                gc.collect()
        while self._releases:
            settle(self._releases.pop(), None)

    def _wake(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name=f"local:{self.card.name}", daemon=True)
            self._thread.start()
            with _registry:
                _threads.add(self._thread)

    def _run(self) -> None:
        while not _exiting.is_set():
            with self._lock:
                busy = self._engine is not None and self._engine.busy
                if not (busy or self._jobs or self._loads):
                    self._thread = None
                self._answer_releases()
                if self._thread is None:
                    return
            if not busy:
                self._gather()
            self._serve()

    def _gather(self) -> None:
        for _ in range(20):
            count = len(self._jobs)
            time.sleep(GATHER_SECONDS)
            if len(self._jobs) == count:
                return

    def _serve(self) -> None:
        failure = self._load()
        with self._lock:
            jobs, loads, self._jobs, self._loads = self._jobs, self._loads, [], []
        for loaded in loads:
            settle(loaded, failure)
        if self._engine is None:
            for job in jobs:
                settle(job.future, failure)
            return
        computed(self._engine.advance, jobs)

    def _load(self) -> Exception | None:
        try:
            if self._engine is None:
                with loading():
                    from mapop_tools.backends.local.engine import Engine

                    self._engine = Engine(self.card)
                    _loaded.add(self)
        except Exception as error:
            return error
        return None


@atexit.register
def _stop_workers() -> None:
    """Let a load or a forward pass end, because a thread that is killed inside torch aborts the process."""
    _exiting.set()
    with _registry:
        threads = list(_threads)
    for thread in threads:
        thread.join(EXIT_SECONDS)
