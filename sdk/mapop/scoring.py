"""Scorers, which turn a reply into a probability for each option, and the parts to train them with."""

from mapop_tools.reading.equivalence import group_answers, same_answer
from mapop_tools.reading.reader import read_replies, reading_clues
from mapop_tools.reading.rules import read_by_rule
from mapop_tools.records.question import Question
from mapop_tools.scoring.base import Scorer
from mapop_tools.scoring.calibrator import DeepSets
from mapop_tools.scoring.scorers import CosineScorer, ModelScorer, NliScorer, PaperScorer

__all__ = [
    "CosineScorer",
    "DeepSets",
    "ModelScorer",
    "NliScorer",
    "PaperScorer",
    "Question",
    "Scorer",
    "group_answers",
    "read_by_rule",
    "read_replies",
    "reading_clues",
    "same_answer",
]
