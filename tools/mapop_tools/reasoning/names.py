"""The reasoning methods by name, for protocols and YAML files. Each is imported when it is chosen."""

from pathlib import Path
from typing import Any


def consensus() -> Any:
    """The Consensus scorer."""
    from mapop_tools.reasoning.consensus import consensus

    return consensus


def pair(ranker: str | Path, best_of_n: bool = False) -> Any:
    """A saved path ranker, as a scorer."""
    from mapop_tools.reasoning.ranker import PathRanker

    loaded = PathRanker.load(ranker)
    return loaded.best_of_n() if best_of_n else loaded


def steering(ranker: str | Path, strength: float = 1.0) -> Any:
    """Steering along a saved ranker's directions."""
    from mapop_tools.reasoning.steering import Steering

    return Steering(pair(ranker), strength)


def tree_search(**settings: Any) -> Any:
    """APTS."""
    from mapop_tools.reasoning.tree_search import TreeSearch

    return TreeSearch(**settings)
