"""Fitting a profile to recorded questions."""

from collections.abc import Collection, Iterable, Sequence
from statistics import mode
from typing import Any

import numpy as np

from mapop_tools.diversity.correlation import within_agent_correlation
from mapop_tools.errors import UsageError, unknown
from mapop_tools.hashing import content_key
from mapop_tools.limits import MAX_AGENTS, check_size
from mapop_tools.pooling import product
from mapop_tools.pooling.aggregators import distribution
from mapop_tools.pooling.evidence import Evidence, Vector, leaders
from mapop_tools.profiles import unlabelled
from mapop_tools.profiles.examples import Example, examples_of
from mapop_tools.profiles.fitted_pool import CLUES, FittedPool, accuracies, blank_pool
from mapop_tools.profiles.guarantee import Guarantee
from mapop_tools.profiles.profile import FEWEST_FOR_GUARANTEE, AgentProfile, PilotRow, Profile
from mapop_tools.profiles.regression import Prior, fit_weights
from mapop_tools.records.turn import Turn

FEWEST_RECORDS = 20
_GUARANTEE_FIT_SHARE = 0.3
"""Most labels go to the test, because its margin costs more answers than a weaker pool does."""
_SUBSETS = 3_000
_MOST_PILOT_ROWS = 1_000


def fit(records: Iterable[Any], *, labels: bool = True, clues: Collection[str] = CLUES) -> Profile:
    """Learn how far to trust each agent.

    Args:
        records: Dicts with `question`, `options`, `answer` and `responses`, or from `Decision.to_record`.
        labels: False ignores `answer`, and judges the agents by their agreement. So do records with none.
        clues: Which of `pairs`, `labels`, `subject`, `reasoning` and `wording` to use beside the votes.
    """
    for clue in set(clues) - set(CLUES):
        raise unknown("clue", clue, CLUES)
    examples = [example for example in examples_of(records) if example.evidence.counts]
    # Sorted by content, so that the order of the records changes nothing.
    examples.sort(key=lambda each: content_key(each.evidence.question.text, sorted(each.evidence.candidates)))
    labelled = [example for example in examples if labels and example.gold is not None]
    used = labelled or examples
    if len(used) < FEWEST_RECORDS:
        raise UsageError(
            f"Too few {'labels' if labelled else 'records'}: {len(used)} questions have "
            f"{'a label and ' if labelled else ''}a reply that commits, and a fit needs {FEWEST_RECORDS}."
            + (" Pass labels=False to fit without them." if len(examples) >= FEWEST_RECORDS else "")
        )
    names = sorted({agent for example in used for agent in example.evidence.final})
    check_size("The panel", len(names), MAX_AGENTS, "agents")
    rows = [example.evidence for example in used]
    targets = [example.target for example in labelled] or unlabelled.guessed_truths(rows, names)
    accuracy = accuracies(used, targets, names)
    agents = _describe_agents(rows, targets, names, accuracy)
    clues = [clue for clue in CLUES if labelled and clue in clues]
    partial = _partial_pool(rows, targets, blank_pool(used, accuracy, names, {"reasoning"} & {*clues}))
    profile = Profile(
        agents=agents,
        labels=len(labelled),
        rounds=sorted({turns[0].round + 1 for evidence in rows for turns in evidence.final.values()}),
        kinds=sorted({"open" if evidence.question.options is None else "options" for evidence in rows}),
        whole=_whole_pool(used, targets, names, clues),
        partial=partial,
        pilot=_pilot([example.evidence for example in examples], agents, partial),
        correlation=within_agent_correlation(labelled),
    )
    return profile.model_copy(update={"guarantee": _guarantee(profile, labelled, targets, clues)})


def _describe_agents(
    rows: Sequence[Evidence], targets: Sequence[Vector], names: Sequence[str], accuracy: Vector
) -> dict[str, AgentProfile]:
    agreed, exponents = unlabelled.agreement(rows, names), _exponents(rows, targets, names)
    agents = {}
    for at, name in enumerate(names):
        spoken = [evidence.final[name] for evidence in rows if name in evidence.final]
        agents[name] = AgentProfile(
            accuracy=accuracy[at],
            agreement={other: agreed[at, place] for place, other in enumerate(names) if other != name},
            exponent=exponents[at],
            samples=mode(map(len, spoken)),
            model=mode(turns[0].model for turns in spoken),
            variant=mode(turns[0].variant for turns in spoken),
        )
    return agents


