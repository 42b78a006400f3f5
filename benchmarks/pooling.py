"""Accuracy, calibration and the error bound of each aggregator, on recorded replies.

python -m benchmarks.pooling DATA [--splits 3] [--part panels|guarantee|open|debates]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import print_table, recorded
from mapop import fit
from mapop.evaluation import Result, evaluate, mean_with_margin, narrowed, read_records, split

PANELS = {
    "mmlu-pro 1-5": ("mmlu-pro.12-models", slice(0, 5)),
    "mmlu-pro 7-11": ("mmlu-pro.12-models", slice(6, 11)),
    "mmlu-pro all": ("mmlu-pro.12-models", slice(None)),
    "exams 2-6": ("exams.9-models", slice(1, 6)),
    "exams 5-9": ("exams.9-models", slice(4, 9)),
    "medical": ("medical.4-agents", slice(None)),
}
OPEN = {"gsm8k": ("gsm8k.8-models", slice(None)), "math": ("math.8-models", slice(None))}
FIT_ON = 250
MOST_MEASURED = 1_300
ABLATIONS = {
    "pop, votes only": (),
    "pop, without option wording": ("pairs", "labels", "subject", "reasoning"),
}


@cache
def _read(data: Path, name: str) -> tuple[list[str], list[Any]]:
    rows = recorded(data, name)
    return list(rows[0].get("responses", ())), read_records(rows)


def panel(data: Path, name: str, members: slice, samples: int | None = None) -> list[Any]:
    """A file's questions with some of its agents. Each file is read once."""
    agents, examples = _read(data, name)
    return [narrowed(example, agents[members], samples) for example in examples]


def _one_split(examples: Sequence[Any], seed: int) -> dict[str, Result]:
    fitting, rest = split(examples, FIT_ON, seed)
    measured = [rest[at] for at in np.random.default_rng(seed).permutation(len(rest))[:MOST_MEASURED]]
    profile = fit(fitting)
    plain = {"vote": "vote", "linear": "linear", "pop, no profile": "pop"}
    results = evaluate(measured, {**plain, "untempered product": {"aggregate": _untempered}}).results
    results |= evaluate(measured, {"pop, no labels": "pop"}, profile=fit(fitting, labels=False)).results
    agents = [[name] for name in profile.agents]
    alone = max(
        evaluate(fitting, ["vote"], agents=agents).results.items(), key=lambda pair: pair[1].accuracy
    )[0]
    best = [[alone.removeprefix("vote, ")]]
    [results["best agent alone"]] = evaluate(
        measured, ["best-agent"], profile=profile, agents=best
    ).results.values()
    results |= evaluate(measured, ["best-agent", "isp", "ow", "log-linear"], profile=profile).results
    for name, clues in ABLATIONS.items():
        results |= evaluate(measured, {name: "pop"}, profile=fit(fitting, clues=clues)).results
    return results | evaluate(measured, {"pop, fitted": "pop"}, profile=profile).results


def _untempered(evidence: Any) -> Any:
    """The product of posteriors that give a stated answer 70%."""
    rest = 0.3 / (evidence.width - 1)
    return np.prod(
        [rest + (0.7 - rest) * counts / counts.sum() for counts in evidence.counts.values()], axis=0
    )


def compare(data: Path, panels: dict[str, tuple[str, slice]], splits: int) -> None:
    """Each method on each panel, averaged over random splits."""
    figures: dict[str, list[list[list[float]]]] = defaultdict(list)
    for source in panels.values():
        examples, runs = panel(data, *source), defaultdict(list)
        for seed in range(splits):
            results = _one_split(examples, seed)
            for name, result in results.items():
                runs[name].append(
                    [
                        result.accuracy,
                        *result.gain_over(results["vote"]),
                        result.ece,
                        result.ece_floor,
                        result.brier,
                    ]
                )
        for name, run in runs.items():
            figures[name].append(run)

    def rows() -> Iterator[list[str]]:
        for name, runs in figures.items():
            by_panel = np.mean(runs, axis=1)
            accuracy, gain, _, ece, floor, brier = by_panel.mean(axis=0)
            # One split's margin, as if the panels were independent; the splits share their questions.
            margin = np.sqrt((by_panel[:, 2] ** 2).sum()) / len(by_panel)
            each = (f"{100 * value:.1f}" for value in by_panel[:, 0])
            yield [
                name,
                *each,
                f"{100 * accuracy:.1f}",
                f"{100 * gain:+.1f} ±{100 * margin:.1f}",
                f"{ece:.3f}",
                f"{floor:.3f}",
                f"{brier:.3f}",
            ]

    print_table(["Method", *panels, "Mean", "Gain", "ECE", "Floor", "Brier"], rows())


def guarantee(data: Path, splits: int) -> None:
    """`max_error=0.2` and `coverage=0.9` with 1,000 labels."""
    examples = panel(data, *PANELS["mmlu-pro all"])

    def rows() -> Iterator[list[object]]:
        for seed in range(splits):
            result = evaluate(examples, ["pop"], fit_on=1_000, seed=seed, max_error=0.2, coverage=0.9)["pop"]
            sets = [decision.answer_set or [] for decision in result.decisions]
            held = np.mean([truth in kept for truth, kept in zip(result.truths, sets, strict=True)])
            yield [
                seed,
                f"{result.coverage:.1%}",
                f"{result.error:.1%}",
                f"{held:.1%}",
                f"{np.mean(list(map(len, sets))):.1f}",
            ]

    print_table(["Split", "Answered", "Error", "Truth in the set", "Set size"], rows())


def debates(data: Path) -> None:
    """Whether agreement that came from a debate is worth as much as agreement from the start."""
    result = evaluate(_read(data, "debates.small-models")[1], ["pop"])["pop"]
    agreed = np.array(
        [
            len({turn.answer for turn in each.transcript if turn.round == each.transcript[-1].round}) == 1
            for each in result.decisions
        ]
    )
    from_start = np.array([each.unanimous for each in result.decisions])
    groups = {
        "from the start": from_start,
        "after debating": agreed & ~from_start,
        "never": ~agreed & ~from_start,
    }
    print_table(
        ["The agents agreed", "Debates", "Right", "Confidence"],
        (
            [
                name,
                kept.sum(),
                "{:.0%} ±{:.0%}".format(*mean_with_margin(result.right[kept])),
                f"{result.confidence[kept].mean():.0%}",
            ]
            for name, kept in groups.items()
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--part", choices=["panels", "guarantee", "open", "debates"], action="append")
    given = parser.parse_args()
    parts = {
        "panels": lambda: compare(given.data, PANELS, given.splits),
        "guarantee": lambda: guarantee(given.data, given.splits),
        "open": lambda: compare(given.data, OPEN, given.splits),
        "debates": lambda: debates(given.data),
    }
    for part in given.part or parts:
        parts[part]()


if __name__ == "__main__":
    main()
