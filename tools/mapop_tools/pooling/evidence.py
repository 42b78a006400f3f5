"""A transcript arranged for counting."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mapop_tools.reading.equivalence import group_answers
from mapop_tools.records.question import Answer, Question
from mapop_tools.records.turn import Turn, final_turns

if TYPE_CHECKING:
    from mapop_tools.profiles.profile import Profile

Vector = NDArray[np.float64]

UNSEEN_ANSWERS = 6
"""An open question is pooled as if it had this many more answers that nobody gave."""


def _candidate_names(question: Question, turns: Iterable[Turn]) -> dict[Answer, str]:
    """The candidate that each answer stands for: its option, or the name of its class of equal answers."""
    if question.options is not None:
        return dict(enumerate(question.options))
    given = sorted({str(turn.answer) for turn in turns if turn.answer is not None})
    return dict(sorted(group_answers(given).items(), key=lambda pair: pair[1]))


class Evidence:
    """What an aggregator or a stop rule is given."""

    def __init__(
        self,
        question: Question,
        transcript: Iterable[Turn],
        *,
        voters: Collection[str] | None = None,
        profile: "Profile | None" = None,
        names: dict[Answer, str] | None = None,
    ) -> None:
        self.question = question
        self.profile = profile
        self.transcript = [turn for turn in transcript if turn.kind == "answer"]
        self.voters = sorted({turn.agent for turn in self.transcript} if voters is None else voters)
        final = final_turns(self.transcript)
        self.final: dict[str, list[Turn]] = {agent: final[agent] for agent in self.voters if agent in final}
        """Each voter's samples from the last time that it replied."""
        self._names = _candidate_names(question, self.transcript) if names is None else names
        self.candidates = list(dict.fromkeys(self._names.values()))
        position = {candidate: index for index, candidate in enumerate(self.candidates)}
        self._index = {answer: position[name] for answer, name in self._names.items()}
        self.width = len(self.candidates) + (UNSEEN_ANSWERS if question.options is None else 0)
        """The length of every vector: the candidates, then any unseen answers."""

    def only(self, turns: Iterable[Turn], profile: "Profile | None" = None) -> "Evidence":
        """Some of these turns, over the same candidates."""
        return Evidence(self.question, turns, profile=profile or self.profile, names=self._names)

    def index(self, turn: Turn) -> int | None:
        """Where a turn's answer stands among the candidates."""
        return None if turn.answer is None else self._index[turn.answer]

    def answer_of(self, turn: Turn) -> str | None:
        """A turn's answer as a candidate."""
        index = self.index(turn)
        return None if index is None else self.candidates[index]

    def count(self, turns: Iterable[Turn]) -> Vector:
        """How many of these turns give each answer, by their weights."""
        counts = np.zeros(self.width)
        for turn in turns:
            if turn.reading and (index := self.index(turn)) is not None:
                counts[index] += turn.reading.weight
        return counts

    @cached_property
    def counts(self) -> dict[str, Vector]:
        """The count of answers for each voter that gave any."""
        counts = {agent: self.count(turns) for agent, turns in self.final.items()}
        return {agent: count for agent, count in counts.items() if count.any()}

    def scored(self, turn: Turn) -> Vector | None:
        """A scorer's probabilities for one turn, if it gave any."""
        if turn.reading is None or turn.reading.probabilities is None:
            return None
        scores = np.bincount(list(self._index.values()), turn.reading.probabilities, self.width)
        return scores / scores.sum()

    def family(self, agent: str) -> str:
        """The family that a voter is averaged with."""
        return self.final[agent][0].family or agent

    @cached_property
    def debated(self) -> bool:
        """Whether any voter had heard another agent."""
        return any(turn.heard for turns in self.final.values() for turn in turns)

    @cached_property
    def opening(self) -> "Evidence":
        """Only the replies that were given before hearing anyone."""
        return self.only(turn for turn in self.transcript if turn.round == 0 and not turn.heard)

    @property
    def agreed(self) -> bool:
        """Whether every voter now gives one and the same answer, in every sample."""
        answers = {self.index(turn) for turns in self.final.values() for turn in turns}
        return len(answers) == 1 and None not in answers and len(self.final) == len(self.voters)

    @property
    def unanimous(self) -> bool:
        """Whether two or more agents agreed before hearing anyone, and nobody ever said otherwise."""
        answers = {self.index(turn) for turn in self.transcript if turn.error is None}
        return self.agreed and len(answers) == 1 and len(self.opening.voters) > 1 and self.opening.agreed


def leaders(weights: Vector) -> NDArray[np.intp]:
    """The positions that share the top weight, whatever order it was summed in."""
    return np.flatnonzero(weights >= weights.max() - 1e-9 * abs(weights.max()))


def softmax(logits: Vector) -> Vector:
    """Probabilities from log weights, along the last axis."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
