"""Who hears whom."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from mapop_tools.errors import UsageError, named, unknown

Topology = Callable[[str, Sequence[str], int], Iterable[str]]
"""`(listener, agents, round) -> the agents that it hears`. Rounds count from 0."""


def hub_of(agents: Sequence[str]) -> str:
    """The centre of a star: the agent named `hub`, or else the first."""
    return "hub" if "hub" in agents else agents[0]


def _ring(listener: str, agents: Sequence[str], round: int) -> list[str]:
    place = agents.index(listener)
    return [agents[place - 1], agents[(place + 1) % len(agents)]]


TOPOLOGIES: dict[str, Topology] = {
    "full": lambda listener, agents, round: agents,
    "ring": _ring,
    "star": lambda listener, agents, round: agents if listener == hub_of(agents) else [hub_of(agents)],
    "chain": lambda listener, agents, round: agents[: agents.index(listener)][-1:],
    "none": lambda listener, agents, round: [],
}


def checked_names(names: Any, agents: Sequence[str]) -> tuple[str, ...]:
    """One name or several, each of which is an agent's, without repeats."""
    listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    # YAML reads the name 1 as a number.
    listed = [str(name) if type(name) is int else name for name in listed]
    for name in listed:
        if name not in agents:
            raise unknown("agent", name, agents)
    return tuple(dict.fromkeys(listed))


def as_mapping(topology: Any) -> Mapping[str, Any] | None:
    """A mapping, or a networkx graph as one. In a directed graph, words flow along the arrows."""
    if hasattr(topology, "adj") and hasattr(topology, "is_directed"):
        return topology.pred if topology.is_directed() else topology.adj
    return topology if isinstance(topology, Mapping) else None


def as_function(topology: Any, agents: Sequence[str]) -> Topology:
    """Any form of topology as a function, with the names in it checked."""
    if isinstance(topology, str):
        return named("topology", topology, TOPOLOGIES)
    if (mapping := as_mapping(topology)) is not None:
        speakers = (checked_names(() if heard is None else heard, agents) for heard in mapping.values())
        hears = dict(zip(checked_names(mapping, agents), speakers, strict=True))
        return lambda listener, agents, round: hears.get(listener, ())
    try:
        inspect.signature(topology).bind("listener", agents, 0)
    except TypeError:
        raise UsageError(
            "A topology is a name, a mapping from listener to speakers, a networkx graph, "
            "or a function (listener, agents, round) -> speakers."
        ) from None
    return lambda listener, others, round: checked_names(topology(listener, others, round) or (), agents)
