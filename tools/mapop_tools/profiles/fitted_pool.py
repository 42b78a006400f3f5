"""The fitted pool: a log-linear model of which candidate is right."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from mapop_tools.pooling.evidence import Evidence, Vector, softmax
from mapop_tools.profiles.clues import MANNERS, manner, option_clues
from mapop_tools.profiles.examples import Example
from mapop_tools.profiles.regression import Prior, fit_weights
from mapop_tools.profiles.tallies import SHARED, count_table, damped, sample_weights, tally_features
from mapop_tools.records.turn import Turn

CLUES = ("pairs", "labels", "subject", "reasoning", "wording")
"""The kinds of feature beyond each agent's votes."""

_PRIORS = {
    "votes": Prior("votes", 2.0, 1.0),
    "skill": Prior("skill", 1.0, 1.0),
    "share": Prior("share", 1.0),
    "root": Prior("root", 0.7, 0.3),
    "log": Prior("log", 0.5),
    "given": Prior("given", 0.5),
    # These two let agents that really are independent add up in full.
    "count": Prior("count", 0.08),
    "skilled-count": Prior("count", 0.08),
    "agent": Prior("agent", 0.6),
    "open": Prior("open", 1.0),
    "pairs": Prior("pairs", 0.6),
    "labels.rate": Prior("labels.rate", 0.5),
    "labels.agent": Prior("labels.agent", 0.3),
    "subject.all": Prior("subject.all", 0.15),
    "subject.agent": Prior("subject.agent", 0.3),
    "reasoning.length": Prior("manner", 0.1, -0.05),
    "reasoning.mismatch": Prior("manner", 0.12, -0.15),
    "reasoning.hedging": Prior("manner", 0.12, -0.1),
    "reasoning.arithmetic": Prior("manner", 0.1),
    "reasoning.variety": Prior("manner", 0.15),
    "reasoning.names": Prior("support", 0.3, 0.1),
    "reasoning.names-own": Prior("support", 0.3, 0.1),
    "reasoning.reaches": Prior("support", 0.3),
    "reasoning.reaches-own": Prior("support", 0.4, 0.5),
    "wording.numeric": Prior("numeric", 0.2),
    "wording.long": Prior("wording", 0.4),
    "wording.typical": Prior("wording", 0.6),
    "wording.echo": Prior("wording", 0.7),
    "wording.middle": Prior("middle", 0.8),
}
"""By the part of a feature's name before any colon."""

_REASONING = [f"reasoning.{name}" for name in (*MANNERS, "names", "reaches", "names-own", "reaches-own")]
_MOST_FEATURES = 800
_FEWEST_ROWS = 8
"""A subject, label or pair must appear in this many rows to get a weight."""
_MOST_PAIRED_AGENTS = 20


