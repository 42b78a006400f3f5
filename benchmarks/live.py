"""What the benchmarks on live local models share: questions, kept decisions and intervals."""

import asyncio
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import Row
from mapop import Decision, Panel
from mapop.scoring import same_answer


def commonsense(data: Path) -> list[Row]:
    """CommonsenseQA's dev questions, without the few that repeat an option."""
    lines = (data / "benchmarks/commonsenseqa/dev_rand_split.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [
        {
            "question": source["question"]["stem"],
            "options": [choice["text"] for choice in source["question"]["choices"]],
            "answer": "ABCDE".index(source["answerKey"]),
        }
        for source in map(json.loads, lines)
    ]
    return [row for row in rows if len(set(row["options"])) == len(row["options"])]


def decisions(panel: Panel, rows: Sequence[Row], kept: Path, at_once: int = 4) -> list[Decision]:
    """The panel's decision on each row. Each is appended to a file, so a run that is stopped resumes."""
    kept.parent.mkdir(parents=True, exist_ok=True)
    lines = kept.read_text(encoding="utf-8").split("\n")[:-1] if kept.exists() else []
    known = {decision.question: decision for decision in map(Decision.from_json, lines)}

    async def decide(row: Row, slots: asyncio.Semaphore) -> None:
        async with slots:
            decision = known[row["question"].strip()] = await panel.adecide(row["question"], row["options"])
        with kept.open("a", encoding="utf-8") as file:
            file.write(decision.to_json() + "\n")

    async def decide_all() -> None:
        slots = asyncio.Semaphore(at_once)
        await asyncio.gather(*(decide(row, slots) for row in rows if row["question"].strip() not in known))

    asyncio.run(decide_all())
    return [known[row["question"].strip()] for row in rows]


def is_right(answer: object, row: Row) -> bool:
    """Whether this is the row's right option, or means the same as its open answer."""
    if row["options"]:
        return answer == row["options"][row["answer"]]
    return answer is not None and same_answer(str(answer), row["answer"])


def credit(decision: Decision, row: Row) -> float:
    """1 for the right answer, and a fair share of that for a tie that holds it."""
    leaders = decision.tied or [decision.answer]
    return any(is_right(leader, row) for leader in leaders) / len(leaders)


def interval(values: Sequence[float] | np.ndarray, form: str = ".1f", scale: float = 100) -> str:
    """A mean with its 95% bootstrap interval over questions."""
    sample = scale * np.asarray(values, dtype=float)
    means = np.random.default_rng(0).choice(sample, (2000, len(sample))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{sample.mean():{form}} ({low:{form}} to {high:{form}})"
