"""`pop` against `pop-paper` and its ablations: python -m benchmarks.scoring DATA_FOLDER [--quick]"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import bootstrap

from benchmarks.common import Row, print_table, seconds
from benchmarks.scored_replies import cached, exams, free_form
from mapop import Decision, pool
from mapop.scoring import CosineScorer, NliScorer, PaperScorer

PANEL = slice(1, 6)


def usable(rows: list[Row], agents: slice = slice(None)) -> list[Row]:
    """The rows with distinct options, each with only these agents' replies."""
    return [
        row | {"responses": dict(list(row["responses"].items())[agents])}
        for row in rows
        if len(set(row["options"])) == len(row["options"])
    ]


def decide(rows: list[Row], **settings: Any) -> list[Decision]:
    """Pool each row's replies."""
    return [pool(row["question"], row["responses"], row["options"], **settings) for row in rows]


def outcomes(rows: list[Row], **settings: Any) -> tuple[np.ndarray, float]:
    """Each decision's credit, with a tie split evenly, and the mean Brier score."""
    credit, brier = [], []
    for row, decision in zip(rows, decide(rows, **settings), strict=True):
        chances = np.array([decision.probabilities.get(option, 0.0) for option in row["options"]])
        leaders = np.isclose(chances, chances.max())
        credit.append(leaders[row["answer"]] / leaders.sum())
        brier.append(((chances - np.eye(len(chances))[row["answer"]]) ** 2).sum())
    return np.array(credit), float(np.mean(brier))


def accuracy(rows: list[Row]) -> None:
    """Print each method's accuracy, and its paired difference from the paper's."""
    methods: dict[str, dict[str, Any]] = {
        "pop-paper": {"method": "pop-paper", "scorer": cached(PaperScorer())},
        "pop-paper, no calibration": {
            "method": "pop-paper",
            "scorer": cached(PaperScorer(calibration="none")),
        },
        "pop-paper, temperature": {
            "method": "pop-paper",
            "scorer": cached(PaperScorer(calibration="temperature")),
        },
        "pop": {},
        "pop, scorer nli": {"scorer": cached(NliScorer())},
        "pop, scorer cosine": {"scorer": cached(CosineScorer())},
    }
    results = {name: outcomes(rows, **settings) for name, settings in methods.items()}
    table = []
    for name, (credit, brier) in results.items():
        gain = 100 * (credit - results["pop-paper"][0])
        low, high = bootstrap((gain,), np.mean, method="percentile", rng=0).confidence_interval
        table.append(
            [name, f"{credit.mean():.1%}", f"{gain.mean():+.1f} ({low:+.1f} to {high:+.1f})", f"{brier:.3f}"]
        )
    print_table([f"Method, {len(rows)} questions", "Accuracy", "Points over pop-paper (95%)", "Brier"], table)


def speed(name: str, rows: list[Row], recipe: Any, sampled: int) -> list[object]:
    """Milliseconds a question. The slow recipe gets a few rows of evenly spread lengths."""
    by_length = sorted(rows, key=lambda row: len(row["options"]) * len(str(row["responses"])))
    sample = [by_length[(2 * step + 1) * len(rows) // (2 * sampled)] for step in range(sampled)]
    paper = sum(
        seconds(
            partial(
                recipe.predict,
                [(text, option) for [text] in row["responses"].values() for option in row["options"]],
            )
        )
        for row in sample
    ) / len(sample)
    ours = seconds(partial(decide, rows)) / len(rows)
    return [name, f"{paper * 1000:,.0f}", f"{ours * 1000:.1f}", f"{paper / ours:,.0f}x"]


def main() -> None:
    import torch
    from sentence_transformers import CrossEncoder

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--questions", type=int, default=120, help="at about 5 s each on two cores, then cached"
    )
    parser.add_argument("--quick", action="store_true", help="only the timings")
    arguments = parser.parse_args()
    rows = exams(arguments.data)[1]
    panel = usable(rows, PANEL)
    if not arguments.quick:
        accuracy(usable(rows[: arguments.questions], PANEL))
    recipe = CrossEncoder(PaperScorer.default_model, model_kwargs={"dtype": torch.float32})
    recipe.predict([("Warm up.", "Warm up.")])
    NliScorer().warmup()
    sets = (
        ("exams, five agents", panel, 3),
        ("free-form, one reply", usable(free_form(arguments.data)[1]), 10),
    )
    print_table(
        ["Replies", "Paper's recipe, ms a question", "pop", "Ratio"],
        (speed(name, rows, recipe, sampled) for name, rows, sampled in sets),
    )


if __name__ == "__main__":
    main()
