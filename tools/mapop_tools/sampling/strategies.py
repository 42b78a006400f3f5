"""The sampling strategies that have a name."""

from collections.abc import Callable

from mapop_tools.reasoning import names as reasoning
from mapop_tools.sampling import base
from mapop_tools.sampling.base import Sampling

SAMPLINGS: dict[str, Callable[..., Sampling]] = {
    "fixed": lambda: base.fixed,
    "tree-search": reasoning.tree_search,
    "steering": reasoning.steering,
}
