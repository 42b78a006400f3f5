"""How well and how fast replies are read: python -m benchmarks.reading DATA_FOLDER [--quick]"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.common import Row, print_table, recorded, seconds
from benchmarks.scored_replies import cases, free_form, question_of
from mapop import read_answer
from mapop.scoring import Question, read_by_rule, same_answer

RECORDED = (
    "mmlu-pro.12-models",
    "exams.9-models",
    "medical.4-agents",
    "exams.6-agents-x10",
    "exams.1-model-x40",
    "gsm8k.8-models",
    "math.8-models",
    "debates.small-models",
)
LOOPS = ("The answer is ", "(B) or ", "\\boxed{", '"', "1,000", "Agent 1 says wait, ", " ")


def accuracy(name: str, rows: list[Row]) -> list[object]:
    """The shares read rightly, wrongly, and as no commitment when there was one."""
    right = wrong = 0
    for row in rows:
        answer, expected = read_answer(row["response"], row["question"], row["options"]), row["expected"]
        both_open = isinstance(answer, str) and isinstance(expected, str)
        is_right = same_answer(answer, expected) if both_open else answer == expected
        right += is_right
        wrong += not is_right and answer is not None
    return [
        name,
        len(rows),
        *(f"{count / len(rows):.1%}" for count in (right, wrong, len(rows) - right - wrong)),
    ]


def replies(row: Row) -> Iterator[str]:
    """Every reply in a recorded row."""
    for texts in row.get("responses", {}).values():
        yield from texts
    for turns in row.get("rounds", []):
        yield from turns.values()


def by_rule(name: str, rows: list[Row]) -> list[object]:
    """How much of a file the rules read, and how fast."""
    readings, times = [], []
    for row in rows:
        question = question_of(row)
        for text in replies(row):
            times.append(seconds(lambda: readings.append(read_by_rule(text, question))))  # noqa: B023
    read = [reading for reading in readings if reading]
    silent = sum(reading.answer is None for reading in read)
    shares = (f"{count / len(readings):.1%}" for count in (len(read), silent))
    return [name, len(readings), *shares, f"{median(times) * 1e6:.0f}"]


def growth(loop: str) -> list[object]:
    """The time for a reply stuck in a loop, at two lengths, with and without options."""
    questions = (Question(text="Which?", options=("Mars", "Venus")), Question(text="How many?"))
    short, long = (
        sum(seconds(partial(read_by_rule, f"So {loop * (size // len(loop))}x", each)) for each in questions)
        for size in (100_000, 1_000_000)
    )
    return [f"`{loop}`", f"{short:.2f}", f"{long:.2f}", f"{long / short:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--quick", action="store_true", help="only the timings, on 300 rows of each file")
    arguments = parser.parse_args()
    data, most = arguments.data, 300 if arguments.quick else None
    if not arguments.quick:
        develop, report = free_form(data)
        sets = {
            "free-form, held out": report,
            "hard cases, held out": cases("held-out"),
            "free-form, development": develop,
            "hard cases, development": cases("reported") + cases("development"),
        }
        print_table(["Replies", "Count", "Right", "Wrong", "Missed"], map(accuracy, sets, sets.values()))
    print_table(
        ["File", "Replies", "Read by rule", "Commit to nothing", "Median µs"],
        (by_rule(name, recorded(data, name)[:most]) for name in RECORDED),
    )
    print_table(["Loop", "Seconds for 100,000 characters", "For 1,000,000", "Ratio"], map(growth, LOOPS))


if __name__ == "__main__":
    main()
