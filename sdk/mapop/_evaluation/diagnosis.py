"""Which agents and samples a panel could do without."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mapop_tools.diversity.correlation import correctness
from mapop_tools.diversity.formulas import effective_sample_size, k_star, path_correlation
from mapop_tools.errors import UsageError
from mapop_tools.files import write_file
from mapop_tools.profiles.examples import Example, examples_of
from mapop_tools.profiles.fitting import fit
from mapop_tools.profiles.profile import Profile
from mapop_tools.sampling.adaptive import Adaptive
from mapop_tools.sampling.schedule import TOLERANCE, Rehearsal

PLOT_KINDS = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class AgentDiagnosis:
    """One agent's part in the panel."""

    accuracy: float
    """On the questions that it answered. Without labels, an estimate."""
    samples: int
    closest: str | None
    """The agent that it agrees with most often."""
    correlation: float | None = None
    """Between its own samples. This and the next two need labels and several samples."""
    effective_samples: float | None = None
    k_star: int | None = None


@dataclass(frozen=True)
class Diagnosis:
    """What a panel's recorded replies say about its cost."""

    agents: dict[str, AgentDiagnosis]
    recommended: dict[str, int]
    """The fewest samples, by agent, that stay within the tolerance of using them all."""
    adaptive_calls: float
    """The mean calls with which `protocol="adaptive"` is expected to do the same."""
    regrets: list[float] = field(repr=False)
    """The share of right answers that is expected to be lost after each call."""
    profile: Profile = field(repr=False)

    @property
    def redundant(self) -> list[str]:
        """The agents that the recommended panel does without."""
        return [name for name in self.agents if name not in self.recommended]

    def save_plot(self, path: str | Path) -> None:
        """Draw the diagnosis as PNG, SVG or PDF."""
        from mapop._evaluation.plots import diagnosis_plot

        write_file(Path(path), diagnosis_plot(self, plot_kind(path)))


def plot_kind(path: str | Path) -> str:
    """A plot's format, by its file's name."""
    if (suffix := Path(path).suffix.lower()) not in PLOT_KINDS:
        raise UsageError(f"The plot's name must end in one of: {', '.join(PLOT_KINDS)}.")
    return suffix[1:]


def _agent(name: str, profile: Profile, labelled: list[Example]) -> AgentDiagnosis:
    agent = profile.agents[name]
    closest = max(agent.agreement, key=agent.agreement.__getitem__, default=None)
    table = correctness(labelled, name)
    if table.ndim < 2 or table.shape[1] < 2 or table.min() == table.max():
        return AgentDiagnosis(agent.accuracy, agent.samples, closest)
    c = path_correlation(table)
    return AgentDiagnosis(
        agent.accuracy, agent.samples, closest, c, effective_sample_size(agent.samples, c), k_star(c)
    )


def diagnose(records: Iterable[Any], *, tolerance: float = TOLERANCE) -> Diagnosis:
    """What a panel could drop and lose at most `tolerance` of its right answers. Labels are optional."""
    adaptive, examples = Adaptive(tolerance), examples_of(records)
    profile, labelled = fit(examples), [example for example in examples if example.gold is not None]
    rehearsal = Rehearsal(profile, list(profile.agents), profile.samples)
    regrets = [float(regret.mean()) for regret in rehearsal.regrets]
    enough = next((calls for calls, regret in enumerate(regrets, 1) if regret <= tolerance), len(regrets))
    return Diagnosis(
        agents={name: _agent(name, profile, labelled) for name in profile.agents},
        recommended=dict(Counter(rehearsal.order[:enough])),
        adaptive_calls=float(rehearsal.schedule(adaptive.tolerance).mean_calls),
        regrets=regrets,
        profile=profile,
    )
