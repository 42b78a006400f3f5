"""Fit the weights that the reader gives its clues: python -m benchmarks.train_reader DATA_FOLDER"""

import argparse
import json
import re
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from benchmarks.common import Row, print_table
from benchmarks.scored_replies import cases, exams, free_form, question_of
from mapop.scoring import reading_clues

SHIPPED = Path(__file__).parent.parent / "tools" / "mapop_tools" / "reading" / "weights.json"
SHRINKAGE = 0.15
SOURCE_WEIGHTS = {"cases": 1.0, "free-form": 1.0, "exams": 0.3}

Example = tuple[str, list[dict[str, float]], int]
"""A source, the clues about each option, and the option meant, or -1 for none."""


def without_verdicts(rows: list[Row]) -> list[Row]:
    """Exam replies with their last line cut off and used as the label for the reasoning above it."""
    return [
        row | {"response": match[1], "expected": ord(match[2]) - ord("A")}
        for row in rows
        for [reply] in list(row["responses"].values())[2::3]
        if (match := re.fullmatch(r'(?s)(?:Thought:)?(.+)Action: Answer\("([A-D])"\)\s*', reply))
    ]


def examples(data: Path) -> list[Example]:
    """The development replies that the rules leave open."""
    sources = {
        "cases": cases("reported") + cases("development"),
        "free-form": free_form(data)[0],
        "exams": without_verdicts(exams(data)[0]),
    }
    return [
        (source, clues, -1 if row["expected"] is None else row["expected"])
        for source, rows in sources.items()
        for row in rows
        if row["options"] and row.get("kind") != "think_block"
        if (clues := reading_clues(row["response"], question_of(row)))
    ]


def table(options: list[dict[str, float]], names: list[str]) -> np.ndarray:
    """A row of clues for each option, and a last row of zeros for no commitment."""
    return np.array([[option.get(name, 0.0) for name in names] for option in [*options, {}]])


def fit(data: list[Example], names: list[str]) -> np.ndarray:
    """A conditional logit, shrunk towards zero."""
    tables = [(SOURCE_WEIGHTS[source], table(options, names), meant) for source, options, meant in data]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = SHRINKAGE * weights @ weights, 2 * SHRINKAGE * weights
        for weight, rows, meant in tables:
            chances = softmax(rows @ weights)
            total -= weight * np.log(chances[meant])
            gradient = gradient + weight * (chances @ rows - rows[meant])
        return total, gradient

    return minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x


def cross_validated(data: list[Example], names: list[str], folds: int = 5) -> list[int]:
    """The option read from each example by weights that were fitted without it, or -1."""
    weights = [
        fit([each for index, each in enumerate(data) if index % folds != fold], names)
        for fold in range(folds)
    ]
    chances = [
        softmax(table(each[1], names) @ weights[index % folds])[:-1] for index, each in enumerate(data)
    ]
    return [int(each.argmax()) if each.max() > 0.5 else -1 for each in chances]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=SHIPPED)
    arguments = parser.parse_args()
    data = examples(arguments.data)
    names = sorted({name for _, options, _ in data for option in options for name in option})
    weights = dict(zip(names, fit(data, names).round(3).tolist(), strict=True))
    arguments.out.write_text(json.dumps({"format": "mapop-reader/1", "weights": weights}, indent=1) + "\n")
    rows = []
    for title, used in (("all", names), ("without NLI", [name for name in names if "entails" not in name])):
        read = list(zip(data, cross_validated(data, used), strict=True))
        for source in SOURCE_WEIGHTS:
            pairs = [(option, each[2]) for each, option in read if each[0] == source]
            right = np.mean([option == meant for option, meant in pairs])
            wrong = np.mean([option not in (meant, -1) for option, meant in pairs])
            rows.append([title, source, len(pairs), f"{right:.1%}", f"{wrong:.1%}"])
    print_table(["Clues", "Replies left by the rules", "Count", "Right, cross-validated", "Wrong"], rows)


if __name__ == "__main__":
    main()
