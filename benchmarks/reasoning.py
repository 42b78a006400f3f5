"""Consensus, PAIR and tree search, each beside self-consistency at the same cost.

python -m benchmarks.reasoning DATA consensus            on recorded replies
python -m benchmarks.reasoning DATA pair steering tree   on a live model

Live decisions are kept in a folder, so a run that is stopped resumes.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import Row, print_table, recorded
from benchmarks.live import credit, decisions, interval, is_right
from mapop import Agent, Decision, Panel, Protocol, Reading, Turn, pool
from mapop.reasoning import PathRanker, Steering, TreeSearch
from mapop.scoring import Question, read_by_rule

MODEL = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
SAMPLES, FOLDS = 6, 4
QUESTIONS, STEERED, SEARCHED = 40, 16, 16
PANELS = [
    # The settings were chosen on rows before these.
    ("mmlu-pro.12-models", slice(0, 5), slice(2100, 3600)),
    ("mmlu-pro.12-models", slice(6, 11), slice(2100, 3600)),
    ("exams.9-models", slice(1, 6), slice(150, None)),
    ("exams.1-model-x40", slice(0, 1), slice(150, None)),
    ("medical.4-agents", slice(0, 4), slice(600, None)),
    ("gsm8k.8-models", slice(0, 5), slice(300, None)),
    ("math.8-models", slice(0, 5), slice(150, None)),
]
_SAMPLED = [
    "Method",
    "Tokens written",
    "Distinct answers",
    "Samples right",
    "Any right",
    "Vote right",
    "Gain",
]
HEADERS = {
    "consensus": ["Replies, agents", "Questions", "Self-consistency", "Consensus", "Gain", "Gain under pop"],
    "pair": ["Method", "Right", "Gain"],
    "steering": _SAMPLED,
    "tree": _SAMPLED,
}


def counted(row: Row, responses: Any, scorer: Any = None, method: str = "self-consistency") -> Decision:
    """The decision from these replies, with one vote each unless a scorer weighs them."""
    return pool(row["question"], responses, row["options"], method=method, scorer=scorer, quorum=1)


def gain(ours: list[float], theirs: list[float]) -> str:
    """The difference on the same questions, in points."""
    return interval(np.subtract(ours, theirs), "+.1f")


def consensus(data: Path) -> Iterator[list[object]]:
    """The same recorded replies, counted and weighed. One that no rule can read counts on neither side."""
    totals: list[list[float]] = []
    for name, members, part in PANELS:
        marks = []
        for row in recorded(data, name)[part]:
            if row["options"] and len(set(row["options"])) < len(row["options"]):
                continue
            asked = Question(text=row["question"], options=row["options"])
            turns = [
                Turn(agent=agent, text=text, reading=read_by_rule(text, asked) or Reading())
                for agent, texts in list(row["responses"].items())[members]
                for text in texts[:5]
            ]
            plain = counted(row, turns)
            weighed = counted(row, plain.transcript, "consensus")
            pooled = [counted(row, each.transcript, method="pop") for each in (plain, weighed)]
            marks.append([credit(each, row) for each in (plain, weighed, *pooled)])
        totals += marks
        yield _consensus_line(f"{name}, {members.start + 1}-{members.stop}", marks)
    yield _consensus_line("All", totals)


def _consensus_line(name: str, marks: list[list[float]]) -> list[object]:
    plain, weighed, pop, weighed_pop = map(list, zip(*marks, strict=True))
    shares = [f"{100 * np.mean(each):.1f}" for each in (plain, weighed)]
    return [name, len(marks), *shares, gain(weighed, plain), gain(weighed_pop, pop)]


class Live:
    """GSM8K questions, and a local model's decisions on them."""

    def __init__(self, data: Path, kept: Path) -> None:
        lines = (data / "benchmarks/gsm8k/test.jsonl").read_text(encoding="utf-8").splitlines()[:QUESTIONS]
        self.rows = [
            {"question": row["question"], "options": None, "answer": row["answer"].split("#### ")[1]}
            for row in map(json.loads, lines)
        ]
        self._kept = kept

    def draw(self, name: str, rows: list[Row], samples: int, sampling: Any = "fixed") -> list[list[Turn]]:
        """Each row's samples."""
        agent = Agent(MODEL, temperature=0.7, max_tokens=200)
        panel = Panel({"model": agent}, protocol=Protocol(sampling=sampling), samples=samples)
        made = decisions(panel, rows, self._kept / f"{name}.jsonl", at_once=2 if name == "tree" else 5)
        return [decision.transcript for decision in made]

    def fit(self, places: list[int]) -> PathRanker:
        """A ranker from the plain samples of these rows."""
        plain = self.draw("plain", self.rows, SAMPLES)
        return PathRanker.fit(MODEL, [self.rows[at] | {"responses": plain[at]} for at in places])

    def pair(self) -> Iterator[list[object]]:
        """Each question is ranked by directions from the other folds."""
        plain, everyone = self.draw("plain", self.rows, SAMPLES), range(len(self.rows))
        rankers = [self.fit([at for at in everyone if at % FOLDS != fold]) for fold in range(FOLDS)]
        marks, aurocs = [], []
        for at, (row, turns) in enumerate(zip(self.rows, plain, strict=True)):
            right = np.array([is_right(turn.answer, row) for turn in turns if turn.answer is not None])
            ranker, vote = rankers[at % FOLDS], credit(counted(row, turns), row)
            ranked = [vote, vote]
            # Where all the answers are right, or all wrong, no weights change the outcome.
            if len(set(right)) == 2:
                ranked = [credit(counted(row, turns, each), row) for each in (ranker, ranker.best_of_n())]
                texts = [turn.text for turn in turns if turn.answer is not None]
                scores = np.array(ranker.scores(row["question"], texts))
                aurocs.append((np.sign(np.subtract.outer(scores[right], scores[~right])).mean() + 1) / 2)
            marks.append(
                [vote, right.sum() / len(turns), *ranked, credit(counted(row, turns, "consensus"), row)]
            )
        columns = list(map(list, zip(*marks, strict=True)))
        names = ["self-consistency", "one sample", "PAIR weights", "PAIR best-of-N", "Consensus"]
        for name, column in zip(names, columns, strict=True):
            yield [name, interval(column), gain(column, columns[0])]
        yield [f"AUROC within {len(aurocs)} questions", interval(aurocs, ".2f", 1), ""]

    def steering(self) -> Iterator[list[object]]:
        """Directions from the later questions steer the first ones."""
        rows, saved = self.rows[:STEERED], self._kept / "ranker.safetensors"
        if not saved.exists():
            self.fit(list(range(STEERED, len(self.rows)))).save(saved)
        plain = [turns[:4] for turns in self.draw("plain", rows, SAMPLES)]
        yield _sampling_line("plain, 4 samples", rows, plain, plain)
        steered = self.draw("steered", rows, 4, Steering(PathRanker.load(saved)))
        yield _sampling_line("steered, 4 samples", rows, steered, plain)

    def tree(self) -> Iterator[list[object]]:
        """Plain sampling gets as many samples as the search's written tokens would buy."""
        rows = self.rows[:SEARCHED]
        searched = self.draw("tree", rows, 4, TreeSearch(width=2, depth=6))
        plain = self.draw("plain", rows, SAMPLES)
        count = round(SAMPLES * _written(searched) / _written(plain))
        if count > SAMPLES:
            more = self.draw(f"plain-{count}", rows, count - SAMPLES)
            plain = [[*first, *second] for first, second in zip(plain, more, strict=True)]
        equal = [turns[:count] for turns in plain]
        yield _sampling_line(f"plain, {count} samples", rows, equal, equal)
        yield _sampling_line("plain, 4 samples", rows, [turns[:4] for turns in plain], equal)
        yield _sampling_line("tree search, 4 paths", rows, searched, equal)


