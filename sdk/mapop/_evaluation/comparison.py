"""Comparing methods on the same questions."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from mapop._evaluation.metrics import Result, mean_with_margin
from mapop._evaluation.replay import as_method, narrowed, replay
from mapop_graphs.protocol import Protocol
from mapop_tools.errors import UsageError, unknown
from mapop_tools.files import write_file
from mapop_tools.hashing import content_key
from mapop_tools.limits import MAX_RECORDS, MAX_SAMPLES, check_count
from mapop_tools.pooling import product
from mapop_tools.pooling.policy import Policy
from mapop_tools.pooling.verdict import Rules
from mapop_tools.profiles.examples import Example, examples_of
from mapop_tools.profiles.fitting import fit
from mapop_tools.profiles.profile import Profile, as_profile
from mapop_tools.records.decision import Decision
from mapop_tools.settings import check_fields

PLAIN_METHODS = ("vote", "self-consistency", "linear", "pop")
FITTED_METHODS = ("vote", "best-agent", "isp", "ow", "log-linear", "pop")
COLUMNS = (
    "Method",
    "Accuracy %",
    "Gain",
    "Answered %",
    "Error %",
    "ECE",
    "Brier",
    "Calls",
    "Tokens",
    "Cost",
)


@dataclass(frozen=True)
class Evaluation:
    """Results by method, on the same questions. The first is the baseline."""

    results: dict[str, Result]
    examples: Sequence[Example] = field(repr=False)
    fitted_on: int = 0

    def __getitem__(self, method: str) -> Result:
        return self.results[method]

    def figures(self) -> dict[str, dict[str, Any]]:
        """Every figure, as plain data. Accuracy and gain have a 95% margin; usage is per question."""
        baseline, count = next(iter(self.results.values())), len(self.examples)
        return {
            name: {
                "accuracy": mean_with_margin(result.right),
                "gain": result.gain_over(baseline),
                **{
                    metric: getattr(result, metric)
                    for metric in ("coverage", "error", "ece", "ece_floor", "brier")
                },
                **{
                    spent: getattr(result.usage, spent) / count
                    for spent in ("calls", "waves", "tokens", "cost")
                },
            }
            for name, result in self.results.items()
        }

    def rows(self) -> list[list[str]]:
        """The figures as text, under `COLUMNS`."""
        return [
            [
                name,
                f"{100 * row['accuracy'][0]:.1f} ±{100 * row['accuracy'][1]:.1f}",
                f"{100 * row['gain'][0]:+.1f} ±{100 * row['gain'][1]:.1f}" if place else "",
                *(f"{100 * row[share]:.1f}" for share in ("coverage", "error")),
                *(f"{row[score]:.3f}" for score in ("ece", "brier")),
                f"{row['calls']:.1f}",
                f"{row['tokens']:,.0f}",
                f"{row['cost']:.4f}" if row["cost"] else "",
            ]
            for place, (name, row) in enumerate(self.figures().items())
        ]

    def save_report(self, path: str | Path) -> None:
        """Write one HTML file with the figures, plots and transcripts."""
        from mapop._evaluation.report import report

        write_file(Path(path), report(self).encode())


def result_of(name: str, decisions: Sequence[Decision], examples: Sequence[Example]) -> Result:
    """Decisions beside their right answers."""
    truths = [
        next(filter(example.is_right, decision.ranking), None)
        for decision, example in zip(decisions, examples, strict=True)
    ]
    return Result(name, decisions, truths)


def split(examples: Sequence[Example], fit_on: int, seed: int) -> tuple[list[Example], list[Example]]:
    """Random questions to fit on, and the rest. A question's text never lands on both sides."""
    check_count("fit_on", fit_on, MAX_RECORDS, least=0)
    texts = sorted(
        {each.evidence.question.text for each in examples}, key=lambda text: content_key(seed, text)
    )
    if fit_on >= len(texts):
        raise UsageError(f"Fitting on {fit_on} of {len(texts)} labelled questions leaves none to measure.")
    chosen = set(texts[:fit_on])
    return (
        [each for each in examples if each.evidence.question.text in chosen],
        [each for each in examples if each.evidence.question.text not in chosen],
    )


def named_methods(methods: Any, fitted: bool) -> dict[str, Protocol]:
    """Protocols by the names to report them under."""
    methods = (
        [methods] if isinstance(methods, str) else methods or (FITTED_METHODS if fitted else PLAIN_METHODS)
    )
    pairs = (
        methods.items()
        if isinstance(methods, Mapping)
        else ((getattr(each, "__name__", each), each) for each in methods)
    )
    return {str(name): as_method(method) for name, method in pairs}


