"""The sampling strategies that have a name."""

from collections.abc import Callable

from mapop_tools.reasoning import names as reasoning
from mapop_tools.sampling import base
from mapop_tools.sampling.adaptive import Adaptive, AdaptiveK
from mapop_tools.sampling.base import Sampling
from mapop_tools.sampling.counting import BetaRule, Lead, Windows
from mapop_tools.sampling.templates import Templates

SAMPLINGS: dict[str, Callable[..., Sampling]] = {
    "fixed": lambda: base.fixed,
    "templates": Templates,
    "adaptive": Adaptive,
    "adaptive-k": AdaptiveK,
    "beta": BetaRule,
    "esc": Windows,
    "lead": Lead,
    "tree-search": reasoning.tree_search,
    "steering": reasoning.steering,
}
