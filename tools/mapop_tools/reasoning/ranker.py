"""PAIR: ranking reasoning paths by a local model's hidden states."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any, Self

import numpy as np

from mapop_tools.agent import Agent
from mapop_tools.backends.local.backend import LocalBackend
from mapop_tools.errors import UsageError
from mapop_tools.hashing import content_key
from mapop_tools.limits import check_count
from mapop_tools.pooling.evidence import leaders, softmax
from mapop_tools.profiles.examples import Example, examples_of
from mapop_tools.reasoning.hidden import layer_of, open_model
from mapop_tools.reasoning.path_states import read_paths
from mapop_tools.reasoning.phases import Contrast, Directions, fit_directions
from mapop_tools.reasoning.ranker_file import RankerInfo, load_ranker, save_ranker
from mapop_tools.reasoning.weights import weighed
from mapop_tools.records.options import make_question
from mapop_tools.records.question import Question
from mapop_tools.records.turn import Reading, Turn

FEWEST_QUESTIONS = 3


@dataclass(frozen=True, eq=False)
class PathRanker:
    """A scorer that weighs each sample by how much its hidden states look like those of right paths."""

    info: RankerInfo
    directions: Directions = field(repr=False)
    best_only: bool = False

    @classmethod
    def fit(
        cls,
        model: str | Agent,
        records: Iterable[Mapping[str, Any]],
        *,
        phases: int = 4,
        layer: int | None = None,
    ) -> Self:
        """Learn from labelled questions with several replies each, as `Decision.to_record` gives them.

        Args:
            model: The local model that wrote the replies.
            records: Only those with both right and wrong replies teach anything, or cost any time.
            phases: How many equal shares a path is cut into.
            layer: The block that is read, from 0. By default the middle one.
        """
        check_count("phases", phases, most=64)
        backend = open_model(model if isinstance(model, Agent) else Agent(model), "A path ranker")
        layer = layer_of(backend, layer, 0.5)
        marked = [(example.evidence.question, _marks(example)) for example in examples_of(records)]
        mixed = [(question, marks) for question, marks in marked if len(set(marks.values())) == 2]
        contrasts: list[Contrast] = []
        for question, marks in mixed:
            states = read_paths(backend, question, list(marks), layer, phases)
            read = [
                (path, right) for path, right in zip(states, marks.values(), strict=True) if path is not None
            ]
            if len({right for _, right in read}) == 2:
                contrasts.append(
                    (np.array([path for path, _ in read]), np.array([right for _, right in read]))
                )
        if len(contrasts) < FEWEST_QUESTIONS:
            raise UsageError(
                f"A path ranker needs at least {FEWEST_QUESTIONS} questions with both right and wrong "
                f"replies, and these records have {len(contrasts)}. Add questions, or draw more samples."
            )
        directions = fit_directions(contrasts)
        typical = median(backend.count_tokens(text) for _, marks in mixed for text in marks)
        info = RankerInfo(
            model=backend.model,
            layer=layer,
            questions=len(contrasts),
            auroc=directions.auroc,
            typical_tokens=max(round(typical), 1),
        )
        return cls(info, directions)

    def save(self, path: str | Path) -> None:
        """Write this ranker as safetensors."""
        save_ranker(Path(path), self.info, self.directions)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a ranker that `save` wrote."""
        return cls(*load_ranker(Path(path)))

    @property
    def name(self) -> str:
        """Differs between rankers, so that a panel's fingerprint does."""
        fitted = content_key(self.info.model_dump(), self.directions.gaps, self.directions.weights)
        return f"{'best-of-n' if self.best_only else 'pair'}-{fitted[:12]}"

    def best_of_n(self) -> Self:
        """A scorer that gives all the weight to each agent's best path."""
        return replace(self, best_only=True)

    def scores(self, question: Any, replies: Sequence[str], options: Any = None) -> list[float]:
        """Higher is better, within one question. A reply that cannot be read gets the mean of the others."""
        if isinstance(replies, str):
            raise UsageError("replies must be a list of texts.")
        return self._scores(make_question(question, options, repeats=True), replies).tolist()

    def check(self, agent: Agent) -> None:
        """Refuse an agent on any model but the one that the directions belong to."""
        backend = open_model(agent, "A path ranker")
        if backend.model != self.info.model or backend.embedding_width != self.directions.gaps.shape[1]:
            raise UsageError(
                f"This ranker was fitted on {self.info.model}, and its directions mean nothing in "
                f"{backend.model}. Fit one for that model."
            )
        layer_of(backend, self.info.layer, 0)

    def __call__(self, question: Question, turns: Sequence[Turn]) -> list[Reading]:
        """Weigh each sample against the others that its agent gave in that round."""

        def weights(rivals: list[Turn]) -> np.ndarray:
            scores = self._scores(question, [turn.text for turn in rivals])
            return np.isin(range(len(scores)), leaders(scores)) if self.best_only else softmax(scores)

        return weighed(turns, lambda turn: (turn.agent, turn.round, turn.stage), weights)

    def _scores(self, question: Question, texts: Sequence[str]) -> np.ndarray:
        backend, weights = LocalBackend(self.info.model), self.directions.weights
        self.check(Agent(backend))
        paths = read_paths(backend, question, texts, self.info.layer, len(weights))
        scores = np.array([np.nan if path is None else (path * weights).sum(dtype=float) for path in paths])
        known = scores[~np.isnan(scores)]
        return np.nan_to_num(scores - known.mean()) if known.size else np.zeros(len(scores))


def _marks(example: Example) -> dict[str, bool]:
    """Whether each reply that gives an answer is right."""
    if example.gold is None:
        raise UsageError("To fit a path ranker, each record needs its right 'answer'.")
    evidence = example.evidence
    answered = [turn for turn in evidence.transcript if turn.answer is not None]
    return {turn.text: example.is_right(evidence.answer_of(turn)) for turn in answered}
