"""Calls and accuracy of each stopping rule, replayed on questions apart from the fit.

python -m benchmarks.adaptive DATA [--orders 5]
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import print_table
from benchmarks.pooling import panel
from mapop import Profile, Protocol, fit
from mapop.evaluation import Result, evaluate, mean_with_margin, read_records

SETS = {
    "one model, 40 samples": ("exams.1-model-x40", slice(None), 40),
    "five agents, 5 samples each": ("exams.6-agents-x10", slice(1, 6), 5),
}
FOLDS = 3


def _reordered(example: Any, order: int) -> dict[str, Any]:
    """A record with each agent's samples in a random order, since the files sort them by temperature."""
    evidence, luck = example.evidence, random.Random(f"{order}{example.evidence.question.text}")
    turns = [
        turn.model_copy(update={"sample": sample})
        for samples in evidence.final.values()
        for sample, turn in enumerate(luck.sample(samples, len(samples)))
    ]
    return {
        "question": evidence.question.text,
        "options": evidence.question.options,
        "answer": example.gold,
        "transcript": turns,
    }


def _methods(profile: Profile) -> dict[str, Any]:
    best = max(profile.agents, key=lambda name: profile.agents[name].accuracy)
    tolerances = {
        f"adaptive, tolerance {each}": Protocol(sampling={"name": "adaptive", "tolerance": each})
        for each in (0.005, 0.01)
    }
    return {
        "every sample, counted": "self-consistency",
        "every sample, fitted": "pop",
        "Beta rule": "adaptive-consistency",
        "ESC": "esc",
        "lead of three": Protocol("self-consistency", sampling="lead"),
        "best agent three times": Protocol(
            "self-consistency", sampling=lambda progress: {} if progress.wave else {best: 3}
        ),
        "adaptive-k": "adaptive-k",
        "adaptive": "adaptive",
        **tolerances,
    }


def _rows(examples: list[Any], orders: int) -> Iterator[list[object]]:
    texts = sorted({example.evidence.question.text for example in examples})
    fold_of = {text: place % FOLDS for place, text in enumerate(random.Random(0).sample(texts, len(texts)))}
    decisions, truths = defaultdict(list), defaultdict(list)
    for fold in range(FOLDS):
        profile = fit([each for each in examples if fold_of[each.evidence.question.text] != fold])
        measured = [each for each in examples if fold_of[each.evidence.question.text] == fold]
        records = read_records([_reordered(each, order) for each in measured for order in range(orders)])
        for name, result in evaluate(records, _methods(profile), profile=profile).results.items():
            decisions[name] += result.decisions
            truths[name] += result.truths
    results = [Result(name, decisions[name], truths[name]) for name in decisions]
    for result in results:
        # A question's orders are averaged first, so that the margin counts each question once.
        gain, margin = mean_with_margin((result.right - results[0].right).reshape(-1, orders).mean(axis=1))
        waves = np.array([decision.usage.waves for decision in result.decisions])
        calls = result.usage.calls / len(waves)
        yield [
            result.name,
            f"{calls:.1f}",
            f"{waves.mean():.1f} / {waves.max()}",
            f"{100 * result.accuracy:.1f}",
            f"{100 * gain:+.1f} ±{100 * margin:.1f}",
            f"{result.ece:.3f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--orders", type=int, default=5)
    given = parser.parse_args()
    for title, source in SETS.items():
        print_table(
            [title, "Calls", "Waves, mean / most", "Accuracy", "Gain", "ECE"],
            _rows(panel(given.data, *source), given.orders),
        )


if __name__ == "__main__":
    main()
