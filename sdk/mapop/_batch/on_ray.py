"""The same run, with its rows decided by Ray Data actors."""

import importlib
import logging
import math
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from queue import Empty
from typing import Any
from unittest.mock import patch

from mapop._batch.deciding import decide_each, run_ledger
from mapop._batch.outcome import Outcome, Task
from mapop._batch.rows import Rows
from mapop._batch.run import CONCURRENCY, MAX_CONCURRENCY, Report, Run
from mapop._panel import Panel
from mapop_tools.errors import UsageError, require
from mapop_tools.limits import check_count
from mapop_tools.redaction import describe_failure

MAX_WORKERS = 1_000
_BLOCK_ROUNDS = 8
"""A block holds this many times `concurrency` rows, as an actor idles while a block's last rows finish."""
_POLL_SECONDS = 0.2
_LEAVING_SECONDS = 20


@dataclass(frozen=True)
class _Job:
    """What an actor needs. Live models do not travel, and neither do keys."""

    panel_file: str
    changes: Mapping[str, Any]
    fingerprint: str
    concurrency: int
    workers: int
    gpus: float


class _Actor:
    """Sends each outcome to the driver at once. Ray Data would hold it back until its block was done."""

    def __init__(self, job: _Job, outcomes: Any) -> None:
        self._job, self._outcomes = job, outcomes
        self._panel: Panel | None = None

    def __call__(self, block: Any) -> dict[str, list[int]]:
        from ray.exceptions import RayActorError

        # Ray Data cannot be cancelled. The driver drops the queue instead, and any use of it then raises.
        with suppress(RayActorError):
            self._outcomes.size()
            try:
                self._decide(Task(**fields) for fields in block.to_pylist())
            except UsageError as error:
                self._outcomes.put(UsageError(f"On a Ray worker: {error}"))
        return {"rows": [len(block)]}

    def _decide(self, tasks: Iterable[Task]) -> None:
        self._panel = self._panel or self._load()
        with closing(decide_each(self._panel, tasks, self._job.concurrency, self._outcomes.size)) as outcomes:
            for outcome in outcomes:
                self._outcomes.put(outcome)

    def _load(self) -> Panel:
        panel = Panel.load(self._job.panel_file, **self._job.changes)
        if panel.fingerprint != self._job.fingerprint:
            raise UsageError(f"{self._job.panel_file} describes another panel than it does on the driver.")
        return panel


@contextmanager
def _connected(address: str | None, workers: int) -> Iterator[Any]:
    """The Ray that the caller started, the cluster at `address`, or one of our own on loopback."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = require("ray", "ray")
    require("ray.data", "ray")
    if ray.is_initialized():
        yield ray
        return
    local = {"num_cpus": max(workers, os.cpu_count() or 1), "include_dashboard": False}
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    with ExitStack() as stack:
        if not address:
            stack.enter_context(_loopback_only())
        stack.callback(ray.shutdown)
        try:
            ray.init(address or "local", logging_level=logging.ERROR, **({} if address else local))
        except ConnectionError as error:
            raise UsageError(f"Cannot join the Ray cluster at {address}. {error}") from None
        yield ray


@contextmanager
def _loopback_only() -> Iterator[None]:
    """Keep a Ray of our own to this machine. Ray has no public setting for it.

    On Linux it listens on the machine's outer address. And its API server, which starts even with no
    dashboard and no usage statistics, queries the cloud metadata addresses.
    """
    constants = importlib.import_module("ray._private.ray_constants")
    with (
        patch.dict(os.environ, {constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}),
        patch.object(constants, "ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def _dataset(ray: Any, job: _Job, tasks: Iterable[Task], count: int, outcomes: Any) -> Any:
    import pyarrow

    size, waiting = min(_BLOCK_ROUNDS * job.concurrency, math.ceil(count / job.workers)), iter(tasks)
    blocks = iter(lambda: list(map(asdict, islice(waiting, size))), [])
    dataset = ray.data.from_arrow_refs([ray.put(pyarrow.Table.from_pylist(block)) for block in blocks])
    dataset.context.enable_progress_bars = dataset.context.print_on_execution_start = False
    return dataset.map_batches(
        _Actor,
        fn_constructor_args=(job, outcomes),
        batch_size=None,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=min(job.workers, count), max_tasks_in_flight_per_actor=1),
        num_cpus=1,
        num_gpus=job.gpus,
    )


def _execute(dataset: Any, leaving: threading.Event) -> Future[None]:
    """Drive a dataset in the background. The thread is a daemon, as a full cluster can keep it for ever."""
    execution: Future[None] = Future()

    def drive() -> None:
        try:
            any(leaving.is_set() for _ in dataset.iter_batches(batch_size=None, prefetch_batches=0))
            execution.set_result(None)
        except Exception as error:
            execution.set_exception(error)

    threading.Thread(target=drive, name="mapop-ray", daemon=True).start()
    return execution


def _decide_on_ray(
    job: _Job, address: str | None, tasks: Iterable[Task], count: int
) -> Generator[Outcome, None, None]:
    with _connected(address, job.workers) as ray:
        from ray.util.queue import Queue

        if job.gpus and address is None and ray.cluster_resources().get("GPU", 0) < job.gpus * job.workers:
            raise UsageError(f"{job.workers} workers with {job.gpus:g} GPUs each need more than Ray has.")
        outcomes, leaving = Queue(actor_options={"num_cpus": 0}), threading.Event()
        execution = _execute(_dataset(ray, job, tasks, count, outcomes), leaving)
        try:
            while not (execution.done() and outcomes.empty()):
                try:
                    outcome = outcomes.get(timeout=_POLL_SECONDS)
                except Empty:
                    continue
                if isinstance(outcome, UsageError):
                    raise outcome
                yield outcome
            if error := execution.exception():
                raise UsageError(f"Ray failed. Run again to resume. {describe_failure(error)}") from error
        finally:
            leaving.set()
            outcomes.shutdown(force=True)
            wait([execution], _LEAVING_SECONDS)


def run_file_on_ray(
    panel_file: str | Path,
    source: str | Path | Rows,
    out: str | Path,
    *,
    workers: int = 2,
    address: str | None = None,
    gpus: float = 0,
    changes: Mapping[str, Any] | None = None,
    concurrency: int = CONCURRENCY,
    overwrite: bool = False,
    retry_partial: bool = False,
    on_progress: Callable[[Report], None] | None = None,
) -> Report:
    """`run_file` on Ray. Only this process reads the input and writes the journal and the output.

    Args:
        panel_file: Each worker builds its own panel from this path.
        workers: How many actors. Each has `concurrency` rows in flight.
        address: A running cluster. By default, the Ray that this process has joined, or else a local one.
        gpus: GPUs for each actor, for models in process.
        changes: Settings that replace the file's.
    """
    check_count("concurrency", concurrency, MAX_CONCURRENCY)
    check_count("workers", workers, MAX_WORKERS)
    # The journal already resumes, and many actors would contend for one checkpoint file.
    changes = {**(changes or {}), "checkpointer": None}
    with Panel.load(panel_file, **changes) as panel:
        if run_ledger(panel):
            raise UsageError(
                "A budget for the whole run cannot be held across Ray workers. Set `budget`, which caps each "
                "row, or run without Ray."
            )
        job = _Job(str(Path(panel_file).resolve()), changes, panel.fingerprint, concurrency, workers, gpus)
        run = Run(
            panel, source, out, overwrite=overwrite, retry_partial=retry_partial, on_progress=on_progress
        )
        return run.finish(lambda tasks, count: _decide_on_ray(job, address, tasks, count))
