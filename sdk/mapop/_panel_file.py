"""A panel from a YAML file."""

import dataclasses
import inspect
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from mapop_graphs.protocol import Protocol, is_protocol_file
from mapop_tools.agent import Agent
from mapop_tools.errors import UsageError
from mapop_tools.settings import blaming, check_fields, read_yaml

P = TypeVar("P")
_AGENT_FIELDS = ["api_key_env", *(field.name for field in dataclasses.fields(Agent) if field.name != "tools")]


def _agent(entry: Any) -> Agent:
    fields = {"model": entry} if isinstance(entry, str) else entry
    if isinstance(fields, Mapping):
        check_fields(fields, _AGENT_FIELDS)
    if not isinstance(fields, Mapping) or not isinstance(fields.get("model"), str):
        raise UsageError("An agent needs `model: provider:name`.")
    fields = dict(fields)
    if variable := fields.pop("api_key_env", None):
        if not os.environ.get(str(variable)):
            raise UsageError("The environment variable that api_key_env names is not set.")
        fields["api_key"] = os.environ[variable]
    agent = Agent(**fields)
    _ = agent.backend  # Resolved here, so that an error names this agent's field.
    return agent


def _agents(entries: Any, source: str) -> Any:
    if not isinstance(entries, Mapping | list):
        with blaming(source, "agents"):
            raise UsageError("Give a list of agents, or a mapping from names to agents.")
    agents = {}
    for name, entry in entries.items() if isinstance(entries, Mapping) else enumerate(entries):
        with blaming(source, f"agents.{name}"):
            agents[name] = _agent(entry)
    return agents if isinstance(entries, Mapping) else list(agents.values())


def load_panel(panel: Callable[..., P], path: Path, changes: Mapping[str, Any]) -> P:
    """Build a panel from a file whose fields are `Panel`'s arguments. Paths in it are relative to it."""
    settings, source = read_yaml(path), str(path)
    with blaming(source):
        check_fields(settings, inspect.signature(panel).parameters)
    # A forgotten value must not silently switch off a threshold or a budget.
    for name in (name for name, value in settings.items() if value is None):
        with blaming(source, name):
            raise UsageError("It has no value. Give one, or remove the line.")
    if "agents" in settings:
        settings["agents"] = _agents(settings["agents"], source)
    for name in ("profile", "cache", "checkpointer", "protocol"):
        value = settings.get(name)
        if isinstance(value, str) and "://" not in value and (name != "protocol" or is_protocol_file(value)):
            settings[name] = path.parent / Path(value).expanduser()
    if isinstance(settings.get("protocol"), Mapping):
        settings["protocol"] = Protocol(**settings["protocol"], source=source)
    with blaming(source):
        return panel(**{**settings, **changes})
