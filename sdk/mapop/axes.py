"""What your own aggregator, stop rule, sampling strategy or topology is given."""

from mapop_graphs.topology import Topology
from mapop_tools.pooling.aggregators import Aggregator
from mapop_tools.pooling.evidence import Evidence
from mapop_tools.pooling.stopping import Stop
from mapop_tools.records.question import Question
from mapop_tools.sampling.base import Progress, Sampling

__all__ = ["Aggregator", "Evidence", "Progress", "Question", "Sampling", "Stop", "Topology"]
