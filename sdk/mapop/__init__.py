"""Ask several language models, get one answer with a probability you can act on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mapop._offline import pool as pool
    from mapop._offline import read_answer as read_answer
    from mapop._panel import Panel as Panel
    from mapop_graphs.protocol import Protocol as Protocol
    from mapop_graphs.protocol import Stage as Stage
    from mapop_tools.agent import Agent as Agent
    from mapop_tools.budget import Budget as Budget
    from mapop_tools.errors import MissingExtraError as MissingExtraError
    from mapop_tools.errors import UsageError as UsageError
    from mapop_tools.profiles.fitting import fit as fit
    from mapop_tools.profiles.profile import Profile as Profile
    from mapop_tools.records.decision import Decision as Decision
    from mapop_tools.records.options import NONE_OF_THESE as NONE_OF_THESE
    from mapop_tools.records.turn import Reading as Reading
    from mapop_tools.records.turn import Turn as Turn
    from mapop_tools.records.turn import Usage as Usage

__version__ = "0.1.0"

# Loaded on first use: LangGraph takes a second to import, and `pool` and `mapop --help` do without it.
_HOMES = {
    "Agent": "mapop_tools.agent",
    "Budget": "mapop_tools.budget",
    "Decision": "mapop_tools.records.decision",
    "MissingExtraError": "mapop_tools.errors",
    "NONE_OF_THESE": "mapop_tools.records.options",
    "Panel": "mapop._panel",
    "Profile": "mapop_tools.profiles.profile",
    "Protocol": "mapop_graphs.protocol",
    "Reading": "mapop_tools.records.turn",
    "Stage": "mapop_graphs.protocol",
    "Turn": "mapop_tools.records.turn",
    "Usage": "mapop_tools.records.turn",
    "UsageError": "mapop_tools.errors",
    "fit": "mapop_tools.profiles.fitting",
    "pool": "mapop._offline",
    "read_answer": "mapop._offline",
}
_TOPICS = (
    "axes",
    "backends",
    "batch",
    "diversity",
    "evaluation",
    "events",
    "graphs",
    "history",
    "reasoning",
    "scoring",
    "serving",
    "testing",
)
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _TOPICS:
        return import_module(f"mapop.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'mapop' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*_HOMES, *_TOPICS]
