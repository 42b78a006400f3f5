"""How many samples are worth paying for."""

from mapop._evaluation.diagnosis import AgentDiagnosis, Diagnosis, diagnose
from mapop._evaluation.live import pilot
from mapop_tools.diversity.formulas import effective_sample_size, k_star, majority_accuracy, path_correlation

__all__ = [
    "AgentDiagnosis",
    "Diagnosis",
    "diagnose",
    "effective_sample_size",
    "k_star",
    "majority_accuracy",
    "path_correlation",
    "pilot",
]
