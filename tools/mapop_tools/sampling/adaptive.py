"""Sampling that a profile steers."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from mapop_tools.diversity.formulas import k_star
from mapop_tools.errors import UsageError
from mapop_tools.profiles.profile import Profile
from mapop_tools.sampling.base import Progress
from mapop_tools.sampling.schedule import TOLERANCE, Rehearsal, Schedule, lead
from mapop_tools.settings import is_number


class Adaptive:
    """Up to three waves, from the agents that tell the most, until more are unlikely to change the answer.

    `tolerance` is the share of right answers that stopping early may be expected to lose.
    """

    stops_early = True

    def __init__(self, tolerance: float = TOLERANCE) -> None:
        if not (is_number(tolerance) and 0 <= tolerance < 1):
            raise UsageError(f"tolerance must be a share from 0 to 1, such as 0.005, not {tolerance!r}.")
        self.tolerance = tolerance
        # Each entry holds its profile, so that the profile's id stays its own.
        self._plans: dict[tuple[object, ...], tuple[Profile, Schedule]] = {}

    def prepare(self, profile: Profile | None, agents: Sequence[str], samples: int) -> Schedule:
        """The waves for this panel, planned once."""
        if profile is None or not profile.pilot or profile.partial is None:
            raise UsageError("Adaptive sampling needs a profile. Pass profile=fit(records).")
        key = (id(profile), samples, *sorted(agents))
        if key not in self._plans:
            profile.check_agents(agents)
            self._plans[key] = profile, Rehearsal(profile, agents, samples).schedule(self.tolerance)
        return self._plans[key][1]

    def __call__(self, progress: Progress) -> Mapping[str, int]:
        evidence, profile = progress.evidence, progress.evidence.profile
        schedule = self.prepare(profile, progress.agents, progress.samples)
        replies = sum(map(len, evidence.final.values()))
        # Agents that stood in for failed ones must also make up the quorum.
        missing = len(evidence.voters) - 2 * len(evidence.final) + 1 if evidence.voters else 0
        ahead = float(lead(profile.probabilities(evidence))) if profile and evidence.counts else 0.0
        end = max(replies, schedule.goal(progress.wave, replies, ahead))
        failed = set(evidence.voters) - evidence.final.keys()
        drawn = Counter(turn.agent for turn in evidence.transcript)
        numbered = [
            (agent, schedule.order[: place + 1].count(agent)) for place, agent in enumerate(schedule.order)
        ]
        open_calls = [agent for agent, nth in numbered if nth > drawn[agent] and agent not in failed]
        wave = Counter(open_calls[: end - replies])
        fresh = [agent for agent in dict.fromkeys(open_calls) if not drawn[agent]]
        return wave | Counter(fresh[: max(missing, 0)])


class AdaptiveK:
    """The paper's rule: K* paths from each agent, with `c` as given or as measured by the profile's pilot."""

    def __init__(self, c: float | None = None, eps: float = 0.025) -> None:
        k_star(0.5 if c is None else c, eps)
        self.c, self.eps = c, eps

    def prepare(self, profile: Profile | None, agents: Sequence[str], samples: int) -> int:
        """K*, capped by `samples`."""
        c = self.c
        if c is None:
            if profile is None or not profile.labels or profile.samples < 2:
                raise UsageError(
                    "adaptive-k needs a pilot of labelled questions with several samples each. "
                    "Pass profile=mapop.diversity.pilot(agents, questions), or set c."
                )
            c = math.nan if profile.correlation is None else profile.correlation
        return k_star(c, self.eps, samples)

    def __call__(self, progress: Progress) -> Mapping[str, int]:
        paths = self.prepare(progress.evidence.profile, progress.agents, progress.samples)
        return {} if progress.wave else dict.fromkeys(progress.agents, paths)
