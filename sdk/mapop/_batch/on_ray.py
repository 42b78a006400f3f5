"""The same run, with its rows decided by Ray Data actors."""

import importlib
import logging
import math
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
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
        try:
            self._panel = self._panel or self._load()
            tasks = (Task(**fields) for fields in block.to_pylist())
            for outcome in decide_each(self._panel, tasks, self._job.concurrency):
                self._outcomes.put(outcome)
        except UsageError as error:
            self._outcomes.put(UsageError(f"On a Ray worker: {error}"))
        return {"rows": [len(block)]}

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
    try:
        with _loopback_only() if address is None else patch.dict(os.environ):
            local = {"num_cpus": max(workers, os.cpu_count() or 1), "include_dashboard": False}
            try:
                ray.init(address or "local", logging_level=logging.ERROR, **({} if address else local))
            except ConnectionError as error:
                raise UsageError(f"Cannot join the Ray cluster at {address}. {error}") from None
            yield ray
    finally:
        ray.shutdown()


@contextmanager
def _loopback_only() -> Iterator[None]:
    """Ray has no public setting for either of these.

    On Linux it listens on the machine's outer address, where anyone may send it code to run. Its API server,
    which starts even with no dashboard and no usage statistics, queries the cloud metadata addresses.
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


def _decide_on_ray(
    job: _Job, address: str | None, tasks: Iterable[Task], count: int
) -> Generator[Outcome, None, None]:
    with _connected(address, job.workers) as ray, ThreadPoolExecutor(1) as thread:
        from ray.util.queue import Queue

        if job.gpus and address is None and ray.cluster_resources().get("GPU", 0) < job.gpus * job.workers:
            raise UsageError(f"{job.workers} workers with {job.gpus:g} GPUs each need more than Ray has.")
        outcomes, leaving = Queue(actor_options={"num_cpus": 0}), threading.Event()
        dataset = _dataset(ray, job, tasks, count, outcomes)
        execution = thread.submit(lambda: any(leaving.is_set() for _ in dataset.iter_internal_ref_bundles()))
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
            # An actor that is still at work fails on its next outcome, and so stops spending.
            outcomes.shutdown(force=True)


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
