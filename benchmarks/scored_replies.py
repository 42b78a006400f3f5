"""What the reading and scoring benchmarks share: the splits of the data, and a cache of model scores."""

import hashlib
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import Row, recorded
from mapop import Turn
from mapop.scoring import ModelScorer, Question, read_replies

CACHE = Path(tempfile.gettempdir()) / "mapop-scores" / "scores.jsonl"
CASES = Path(__file__).parent.parent / "tests" / "tools" / "replies"


def question_of(row: Row) -> Question:
    """A row's question, as scorers take it."""
    return Question(text=row["question"], options=row["options"] and tuple(row["options"]))


def turn_of(row: Row, reply: str) -> Turn:
    """One reply to a row's question, already read."""
    return Turn(agent="agent", text=reply, reading=read_replies([reply], question_of(row))[0])


def cases(name: str) -> list[Row]:
    """One file of model-labelled replies that are easy to misread."""
    return [json.loads(line) for line in (CASES / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


def free_form(data: Path) -> tuple[list[Row], list[Row]]:
    """The free-form replies to develop on and those to report on. No question is in both."""
    rows = [
        row | {"response": reply, "expected": row["answer"]}
        for row in recorded(data, "reading.free-form")
        for [reply] in row["responses"].values()
    ]
    seen = {row["question"] for row in rows[:400]}
    return [row for row in rows if row["question"] in seen], [
        row for row in rows if row["question"] not in seen
    ]


def exams(data: Path) -> tuple[list[Row], list[Row]]:
    """The exam questions to train on and those to report on."""
    rows = recorded(data, "exams.9-models")
    return rows[200:], rows[:200]


def cached(scorer: ModelScorer) -> ModelScorer:
    """Make a scorer keep its model's scores on disk, so that a long run can be resumed or repeated."""
    CACHE.parent.mkdir(exist_ok=True)
    CACHE.touch()
    known = dict(map(json.loads, CACHE.read_text().splitlines()))
    measure = scorer.measure

    def measure_once(pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        named = [json.dumps([type(scorer).__name__, scorer.model, *pair]) for pair in pairs]
        keys = [hashlib.sha256(name.encode()).hexdigest() for name in named]
        if missing := {key: pair for key, pair in zip(keys, pairs, strict=True) if key not in known}:
            known.update(zip(missing, measure(list(missing.values())).tolist(), strict=True))
            with CACHE.open("a") as file:
                file.writelines(json.dumps([key, known[key]]) + "\n" for key in missing)
        return np.array([known[key] for key in keys])

    scorer.measure = measure_once  # type: ignore[method-assign]
    return scorer
