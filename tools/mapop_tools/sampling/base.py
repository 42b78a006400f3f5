"""The sampling axis: which samples to draw in the next wave."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from mapop_tools.errors import unknown
from mapop_tools.pooling.evidence import Evidence


@dataclass(frozen=True)
class Progress:
    """How far one stage of one round has come."""

    evidence: Evidence
    """Only this stage's turns, with the question and the profile."""
    agents: Sequence[str]
    """Those who speak in this stage."""
    samples: int
    """The most samples that one agent may give."""
    wave: int
    """How many waves have been drawn."""

    @cached_property
    def left(self) -> dict[str, int]:
        """How many more samples each agent may give."""
        drawn = Counter(turn.agent for turn in self.evidence.transcript)
        return {agent: self.samples - drawn[agent] for agent in self.agents}


Sampling = Callable[[Progress], Mapping[str, int]]
"""Returns how many more samples to draw from each agent, or nothing once the stage is done.

An object may also have:
- `check(agent)` and `prepare(profile, agents, samples)`, called at construction;
- `stops_early = True`, if the number of samples depends on the answers;
- `request(question, sample) -> str`, the line that asks a sample for its reasoning;
- `async draw(agent, question, requests) -> list[Reply]`, to make an agent's wave itself, one reply for each
  request, with the tokens that it really spent.
"""


def fixed(progress: Progress) -> Mapping[str, int]:
    """Every sample at once."""
    return progress.left


def next_wave(sampling: Sampling, progress: Progress) -> dict[str, int]:
    """A strategy's wish, cut to what each agent may still give."""
    counts = sampling(progress) or {}
    for agent in counts.keys() - progress.left.keys():
        raise unknown("agent from the sampling strategy:", agent, progress.agents)
    allowed = {agent: min(int(count), progress.left[agent]) for agent, count in counts.items()}
    return {agent: count for agent, count in allowed.items() if count > 0}