def _exponents(rows: Sequence[Evidence], targets: Sequence[Vector], names: Sequence[str]) -> Vector:
    """The weights of the log-linear opinion pool."""
    from scipy import sparse

    def logs(evidence: Evidence) -> Vector:
        beliefs = product.posteriors(evidence)
        return np.log([beliefs.get(name, np.ones(evidence.width)) for name in names]).T

    features = sparse.csr_array(np.concatenate([logs(evidence) for evidence in rows]))
    return np.maximum(
        fit_weights(features, targets, [Prior("agent", 0.5, len(names) ** -0.5)] * len(names)), 0
    )


def _whole_pool(
    examples: Sequence[Example], targets: Sequence[Vector], names: Sequence[str], clues: Collection[str]
) -> FittedPool:
    blank = blank_pool(examples, accuracies(examples, targets, names), names, clues)
    return blank.fitted([each.evidence for each in examples], targets)


def _partial_pool(rows: Sequence[Evidence], targets: Sequence[Vector], blank: FittedPool) -> FittedPool:
    """A pool fitted on random subsets of each question's samples, so that it is calibrated on any number."""
    random, repeats = np.random.default_rng(0), -(-_SUBSETS // len(rows))
    subsets = []
    for evidence in rows:
        samples = [turn for turns in evidence.final.values() for turn in turns if turn.answer is not None]
        # Evenly spread on a log scale: most early stops come after a few samples.
        for size in np.exp(random.uniform(0, np.log(len(samples) + 1), repeats)).astype(int):
            subsets.append(evidence.only([samples[at] for at in random.permutation(len(samples))[:size]]))
    return blank.fitted(subsets, [target for target in targets for _ in range(repeats)], repeats)


def _pilot(rows: Sequence[Evidence], agents: dict[str, AgentProfile], pool: FittedPool) -> list[PilotRow]:
    pilot = []
    for evidence in rows[:_MOST_PILOT_ROWS]:
        answers, merits = {}, {}
        for name, agent in agents.items():
            turns = [*evidence.final.get(name, ()), *[Turn(agent=name)] * agent.samples][: agent.samples]
            answers[name] = [-1 if (index := evidence.index(turn)) is None else index for turn in turns]
            merits[name] = [round(pool.merit(evidence, turn), 2) for turn in turns]
        pilot.append(PilotRow(width=evidence.width, answers=answers, merits=merits))
    return pilot


def _guarantee(
    profile: Profile, labelled: Sequence[Example], targets: Sequence[Vector], clues: Collection[str]
) -> Guarantee | None:
    # A question that is recorded twice is one piece of evidence, and must not land on both sides.
    distinct = {
        (
            example.evidence.question.text,
            *sorted(example.evidence.candidates if example.evidence.question.options else ()),
        ): (example, target)
        for example, target in zip(labelled, targets, strict=False)
        if profile.lapse(example.evidence) is None
    }
    if len(distinct) < FEWEST_FOR_GUARANTEE:
        return None
    examples, truths = zip(*distinct.values(), strict=True)
    split = round(len(examples) * _GUARANTEE_FIT_SHARE)
    # The subject is left out, so that the bound holds whether or not a caller gives one.
    pool = _whole_pool(
        examples[:split],
        truths[:split],
        sorted(profile.agents),
        [clue for clue in clues if clue != "subject"],
    )
    outcomes, guarded = [], profile.model_copy(update={"whole": pool})
    for example, truth in zip(examples, truths, strict=True):
        seen = example.evidence
        evidence = Evidence(seen.question, seen.transcript, voters=seen.voters, profile=guarded)
        listed = distribution(product.pop, evidence)[: len(evidence.candidates)]
        top = leaders(listed)
        outcomes.append(
            (float(listed.max()), len(top) == 1 and truth[top[0]] == 1, float(listed @ truth[: len(listed)]))
        )
    fitted = tuple(confidence for confidence, _, _ in outcomes[:split])
    return Guarantee(pool=pool, fitted_confidence=fitted, held_out=tuple(outcomes[split:]))
