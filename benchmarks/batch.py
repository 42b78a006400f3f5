"""Time and peak memory of a run over a file as the rows grow, beside `panel.batch` on a list.

Three agents reply at once with 1 kB, so the time is all mapop's. Each run is a process of its own.
"""

import argparse
import csv
import multiprocessing
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.common import print_table, seconds
from mapop import Panel
from mapop.batch import Rows, run_file

REPLY = "I weigh each of the options in turn. " * 27 + "The answer is (B)."


def agent() -> Callable[[str], object]:
    """A new function each time, so that each agent is a family of its own."""

    async def reply(prompt: str) -> str:
        return REPLY

    return reply


def measure(source: Path, out: Path | None) -> tuple[float, float]:
    """Seconds and peak MB for a run into `out`, or for `panel.batch` if there is none."""
    panel = Panel({name: agent() for name in "abc"}, samples=1)
    panel.decide("Warm?", ["yes", "no"])

    def work() -> None:
        if out is None:
            panel.batch([{"question": row.question, "options": row.options} for row in Rows(source)])
        elif not run_file(panel, source, out).complete:
            raise RuntimeError("A row was left undecided.")

    taken, peak = seconds(work), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return taken, peak / (2**20 if sys.platform == "darwin" else 2**10)


def results(folder: Path, sizes: list[int]) -> Iterator[list[str]]:
    """A row of the table for each size."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh:
        for size in sizes:
            source, out = folder / f"{size}.csv", folder / f"{size}-out.csv"
            with source.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(["id", "question", *"ABCD"])
                writer.writerows([n, f"Which follows {n}? " * 10, *range(n, n + 4)] for n in range(size))
            run, resumed, listed = (fresh.submit(measure, source, to).result() for to in (out, out, None))
            per_row = [f"{taken / size * 1e3:.2f}" for taken, _ in (run, resumed)]
            yield [f"{size:,}", *per_row, f"{run[0] / listed[0]:.2f}", f"{run[1]:.0f}", f"{listed[1]:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="Not used: the rows are made up.")
    parser.add_argument("--quick", action="store_true", help="Up to 3,000 rows, not 10,000.")
    sizes = [500, 3_000] if parser.parse_args().quick else [1_000, 10_000]
    header = [
        "Rows",
        "ms a row",
        "ms a row, resumed",
        "Time over `panel.batch`",
        "Peak MB",
        "`panel.batch` MB",
    ]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, results(Path(folder), sizes))


if __name__ == "__main__":
    main()