class FittedPool(BaseModel):
    """Weights, and what is needed to compute their features."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    agents: list[str]
    skill: list[Annotated[float, Field(ge=-30, le=30)]]
    """Each agent's log odds of being right, less the panel's mean."""
    manners: list[list[tuple[float, float]]] = []
    """For each agent, the mean and spread of each manner of its replies."""
    clues: list[str] = []
    weights: dict[str, float] = {}

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        count = len(self.agents)
        manners = [len(MANNERS)] * count if "reasoning" in self.clues else []
        if len(self.skill) != count or list(map(len, self.manners)) != manners:
            raise ValueError("its lists do not match its agents")
        return self

    @property
    def tally_names(self) -> list[str]:
        """The names of the features that come from counts alone."""
        return [*SHARED, *(f"agent:{agent}" for agent in self.agents)]

    def tally_logits(self, counts: Vector) -> Vector:
        """Log weights from counts alone, for one question or a stack of them."""
        weights = [self.weights.get(name, 0.0) for name in self.tally_names]
        return tally_features(counts, np.array(self.skill)) @ weights

    def probabilities(self, evidence: Evidence, counts: Vector | None = None) -> Vector:
        """The chance that each candidate is right."""
        counts = count_table(evidence, self.agents) if counts is None else counts
        logits = self.tally_logits(counts)
        for name, values in self._clue_features(evidence, counts):
            logits += self.weights.get(name, 0.0) * values
        return softmax(logits)

    def _clue_features(self, evidence: Evidence, counts: Vector) -> Iterator[tuple[str, Vector]]:
        """Named features. A name that comes twice is summed."""
        question, votes = evidence.question, damped(counts)
        votes = votes / np.sqrt(max(votes.sum(), 1))
        present = [(at, agent) for at, agent in enumerate(self.agents) if agent in evidence.counts]
        if question.options is None and self.clues:
            yield "open", (counts.sum(axis=1) > 0).astype(float)
        if "pairs" in self.clues and len(self.agents) <= _MOST_PAIRED_AGENTS:
            for (one, first), (other, second) in itertools.combinations(present, 2):
                yield f"pairs:{first}|{second}", votes[:, one] * votes[:, other]
        if "subject" in self.clues and question.subject:
            yield f"subject.all:{question.subject}", votes.sum(axis=1)
            for at, agent in present:
                yield f"subject.agent:{question.subject}|{agent}", votes[:, at]
        if "labels" in self.clues and question.options:
            for place, (label, only) in enumerate(
                zip(evidence.candidates, np.eye(evidence.width), strict=True)
            ):
                yield f"labels.rate:{label}", only
                for at in np.flatnonzero(votes[place]).tolist():
                    yield f"labels.agent:{label}|{self.agents[at]}", only * votes[place, at]
        if "wording" in self.clues and question.options:
            options = option_clues(question)
            yield from ((f"wording.{name}", values) for name, values in options.wording().items())
            yield "wording.numeric", votes.sum(axis=1) * options.numeric
        if "reasoning" in self.clues:
            # Only the shares of an agent's samples matter here, so the counts may have been scaled.
            weights = sample_weights(counts) * counts.sum(axis=0)
            total = np.zeros((len(_REASONING), evidence.width))
            for at, agent in present:
                turns = [turn for turn in evidence.final[agent] if turn.answer is not None]
                for turn in turns:
                    total += weights[at] / len(turns) * self._reply_features(evidence, at, turn)
            yield from zip(_REASONING, total, strict=True)

    def _reply_features(self, evidence: Evidence, at: int, turn: Turn) -> Vector:
        features, index = np.zeros((len(_REASONING), evidence.width)), evidence.index(turn)
        usual, spread = np.array(self.manners[at]).T
        # Clipped, so that a reply unlike any in the fit cannot turn its vote upside down.
        features[:-4, index] = ((manner(turn.text) - usual) / (spread + 0.2)).clip(-3, 3)
        if evidence.question.options:
            features[-4:-2] = option_clues(evidence.question).support(turn.text)
            features[-2:, index] = features[-4:-2, index]
        # Clues in a better agent's reply count for more.
        trust = [math.exp(1.5 * skill) for skill in self.skill]
        return features * (trust[at] * len(trust) / sum(trust))

    def merit(self, evidence: Evidence, turn: Turn) -> float:
        """The log odds that a reply's reasoning adds to its own answer."""
        if "reasoning" not in self.clues or (index := evidence.index(turn)) is None:
            return 0.0
        weights = [self.weights.get(name, 0.0) for name in _REASONING]
        return float(weights @ self._reply_features(evidence, self.agents.index(turn.agent), turn)[:, index])

    def fitted(self, rows: Sequence[Evidence], targets: Sequence[Vector], repeats: float = 1) -> Self:
        """This pool with its weights fitted."""
        from scipy import sparse

        tables = [count_table(evidence, self.agents) for evidence in rows]
        tallies = np.concatenate([tally_features(counts, np.array(self.skill)) for counts in tables])
        cells: dict[str, list[Any]] = defaultdict(list)
        start = 0
        for evidence, counts in zip(rows, tables, strict=True):
            for name, values in self._clue_features(evidence, counts):
                if (places := values.nonzero()[0]).size:
                    cells[name].append((start + places, values[places]))
            start += len(counts)
        common = Counter(
            {name: len(cells[name]) for name in sorted(cells) if len(cells[name]) >= _FEWEST_ROWS}
        )
        kept = [name for name, _ in common.most_common(_MOST_FEATURES)]
        columns = [sparse.csc_array(tallies)]
        for name in kept:
            places, values = map(np.concatenate, zip(*cells[name], strict=True))
            columns.append(sparse.csc_array((values, places, [0, len(places)]), shape=(start, 1)))
        names = [*self.tally_names, *kept]
        priors = [_PRIORS[name.partition(":")[0]] for name in names]
        weights = fit_weights(sparse.hstack(columns, format="csr"), targets, priors, repeats)
        return self.model_copy(update={"weights": dict(zip(names, weights.tolist(), strict=True))})


def accuracies(examples: Sequence[Example], targets: Sequence[Vector], agents: Sequence[str]) -> Vector:
    """Each agent's smoothed share of right answers, among the questions that it answered."""
    right, answered = np.ones(len(agents)), np.full(len(agents), 2.0)
    for example, target in zip(examples, targets, strict=True):
        counts = count_table(example.evidence, agents)
        right += target @ counts / np.maximum(counts.sum(axis=0), 1e-9)
        answered += counts.any(axis=0)
    return right / answered


def blank_pool(
    examples: Sequence[Example], accuracy: Vector, agents: Sequence[str], clues: Collection[str]
) -> FittedPool:
    """A pool that knows its agents' skill and usual manner, and has no weights yet."""
    odds, manners = np.log(accuracy / (1 - accuracy)), []
    for agent in agents if "reasoning" in clues else ():
        turns = [
            turn
            for each in examples
            for turn in each.evidence.final.get(agent, ())
            if turn.answer is not None
        ]
        seen = np.array([manner(turn.text) for turn in turns] or [np.zeros(len(MANNERS))])
        manners.append(list(zip(seen.mean(axis=0).tolist(), seen.std(axis=0).tolist(), strict=True)))
    return FittedPool(
        agents=list(agents), skill=(odds - odds.mean()).tolist(), manners=manners, clues=list(clues)
    )
