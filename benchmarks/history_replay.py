"""What the history benchmarks share: recorded debates of three agents and five rounds, and their replay."""

import argparse
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from random import Random

from benchmarks.common import Row, recorded
from mapop import Agent, Decision, Panel, Protocol
from mapop.history import Digest, Hearing, History, View, full, ledger

AGENTS, ROUNDS = 3, 5
READER = "local:HuggingFaceTB/SmolVLM-256M-Instruct"


@dataclass(frozen=True)
class Debate:
    """The recordings have three rounds, so the first 15 replies of a larger panel are dealt out anew."""

    row: Row

    def replay(self, history: History, rounds: int = ROUNDS, judge: Agent | None = None) -> Decision:
        """Run the recorded replies through a panel. With a judge, only the judge is shown the history."""
        replies = [reply for each in self.row["rounds"] for reply in each.values()]

        def speaker(place: int) -> Callable[[str], str]:
            return lambda prompt: replies[prompt.count("<round>") * AGENTS + place]

        def shown(hearing: Hearing) -> View:
            if hearing.listener.name == "judge":
                return history(hearing)
            if not judge:
                history(hearing)
            return "<round>" * hearing.round

        shown.blocking = True
        agents = {f"agent{place}": speaker(place) for place in range(AGENTS)} | (
            {"judge": judge} if judge else {}
        )
        protocol = Protocol(rounds=rounds, history=shown, aggregate="vote", judge=bool(judge))
        return Panel(agents, protocol=protocol).decide(self.row["question"], self.row["options"])

    def hearings(self) -> list[Hearing]:
        """What each agent may hear before each of its last four replies."""
        heard: list[Hearing] = []
        self.replay(heard.append)
        return sorted(heard, key=lambda hearing: (hearing.round, hearing.listener.name))


def debates(data: Path) -> list[Debate]:
    """In a fixed random order, in which every question comes once before any comes again."""
    rows = [row for row in recorded(data, "debates.small-models") if len(row["rounds"][0]) >= 5]
    Random(0).shuffle(rows)
    by_question: dict[str, list[Row]] = {}
    for row in rows:
        by_question.setdefault(row["question"], []).append(row)
    return [Debate(row) for layer in zip_longest(*by_question.values()) for row in layer if row]


def cut(hearing: Hearing) -> str:
    """A control: the ledger, then as much of the transcript's end as makes the digest's number of tokens."""
    count, head, text = hearing.listener.backend.count_tokens, ledger(hearing) + "\n\n", full(hearing)
    budget = count(Digest()(hearing))
    length = bisect_left(range(1, 8 * budget), budget, key=lambda length: count(head + text[-length:]))
    return head + text[-length - 1 :]


def arguments(description: str | None, debates: int) -> argparse.ArgumentParser:
    """The options that every history benchmark takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--debates", type=int, default=debates)
    parser.add_argument("--adapter", type=Path, help="By default, the one that train-adapter saved.")
    return parser
