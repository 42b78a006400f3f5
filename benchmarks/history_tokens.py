"""History tokens over whole recorded debates, and how much of the argument survives.

python -m benchmarks.history_tokens DATA_FOLDER [--adapter FILE] [--read-back PAGES]
"""

import json
import re
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from benchmarks.common import print_table
from benchmarks.history_replay import READER, arguments, cut, debates
from mapop import Agent
from mapop.history import DebateOCR, Digest, Page, View, full, last_round, ledger, page_tokens

UNSEEN_PAGES = 15
"""The rules on notation were written from errors on the pages before these."""


class Unencoded(DebateOCR):
    """Chooses the same pages, and skips the encoder: a page's tokens depend only on its lines."""

    def part(self, agent: Agent, page: Page) -> dict[str, Any]:
        return {"type": "page", "page": page}


def tokens(view: View, reader: Agent) -> int:
    """A view's tokens in the reader's own vocabulary."""
    if isinstance(view, str):
        return reader.backend.count_tokens(view)
    return sum(page_tokens(part["page"]) if "page" in part else tokens(part["text"], reader) for part in view)


def gold_steps(data: Path) -> dict[str, set[str]]:
    """For each GSM8K question, the intermediate results of its published solution that it does not state."""
    rows = map(json.loads, (data / "benchmarks/gsm8k/test.jsonl").read_text().splitlines())
    return {
        row["question"]: set(re.findall(r"=([\d.]+)>>", row["answer"]))
        - numbers(row["question"] + " " + row["answer"].rpartition("####")[2])
        for row in rows
    }


def numbers(view: View) -> set[str]:
    """The numbers in a view, on its pages or off them."""
    if not isinstance(view, str):
        view = " ".join(part["page"].text if "page" in part else part["text"] for part in view)
    return set(re.findall(r"\d+(?:\.\d+)?", re.sub(r"agent\d|round \d|,(?=\d)", "", view)))


def main() -> None:
    """Print the table, and the read-back if asked."""
    parser = arguments(__doc__, debates=40)
    parser.add_argument("--read-back", type=int, default=0, help="Have the reader write out this many pages.")
    options = parser.parse_args()
    reader, steps = Agent(READER), gold_steps(options.data)
    listeners = {f"agent{place}": Agent(reader.backend, name=f"agent{place}") for place in range(3)}
    heard = [
        [replace(hearing, listener=listeners[hearing.listener.name]) for hearing in debate.hearings()]
        for debate in debates(options.data)[: options.debates]
    ]
    strategies = {
        "full": full,
        "last-round": last_round,
        "digest": Digest(),
        "control: text cut to the digest's tokens": cut,
        "control: ledger alone": ledger,
        "debate-ocr": Unencoded(),
        "debate-ocr, last-round": Unencoded(select="last-round"),
        "debate-ocr, digest": Unencoded(select="digest"),
    }
    views = {name: [list(map(show, each)) for each in heard] for name, show in strategies.items()}
    spent = {name: [sum(tokens(view, reader) for view in each) for each in views[name]] for name in views}
    wanted = [steps.get(each[-1].question.text, set()) & numbers(full(each[-1])) for each in heard]

    def row(name: str) -> tuple[object, ...]:
        kept = sum(len(gold & numbers(each[-1])) for gold, each in zip(wanted, views[name], strict=True))
        fewer = 1 - sum(spent[name]) / sum(spent["full"])
        return name, f"{fmean(spent[name]):,.0f}", f"{fewer:.1%}", f"{kept / sum(map(len, wanted)):.0%}"

    print(f"{len(heard)} debates; {sum(map(len, wanted))} gold steps appear in their full histories.")
    print_table(("History", "Tokens a debate", "Fewer than full", "Gold steps kept"), map(row, strategies))
    if options.read_back:
        last = [each[-1] for each in views["debate-ocr, digest"] if not isinstance(each[-1], str)]
        pages = [part["page"] for view in last for part in view if "page" in part][: options.read_back]
        shares = DebateOCR(options.adapter or (), min_read_back=0).read_back(reader, pages)
        margin = 1.96 * stdev(shares) / len(shares) ** 0.5
        print(f"\nRead-back of {len(pages)} digest pages: {fmean(shares):.1%} ± {margin:.1%}")
        print(f"The last {UNSEEN_PAGES}: {fmean(shares[-UNSEEN_PAGES:]):.1%}. The worst: {min(shares):.0%}.")


if __name__ == "__main__":
    main()