def can_replay(protocol: Protocol) -> bool:
    """Whether a protocol only chooses among, and pools, the replies of one plain round."""
    sampling = protocol.strategies["sampling"]
    asks_otherwise = hasattr(sampling, "request") or hasattr(sampling, "draw") or protocol.roles
    return protocol.rounds == 1 and not (protocol.judge or protocol.stages or asks_otherwise)


def check_settings(
    protocols: Mapping[str, Protocol], fit_on: int, profile: Any, **policy: Any
) -> tuple[Profile | None, Policy]:
    """The profile and the policy, if the methods can run with them."""
    check_fields(policy, [each.name for each in fields(Policy)])
    given, asked = as_profile(profile), Policy(**policy)
    if given and fit_on:
        raise UsageError("Give a profile or a number of questions to fit on, not both.")
    needy = [
        name
        for name, each in protocols.items()
        if getattr(each.strategies["aggregate"], "needs_profile", False)
    ]
    if (needy or asked.guarantees) and not (given or fit_on):
        raise UsageError(
            f"{needy[0] if needy else 'A guarantee'} needs a profile, or questions to fit one on."
        )
    return given, asked


def _panels(agents: Sequence[Any], everyone: Sequence[str]) -> list[list[str]]:
    panels = []
    for chosen in agents:
        if isinstance(chosen, int):
            check_count("The number of agents", chosen, len(everyone))
        panels.append(
            list(
                everyone[:chosen]
                if isinstance(chosen, int)
                else [chosen]
                if isinstance(chosen, str)
                else chosen
            )
        )
        for name in set(panels[-1]) - set(everyone):
            raise unknown("agent", name, everyone)
    return panels


def evaluate(
    records: Iterable[Any],
    methods: Sequence[Any] | Mapping[str, Any] = (),
    *,
    fit_on: int = 0,
    profile: Profile | str | Path | None = None,
    agents: Sequence[int | Sequence[str]] = (),
    samples: Sequence[int] = (),
    seed: int = 0,
    **policy: Any,
) -> Evaluation:
    """Replay methods on recorded replies. No agent is called.

    Args:
        records: As for `fit`. Those with no `answer` are left out.
        methods: Aggregators or protocols, in a list or by name. The first is the baseline.
        fit_on: How many questions to set aside for fitting a profile.
        profile: A profile that was fitted on other questions.
        agents: A sweep: each entry is a list of names, or a number for the first so many.
        samples: A sweep: each entry is the most samples that an agent may give.
        seed: Chooses the questions to fit on.
        policy: `min_confidence`, `max_error`, `coverage` or `quorum`. Guarantees apply to `pop` alone.
    """
    protocols = named_methods(methods, bool(profile or fit_on))
    given, asked = check_settings(protocols, fit_on, profile, **policy)
    for count in samples:
        check_count("samples", count, MAX_SAMPLES)
    labelled = [example for example in examples_of(records) if example.gold is not None]
    if not labelled:
        raise UsageError("No record has an 'answer' to measure against.")
    fitting, measured = split(labelled, fit_on, seed)
    everyone = list(dict.fromkeys(turn.agent for each in labelled for turn in each.evidence.transcript))
    results = {}
    sweeps: list[Sequence[Any]] = [_panels(agents, everyone) or [None], samples or [None]]
    for panel, most in itertools.product(*sweeps):
        rows = [narrowed(example, panel, most) for example in measured]
        fitted = fit([narrowed(example, panel, most) for example in fitting]) if fitting else given
        voters = {voter for row in rows for voter in row.evidence.voters}
        sweep = (f", {', '.join(panel) if len(panel) == 1 else f'{len(panel)} agents'}" if panel else "") + (
            f", x{most}" if most else ""
        )
        for name, protocol in protocols.items():
            aggregator = protocol.strategies["aggregate"]
            exact = aggregator is product.pop and not getattr(
                protocol.strategies["sampling"], "stops_early", False
            )
            rules = Rules(
                aggregator, voters, asked if exact else replace(asked, max_error=None, coverage=None), fitted
            )
            if not can_replay(protocol) and not any(
                turn.heard for row in rows for turn in row.evidence.transcript
            ):
                raise UsageError(
                    f"{name} asks its own questions, so these records cannot stand in. Run it live."
                )
            title = name + sweep
            while title in results:
                title += "'"
            results[title] = result_of(title, [replay(protocol, rules, row) for row in rows], rows)
    return Evaluation(results, measured, len(fitting))
