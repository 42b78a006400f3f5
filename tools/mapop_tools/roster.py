"""From what a user lists as agents to named agents, each with its family and endpoint."""

import copy
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from mapop_tools.agent import Agent
from mapop_tools.backends.endpoint import Endpoint
from mapop_tools.cache import ReplyCache
from mapop_tools.errors import UsageError
from mapop_tools.hashing import content_key
from mapop_tools.limits import MAX_AGENTS, check_size
from mapop_tools.speaker import Speaker

_MAX_NAME_CHARS = 200


def _renamed(agent: Agent, name: Any) -> Agent:
    if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= _MAX_NAME_CHARS):
        raise UsageError(f"An agent's name must be one short line of text, not {name!r:.80}.")
    if agent.tools and not agent.backend.takes_tools:
        raise UsageError(f"Agent {name!r} has tools, which its model cannot call. Use a chat model that can.")
    _ = agent.backend  # Resolved now, so that an unknown model fails at construction.
    renamed = copy.copy(agent)
    object.__setattr__(renamed, "name", name)
    return renamed


def named_agents(agents: Any) -> dict[str, Agent]:
    """Agents by name. One with no name takes its model's, with `-2`, `-3` for further copies."""
    if not isinstance(agents, Mapping | Sequence) or isinstance(agents, str):
        agents = [agents]
    if not agents:
        raise UsageError("A panel needs at least one agent. Panel() gives the local default.")
    check_size("The panel", len(agents), MAX_AGENTS, "agents")
    given = agents.values() if isinstance(agents, Mapping) else agents
    members = [each if isinstance(each, Agent) else Agent(each) for each in given]
    if isinstance(agents, Mapping):
        return {name: _renamed(agent, name) for name, agent in zip(agents, members, strict=True)}
    taken = Counter(agent.name for agent in members if agent.name)
    for name in (name for name, count in taken.items() if count > 1):
        raise UsageError(f"Two agents are named {name!r}.")
    roster: dict[str, Agent] = {}
    for agent in members:
        name, copies = agent.name or agent.backend.model, 1
        while not agent.name and (name in taken or name in roster):
            copies += 1
            name = f"{agent.backend.model}-{copies}"
        roster[name] = _renamed(agent, name)
    return roster


def _families(agents: Mapping[str, Agent]) -> dict[str, str]:
    kin = defaultdict(list)
    for name, agent in agents.items():
        model = agent.backend.model if agent.backend.named else agent.backend.endpoint
        kin[agent.family or content_key(model, agent.context, sorted(map(id, agent.tools)))].append(name)
    return {name: agents[name].family or min(names) for names in kin.values() for name in names}


def speakers(agents: Mapping[str, Agent], cache: ReplyCache | None) -> dict[str, Speaker]:
    """A speaker for each agent. Those on one endpoint share its lowest concurrency limit."""
    limits = defaultdict(list)
    for agent in agents.values():
        limits[agent.backend.endpoint].append(agent.concurrency)
    endpoints = {address: Endpoint(min(limit)) for address, limit in limits.items()}
    families = _families(agents)
    return {
        name: Speaker(agent, families[name], endpoints[agent.backend.endpoint], cache)
        for name, agent in agents.items()
    }
