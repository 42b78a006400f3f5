"""Methods that use the reasoning in replies: a consensus graph, tree search, path ranking and steering."""

from mapop_tools.reasoning.consensus import ConsensusGraph
from mapop_tools.reasoning.ranker import PathRanker
from mapop_tools.reasoning.steering import Steering
from mapop_tools.reasoning.tree_search import TreeSearch

__all__ = ["ConsensusGraph", "PathRanker", "Steering", "TreeSearch"]
