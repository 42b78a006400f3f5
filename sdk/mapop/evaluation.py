"""Measuring panels and methods on labelled questions."""

from mapop._evaluation.comparison import Evaluation, evaluate
from mapop._evaluation.datasets import load_records
from mapop._evaluation.live import evaluate_live, record
from mapop._evaluation.metrics import Result, mean_with_interval
from mapop_tools.profiles.examples import examples_of as read_records
from mapop_tools.profiles.profile import AgentProfile

__all__ = [
    "AgentProfile",
    "Evaluation",
    "Result",
    "evaluate",
    "evaluate_live",
    "load_records",
    "mean_with_interval",
    "read_records",
    "record",
]
