"""Tokens, time and accuracy of every history, with controls.

A local model is shown four recorded rounds and gives the answer, so every row rests on the same replies.

python -m benchmarks.history DATA_FOLDER [--debates N] [--slow-debates N] [--results FILE]
"""

import json
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from scipy.stats import binomtest

from benchmarks.common import Row, print_table
from benchmarks.history_replay import READER, Debate, arguments, cut, debates
from mapop import Agent
from mapop.history import (
    TILE,
    DebateOCR,
    Digest,
    Hearing,
    History,
    Optical,
    Summary,
    View,
    full,
    last_round,
    ledger,
)

SLOW = ("summary", "optical, pages forced", "debate-ocr")


class Unled:
    """A control without the ledger, which alone tells a reader the majority's answer."""

    def __init__(self, history: History, other: Hearing | None = None) -> None:
        self._history, self._other = history, other

    def __call__(self, hearing: Hearing) -> View:
        view = self._history(replace(self._other, listener=hearing.listener) if self._other else hearing)
        return view.partition("\n\n")[2] if isinstance(view, str) else view[1:]


def strategies(adapter: Path | None, other: Hearing) -> dict[str, History]:
    """Each row. `other` is another question's debate, for the wrong pages."""
    pages = DebateOCR(adapter or (), select="digest", min_read_back=0)
    wrong = Unled(pages, other)

    def wrong_with_ledger(hearing: Hearing) -> View:
        view, head = wrong(hearing), ledger(hearing) + "\n\n"
        return head + view if isinstance(view, str) else [{"type": "text", "text": head}, *view]

    return {
        "full": full,
        "last-round": last_round,
        "summary": Summary(words=60),
        "digest": Digest(),
        "optical, pages forced": Optical(layout=TILE),
        "optical, digest, pages forced": Optical("digest", TILE),
        "debate-ocr": DebateOCR(adapter or (), min_read_back=0),
        "debate-ocr, digest": pages,
        "control: no history": lambda hearing: "",
        "control: ledger alone": ledger,
        "control: text cut to the digest's tokens": cut,
        "control: ledger and wrong pages": wrong_with_ledger,
        "control: right pages, no ledger": Unled(pages),
        "control: wrong pages, no ledger": wrong,
    }


def measure(debate: Debate, history: History, judge: Agent) -> Row:
    """One verdict. Its time runs from the start of the history's work, and its tokens include summaries."""
    started = []

    def timed(hearing: Hearing) -> View:
        started.append(time.perf_counter())
        return history(hearing)

    decision = debate.replay(timed, rounds=4, judge=judge)
    elapsed = time.perf_counter() - started[0]
    turns = [turn for turn in decision.transcript if turn.agent == "judge"]
    if decision.failures:
        raise RuntimeError(decision.failures)
    return {
        "tokens": sum(turn.usage.input_tokens for turn in turns),
        "seconds": elapsed,
        "right": turns[-1].answer == debate.row["answer"],
        "reply": turns[-1].text,
    }


def summarised(name: str, rows: list[Row]) -> tuple[object, ...]:
    """A row of the table, with a Wilson interval."""
    right = sum(row["right"] for row in rows)
    low, high = binomtest(right, len(rows)).proportion_ci(method="wilson")
    tokens, seconds = (fmean(row[key] for row in rows) for key in ("tokens", "seconds"))
    return (
        name,
        len(rows),
        f"{tokens:,.0f}",
        f"{seconds:.1f}",
        f"{right / len(rows):.0%} ({low:.0%} to {high:.0%})",
    )


def main() -> None:
    """Measure what the results file lacks, and print the table."""
    parser = arguments(__doc__, debates=36)
    parser.add_argument("--slow-debates", type=int, default=6, help=f"Debates for the rows {SLOW}.")
    parser.add_argument("--results", type=Path, help="Keeps each measurement, so that a run can go on later.")
    options = parser.parse_args()
    done: dict[str, list[Row]] = {}
    if options.results and options.results.exists():
        done = json.loads(options.results.read_text())
    instructions = "Give the answer first, with no explanation."
    judge = Agent(READER, vision=True, temperature=0, max_tokens=24, instructions=instructions)
    summariser = replace(judge, max_tokens=90)
    chosen = debates(options.data)
    asked = {debate.row["question"] for debate in chosen[: options.debates]}
    others = [debate for debate in chosen if debate.row["question"] not in asked]
    if not others:
        parser.error("--debates must leave a question over, for the wrong pages.")
    spare = others[0].hearings()[-1]
    for name in ("debate-ocr, digest", "optical, digest, pages forced"):
        measure(others[0], strategies(options.adapter, spare)[name], judge)  # Loads the models.
    for index, debate in enumerate(chosen[: options.debates]):
        for name, history in strategies(options.adapter, spare).items():
            rows = done.setdefault(name, [])
            if len(rows) == index and (name not in SLOW or index < options.slow_debates):
                rows.append(measure(debate, history, summariser if name == "summary" else judge))
                if options.results:
                    options.results.write_text(json.dumps(done))
    print_table(
        ("History", "Debates", "Input tokens", "Seconds", "Right (95% interval)"),
        (summarised(name, rows) for name, rows in done.items() if rows),
    )


if __name__ == "__main__":
    main()
