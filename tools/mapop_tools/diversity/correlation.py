"""Path correlation in recorded questions."""

import math
from collections.abc import Sequence
from statistics import mode

import numpy as np

from mapop_tools.diversity.formulas import path_correlation
from mapop_tools.pooling.evidence import Vector
from mapop_tools.profiles.examples import Example


def correctness(examples: Sequence[Example], agent: str) -> Vector:
    """Right and wrong by question and sample, on the questions where the agent gave its usual samples."""
    rows = []
    for example in examples:
        if turns := example.evidence.final.get(agent):
            target, places = example.target, map(example.evidence.index, turns)
            rows.append([place is not None and target[place] == 1 for place in places])
    usual = mode(map(len, rows)) if rows else 0
    return np.array([row[:usual] for row in rows if len(row) >= usual], dtype=float)


def within_agent_correlation(examples: Sequence[Example]) -> float | None:
    """The mean path correlation of the agents that gave several samples, or None if it cannot be measured."""
    tables = (
        correctness(examples, agent)
        for agent in sorted({name for each in examples for name in each.evidence.final})
    )
    measured = [c for table in tables if table.shape[1] > 1 and not math.isnan(c := path_correlation(table))]
    return float(np.mean(measured)) if measured else None
