"""A protocol bound to a panel's agents: who speaks when, whom they hear, and who votes."""

from collections.abc import Sequence

from mapop_graphs.protocol import Protocol, Stage
from mapop_graphs.topology import as_function, as_mapping, checked_names, hub_of
from mapop_tools.errors import UsageError


class Cast:
    """Every name in a protocol, checked once, so that a misspelling fails before any call."""

    def __init__(self, protocol: Protocol, agents: Sequence[str]) -> None:
        with protocol.blaming("judge"):
            self.judge = _judge(protocol.judge, agents)
        debaters = [agent for agent in agents if agent != self.judge]
        with protocol.blaming("stages"):
            self.stages = _stages(protocol.stages or [Stage(debaters)], agents, self.judge)
        with protocol.blaming("roles"):
            checked_names(protocol.roles, agents)
        with protocol.blaming("voters"):
            voters = hub_of(debaters) if protocol.voters == "hub" else protocol.voters
            self.voters = checked_names((self.judge or agents) if voters is None else voters, agents)
            if not self.voters:
                raise UsageError("At least one agent must vote.")
        with protocol.blaming("topology"):
            topology = as_function(protocol.topology, agents)
            declared = as_mapping(protocol.topology) or {}

            def heard(listener: str, round_: int) -> frozenset[str]:
                if listener == self.judge and listener not in declared:
                    return frozenset(debaters)
                return frozenset(topology(listener, debaters, round_))

            # Only a function can change from round to round.
            rounds = protocol.rounds if callable(protocol.topology) else 1
            self._hears = [{agent: heard(agent, round_) for agent in agents} for round_ in range(rounds)]

    def hears(self, listener: str, round_: int) -> frozenset[str]:
        """The agents whose words a listener may be shown in a round."""
        return self._hears[min(round_, len(self._hears) - 1)][listener]

    def next_stage(self, round_: int, after: int, *, closing: bool) -> int | None:
        """The next stage in a round. Closing stages run only once the debate has ended."""
        due = ("last",) if closing else ("every", "first") if round_ == 0 else ("every",)
        return next((at for at, stage in enumerate(self.stages) if at > after and stage.when in due), None)


def _judge(judge: str | bool, agents: Sequence[str]) -> str | None:
    if judge is False or judge is None:
        return None
    if len(agents) < 2:
        raise UsageError("A judge needs at least one other agent to hear.")
    if judge is True:
        return "judge" if "judge" in agents else agents[-1]
    return checked_names([judge], agents)[0]


def _stages(declared: Sequence[Stage], agents: Sequence[str], judge: str | None) -> list[Stage]:
    stages = [Stage(checked_names(stage.agents, agents), stage.when) for stage in declared]
    if judge and not any(judge in stage.agents for stage in stages):
        stages.append(Stage((judge,), "last"))
    if not all(stage.agents for stage in stages):
        raise UsageError("A stage has no agents.")
    if all(stage.when == "last" for stage in stages):
        raise UsageError("Some stage must speak before the last.")
    if silent := [agent for agent in agents if not any(agent in stage.agents for stage in stages)]:
        raise UsageError(f"No stage lets {', '.join(map(repr, silent))} speak.")
    return sorted(stages, key=lambda stage: stage.when == "last")
