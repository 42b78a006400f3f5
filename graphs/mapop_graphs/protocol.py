"""A protocol: one choice on each axis."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self

from mapop_graphs.named import PROTOCOLS
from mapop_graphs.topology import TOPOLOGIES
from mapop_tools import prompts
from mapop_tools.axes import strategy
from mapop_tools.errors import UsageError, named, unknown
from mapop_tools.history.strategies import HISTORIES
from mapop_tools.limits import MAX_ROUNDS, MAX_SAMPLES, check_count
from mapop_tools.pooling.aggregators import AGGREGATORS
from mapop_tools.pooling.stopping import STOPS
from mapop_tools.reading.turns import scorer_for
from mapop_tools.sampling.strategies import SAMPLINGS
from mapop_tools.settings import blaming, check_fields, check_generation, read_yaml

AXES: dict[str, Mapping[str, Any]] = {
    "sampling": SAMPLINGS,
    "history": HISTORIES,
    "stop": STOPS,
    "aggregate": AGGREGATORS,
}


@dataclass(frozen=True)
class Stage:
    """Agents that speak at the same time. A later stage hears an earlier one in the same round."""

    agents: Sequence[str]
    when: Literal["every", "first", "last"] = "every"
    """In every round, only in the opening one, or once when the debate has ended."""

    def __post_init__(self) -> None:
        if self.when not in ("every", "first", "last"):
            raise unknown("when", self.when, ("every", "first", "last"))


def _stage(stage: Any) -> Stage:
    if isinstance(stage, Mapping):
        check_fields(stage, ("agents", "when"))
        return Stage(**{"agents": (), **stage})
    return stage if isinstance(stage, Stage) else Stage(stage)


@dataclass(frozen=True, init=False)
class Protocol:
    """How a panel deliberates. An axis takes a name, `{"name": ..., SETTING: ...}`, or your own function."""

    rounds: int = 1
    """Counts the opening round."""
    topology: Any = "full"
    """A name, a mapping from listener to speakers, a networkx graph, or a function."""
    history: Any = "last-round"
    stop: Any = None
    """None never stops early."""
    aggregate: Any = "pop"
    sampling: Any = "fixed"
    scorer: Any = None
    """None is the stated answer, or the paper's scorer for the `pop-paper` aggregator."""
    stages: Sequence[Any] = ()
    """The speaking order within a round. By default everyone speaks at once."""
    voters: Any = None
    """Whose answers are pooled. By default the judge's if there is one, else everyone's."""
    judge: str | bool = False
    """An agent that speaks once, after the debate. True is the agent named `judge`, or else the last."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """Further instructions, by agent."""
    revise: str = prompts.REVISE
    """What an agent is asked after it is shown the history."""
    samples: int = 1
    """The default for `Panel(samples=...)`."""
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    source: str = field(default="", repr=False, compare=False)
    """The file that this came from, for error messages."""

    def __init__(self, extends: str | None = None, /, **choices: Any) -> None:
        """`Protocol("sparse", aggregate="pop")` starts from a named protocol and changes it."""
        object.__setattr__(self, "source", choices.get("source", ""))
        extends = choices.pop("extends", extends)
        with self.blaming("extends"):
            choices = {
                **(named("protocol", str(extends), PROTOCOLS) if extends is not None else {}),
                **choices,
            }
        with self.blaming():
            check_fields(choices.keys() - {"source"}, ["extends", *(each.name for each in fields(self)[:-1])])
        for each in fields(self):
            default = each.default_factory() if callable(each.default_factory) else each.default
            object.__setattr__(self, each.name, choices.get(each.name, default))
        self._check()

    def _check(self) -> None:
        for name, most in (("rounds", MAX_ROUNDS), ("samples", MAX_SAMPLES)):
            with self.blaming(name):
                check_count(name, getattr(self, name), most)
        with self.blaming("topology"):
            if isinstance(self.topology, str):
                named("topology", self.topology, TOPOLOGIES)
        with self.blaming("stages"):
            if not isinstance(self.stages or (), list | tuple):
                raise UsageError("stages must be a list, each entry a list of agents.")
            object.__setattr__(self, "stages", tuple(map(_stage, self.stages or ())))
        with self.blaming("roles"):
            if not (
                isinstance(self.roles, Mapping) and all(isinstance(role, str) for role in self.roles.values())
            ):
                raise UsageError("roles must map agents to text.")
        with self.blaming("revise"):
            if not isinstance(self.revise, str):
                raise UsageError("revise must be text.")
        with self.blaming():
            check_generation(self)
        with self.blaming("scorer"):
            strategies: dict[str, Any] = {"scorer": scorer_for(self.aggregate, self.scorer), "stop": None}
        for axis, names in AXES.items():
            with self.blaming(axis):
                if axis != "stop" or self.stop is not None:
                    strategies[axis] = strategy(axis, getattr(self, axis), names)
        object.__setattr__(self, "_strategies", strategies)

    @property
    def strategies(self) -> dict[str, Any]:
        """The function on each axis."""
        return dict(vars(self)["_strategies"])

    def blaming(self, field_name: str = "") -> AbstractContextManager[None]:
        """Say in an error which of this protocol's fields it is about."""
        return blaming(self.source, field_name)

    def replace(self, **changes: Any) -> Self:
        """This protocol with some choices changed."""
        return dataclasses.replace(self, **changes)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a protocol from YAML, whose fields are this class's."""
        return cls(**{**read_yaml(Path(path)), "source": str(path)})


def is_protocol_file(protocol: object) -> bool:
    """Whether this is a file's path rather than a protocol's name."""
    return isinstance(protocol, Path) or str(protocol).lower().endswith((".yaml", ".yml"))


def as_protocol(protocol: Any) -> Protocol:
    """A protocol from a name, a file's path or a mapping of fields."""
    if isinstance(protocol, Protocol):
        return protocol
    if isinstance(protocol, Mapping):
        return Protocol(**{str(name): value for name, value in protocol.items()})
    if is_protocol_file(protocol):
        return Protocol.load(protocol)
    return Protocol(**named("protocol", str(protocol), PROTOCOLS))
