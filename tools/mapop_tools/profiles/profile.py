"""A fitted description of a panel, and its file."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from mapop_tools.errors import UsageError, first_problem, unknown
from mapop_tools.files import read_file, write_file
from mapop_tools.limits import MAX_OPTIONS, MAX_PROFILE_BYTES, MAX_SAMPLES
from mapop_tools.pooling.evidence import Evidence, Vector
from mapop_tools.pooling.policy import Policy
from mapop_tools.profiles.fitted_pool import FittedPool
from mapop_tools.profiles.guarantee import Guarantee
from mapop_tools.profiles.tallies import count_table

VERSION = 1
FEWEST_FOR_GUARANTEE = 50
_STRICT = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")


class AgentProfile(BaseModel):
    """What was seen of one agent."""

    model_config = _STRICT

    accuracy: float = Field(gt=0, lt=1)
    """On the questions that it answered. Without labels, an estimate."""
    agreement: dict[str, float] = {}
    """How often it gave the same answer as each other agent."""
    exponent: float = Field(default=1.0, ge=0)
    """Its weight in the log-linear pool."""
    samples: int = Field(default=1, ge=1, le=MAX_SAMPLES)
    model: str = ""
    variant: str = ""


class PilotRow(BaseModel):
    """The pattern of answers to one question, without its text, for planning adaptive sampling."""

    model_config = _STRICT

    width: int = Field(ge=1, le=MAX_OPTIONS * MAX_SAMPLES)
    answers: dict[str, list[int]]
    """Each agent's samples as positions among the candidates; -1 commits to nothing."""
    merits: dict[str, list[float]]
    """For each sample, the log odds that its reasoning adds to its answer."""

    def fits(self, agents: Mapping[str, AgentProfile]) -> bool:
        """Whether this row holds each agent's usual samples, and no more."""
        expected = {name: agent.samples for name, agent in agents.items()}
        return all(
            {name: len(samples) for name, samples in column.items()} == expected
            for column in (self.answers, self.merits)
        ) and all(-1 <= pick < self.width for picks in self.answers.values() for pick in picks)


class Profile(BaseModel):
    """How far to trust each agent of a panel. Made by `fit`; holds no question and no reply."""

    model_config = _STRICT

    version: Literal[1] = 1
    agents: dict[str, AgentProfile] = Field(min_length=1)
    labels: int = 0
    """How many labelled questions it was fitted on."""
    rounds: list[int] = Field(default=[1], repr=False)
    kinds: list[Literal["options", "open"]] = Field(default=["options"], repr=False)
    whole: FittedPool | None = Field(default=None, repr=False)
    """For when every agent has given its usual samples."""
    partial: FittedPool | None = Field(default=None, repr=False)
    """For when some have not: after a failure, a spent budget or an early stop."""
    guarantee: Guarantee | None = Field(default=None, repr=False)
    pilot: list[PilotRow] = Field(default=[], repr=False)
    correlation: float | None = Field(default=None, repr=False)
    """How far two samples of one agent are right and wrong together. Needs labels and several samples."""

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        pools = (self.whole, self.partial, self.guarantee and self.guarantee.pool)
        if any(pool and pool.agents != sorted(self.agents) for pool in pools) or not all(
            row.fits(self.agents) for row in self.pilot
        ):
            raise ValueError("its parts do not match its agents")
        return self

    @property
    def samples(self) -> int:
        """The most samples that an agent gave in the fit."""
        return max(agent.samples for agent in self.agents.values())

    def save(self, path: str | Path) -> None:
        """Write the profile as JSON."""
        write_file(Path(path), self.model_dump_json().encode())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a saved profile."""
        try:
            stored = json.loads(data) if (data := read_file(Path(path), MAX_PROFILE_BYTES)) else None
        except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
            raise UsageError(f"The profile {path} is corrupt: it is not JSON ({error}).") from None
        version = stored.get("version") if isinstance(stored, dict) else None
        if not isinstance(version, int):
            raise UsageError(f"{path} is not a profile, or is corrupt: it has no version.")
        if version > VERSION:
            raise UsageError(f"The profile {path} has version {version}. Upgrade mapop to open it.")
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            raise UsageError(f"The profile {path} is corrupt. {first_problem(error)}") from None

    def probabilities(self, evidence: Evidence) -> Vector:
        """The fitted pool's probabilities."""
        if self.whole is None or self.partial is None:
            raise UsageError("This profile has no fitted pool. Make one with fit(records).")
        if self._shortfall(evidence) is None:
            return self.whole.probabilities(evidence)
        counts = count_table(evidence, self.partial.agents)
        # More samples than the fit ever saw sharpen an agent's shares, but do not add to its weight.
        usual = [self.agents[agent].samples for agent in self.partial.agents]
        return self.partial.probabilities(
            evidence, counts * np.minimum(1, usual / np.maximum(counts.sum(axis=0), 1e-9))
        )

    def _shortfall(self, evidence: Evidence) -> str | None:
        for name, agent in self.agents.items():
            if name not in evidence.final:
                return f"Agent {name!r} is missing."
            if (given := len(evidence.final[name])) != agent.samples:
                return f"Agent {name!r} gave {given} samples, and {agent.samples} in the fit."
        return None

    def lapse(self, evidence: Evidence) -> str | None:
        """Why the guarantees do not cover this evidence, if they do not."""
        if shortfall := self._shortfall(evidence):
            return shortfall
        for name, agent in self.agents.items():
            turn = evidence.final[name][0]
            if agent.model and turn.model and turn.model != agent.model:
                return f"Agent {name!r} has changed its model from {agent.model!r} to {turn.model!r}."
            if agent.variant and turn.variant and turn.variant != agent.variant:
                return f"Agent {name!r} has changed its instructions or sampling settings since the fit."
            if turn.round + 1 not in self.rounds:
                return f"Agent {name!r} last spoke in round {turn.round + 1}, which it never did in the fit."
        if ("open" if evidence.question.options is None else "options") not in self.kinds:
            return "The profile was fitted on another kind of question."
        return None

    def check_agents(self, names: Collection[str]) -> None:
        """Refuse agents that the profile does not know."""
        for name in names:
            if name not in self.agents:
                raise UsageError(
                    f"The profile was fitted for other agents. {unknown('agent', name, self.agents)}"
                )

    def guaranteed(self, policy: Policy) -> tuple[Self, Guarantee]:
        """This profile with the pool that the guarantees were measured on, and those guarantees."""
        if self.guarantee is None:
            raise UsageError(
                f"Too few labels: max_error and coverage need {FEWEST_FOR_GUARANTEE} distinct questions "
                f"on which every agent replied, and the profile has {self.labels} labels."
            )
        self.guarantee.check(policy.max_error, policy.coverage)
        return self.model_copy(update={"whole": self.guarantee.pool}), self.guarantee


def as_profile(profile: object) -> Profile | None:
    """A profile from itself or its path."""
    if isinstance(profile, str | Path):
        return Profile.load(profile)
    if profile is None or isinstance(profile, Profile):
        return profile
    raise UsageError(f"profile must be a Profile or its path, not a {type(profile).__name__}.")
