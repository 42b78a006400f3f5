"""Measuring panels and methods on labelled questions."""

from mapop._evaluation.comparison import COLUMNS, Evaluation, evaluate, split
from mapop._evaluation.datasets import load_records
from mapop._evaluation.live import evaluate_live, record
from mapop._evaluation.metrics import Result, mean_with_margin
from mapop._evaluation.replay import narrowed
from mapop_tools.profiles.examples import examples_of as read_records
from mapop_tools.profiles.profile import AgentProfile

__all__ = [
    "COLUMNS",
    "AgentProfile",
    "Evaluation",
    "Result",
    "evaluate",
    "evaluate_live",
    "load_records",
    "mean_with_margin",
    "narrowed",
    "read_records",
    "record",
    "split",
]