def _written(samples: list[list[Turn]]) -> float:
    return sum(turn.usage.output_tokens for turns in samples for turn in turns) / len(samples)


def _sampling_line(
    name: str, rows: list[Row], ours: list[list[Turn]], base: list[list[Turn]]
) -> list[object]:
    votes, base_votes = (
        [credit(counted(row, turns), row) for row, turns in zip(rows, each, strict=True)]
        for each in (ours, base)
    )
    right = [[is_right(turn.answer, row) for turn in turns] for row, turns in zip(rows, ours, strict=True)]
    distinct = np.mean([len({turn.answer for turn in turns} - {None}) for turns in ours])
    shares = [interval([summary(each) for each in right], ".0f") for summary in (np.mean, np.any)]
    return [
        name,
        f"{_written(ours):.0f}",
        f"{distinct:.1f}",
        *shares,
        interval(votes, ".0f"),
        gain(votes, base_votes),
    ]


def main() -> None:
    """Run some parts of the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=HEADERS)
    parser.add_argument("--keep", type=Path, default=Path(tempfile.gettempdir(), "mapop-reasoning"))
    arguments = parser.parse_args()
    live = Live(arguments.data, arguments.keep)
    for part in arguments.parts:
        print_table(
            HEADERS[part], consensus(arguments.data) if part == "consensus" else getattr(live, part)()
        )


if __name__ == "__main__":
    main()
