"""Train the shipped Deep Sets heads: python -m benchmarks.train_calibrator DATA_FOLDER"""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from benchmarks.common import Row, print_table, recorded
from benchmarks.scored_replies import cached, exams, free_form, question_of, turn_of
from mapop.scoring import CosineScorer, DeepSets, ModelScorer, NliScorer, PaperScorer

SHIPPED = Path(__file__).parent.parent / "tools" / "mapop_tools" / "scoring" / "weights"
SIZES = (2, 3, 4, 4, 5, 5, 7, 10, 10, 20, 50, 100)
STEPS = 1200

Example = tuple[np.ndarray, int]
"""One reply's features, shaped (options, channels), and the right option."""


def one_reply_each(rows: list[Row]) -> list[tuple[Row, str, int]]:
    """A reply to each question, from the agents in turn, with the right option."""
    return [
        (
            row,
            list(row["responses"].values())[index % len(row["responses"])][0],
            row.get("gold", row["answer"]),
        )
        for index, row in enumerate(rows)
    ]


def examples(scorer: ModelScorer, replies: list[tuple[Row, str, int]]) -> list[Example]:
    """The features of the replies that this scorer scores."""
    turns = [(row, turn_of(row, reply), gold) for row, reply, gold in replies]
    return [
        (scorer.features(question_of(row), [turn])[0], gold)
        for row, turn, gold in turns
        if scorer.wants(turn)
    ]


def resized(example: Example, size: int, random: np.random.Generator) -> np.ndarray:
    """The example with this many options, the right one first, by dropping or repeating its weak options."""
    features, gold = example
    kept = list(dict.fromkeys([gold, int(features[:, -1].argmax())]))
    weak = [index for index in random.permutation(len(features)) if index not in kept]
    return features[[*kept, *np.resize(weak or [features[:, -1].argmin()], size - len(kept))]]


def train(data: list[Example], seed: int = 0) -> DeepSets:
    """Fit a head by cross-entropy, with the paper's widths and optimiser."""
    random, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    scale = np.concatenate([features for features, _ in data]).std(axis=0)
    batches = {
        size: np.array([resized(each, size, random) for each in data * 2]) / scale for size in set(SIZES)
    }
    shapes: dict[str, tuple[int, ...]] = {"output": (64,), "linear": (len(scale),)}
    for layer, shape in (("first", (len(scale), 32)), ("second", (32, 64))):
        shapes |= {f"{layer}.{part}": shape for part in ("own", "mean", "max")} | {f"{layer}.bias": shape[1:]}
    weights = {
        name: (torch.randn(shape, generator=generator) * 0.5 / shape[0] ** 0.5).requires_grad_()
        for name, shape in shapes.items()
    }
    optimiser = torch.optim.SGD(weights.values(), lr=0.01, momentum=0.9, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in range(STEPS):
        optimiser.zero_grad()
        for size in random.choice(SIZES, 4):
            batch = torch.tensor(random.choice(batches[size], 64), dtype=torch.float32)
            (-_logits(weights, batch).log_softmax(dim=1)[:, 0].mean() / 4).backward()
        optimiser.step()
        schedule.step()
        with torch.no_grad():
            # With no negative weight on an option's own path, a higher score never gets a lower probability.
            for name, least in (("first.own", 0), ("second.own", 0), ("output", 0), ("linear", 0.02)):
                weights[name].clamp_(min=least)
    fitted = {name: values.detach().numpy() for name, values in weights.items()}
    fitted |= {name: fitted[name] / scale[:, None] for name in ("first.own", "first.mean", "first.max")}
    return DeepSets(
        fitted | {"linear": fitted["linear"] / scale, "temperature": np.array([temperature(data)])}
    )


def _logits(weights: dict[str, torch.Tensor], scores: torch.Tensor) -> torch.Tensor:
    """`DeepSets.logits` for a batch, with gradients."""
    hidden = scores
    for layer in ("first", "second"):
        own, mean, most, bias = (weights[f"{layer}.{part}"] for part in ("own", "mean", "max", "bias"))
        context = hidden.mean(dim=1, keepdim=True) @ mean + hidden.amax(dim=1, keepdim=True) @ most + bias
        hidden = (hidden @ own + context).relu()
    return hidden @ weights["output"] + scores @ weights["linear"]


def softmax_loss(data: list[Example], over: float) -> float:
    """The log loss of a softmax of the scores over a temperature."""
    return -float(np.mean([log_softmax(features[:, 0] / over)[gold] for features, gold in data]))


def temperature(data: list[Example]) -> float:
    """The temperature with the least log loss."""
    return minimize_scalar(lambda over: softmax_loss(data, over), bounds=(0.005, 50), method="bounded").x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=SHIPPED)
    arguments = parser.parse_args()
    data = arguments.data
    # As many questions as the paper trains on; whole replies on its model are costly.
    few = one_reply_each(exams(data)[0]) + one_reply_each(free_form(data)[0][:45])
    more = (
        few
        + one_reply_each(free_form(data)[0][45:300])
        + one_reply_each(recorded(data, "mmlu-pro.12-models")[:200])
    )
    arguments.out.mkdir(exist_ok=True)
    rows = []
    for scorer, replies in ((PaperScorer(), few), (NliScorer(), more), (CosineScorer(), more)):
        scored = examples(cached(scorer), replies)
        train(scored).save(arguments.out / f"{scorer.head}.safetensors")
        fit, held = [each for index, each in enumerate(scored) if index % 3], scored[::3]
        head = train(fit)
        losses = (
            softmax_loss(held, 1),
            softmax_loss(held, temperature(fit)),
            -np.mean([log_softmax(head.logits(features))[gold] for features, gold in held]),
        )
        rows.append([scorer.head, len(scored), *(f"{loss:.3f}" for loss in losses)])
    print_table(["Head", "Replies", "Held-out log loss: softmax", "Temperature", "Deep Sets"], rows)


if __name__ == "__main__":
    main()
