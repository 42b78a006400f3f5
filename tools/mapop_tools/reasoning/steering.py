"""PAIR's steering: pushing a model along a ranker's directions while it writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mapop_tools.agent import Agent
from mapop_tools.backends.base import Reply, Request
from mapop_tools.backends.local.job import Guide
from mapop_tools.errors import UsageError
from mapop_tools.reasoning.hidden import open_model
from mapop_tools.reasoning.ranker import PathRanker
from mapop_tools.reasoning.together import together
from mapop_tools.records.question import Question
from mapop_tools.sampling.base import Progress
from mapop_tools.settings import is_number


@dataclass(frozen=True)
class Steering:
    """A sampling strategy that adds the gap between right and wrong paths to each written token's state.

    A `strength` of 1 adds the gap as it was measured; a negative one steers towards wrong paths.
    """

    ranker: PathRanker
    strength: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.ranker, PathRanker):
            raise UsageError("Steering needs a PathRanker, from PathRanker.fit or PathRanker.load.")
        if not (is_number(self.strength) and abs(self.strength) <= 100):
            raise UsageError(f"strength must be a number from -100 to 100, not {self.strength!r}.")

    def __call__(self, progress: Progress) -> Mapping[str, int]:
        """Every sample at once."""
        return progress.left

    def check(self, agent: Agent) -> None:
        """Refuse an agent that the ranker was not fitted on."""
        self.ranker.check(agent)

    async def draw(self, agent: Agent, question: Question, requests: Sequence[Request]) -> Sequence[Reply]:
        """Steered samples. A path's length is not known in advance, so its phases follow a typical one's."""
        info, gaps = self.ranker.info, self.ranker.directions.gaps
        shifts = list(self.strength * gaps)
        phases = np.arange(info.typical_tokens) * len(gaps) // info.typical_tokens
        guide = Guide(layer=info.layer, shifts=[shifts[phase] for phase in phases])
        backend = open_model(agent, "Steering")
        return await together(backend.trace(request, guide) for request in requests)
