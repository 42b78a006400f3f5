"""Prompt-template diversity: each sample is asked to reason in another way."""

from collections.abc import Mapping, Sequence

from mapop_tools import prompts
from mapop_tools.errors import UsageError
from mapop_tools.records.question import Question
from mapop_tools.sampling.base import Progress

_WITH_OPTIONS = (
    prompts.REASON,
    "Work through the question one step at a time.",
    "Rule out the wrong options first.",
    "Give the answer with no explanation.",
    "Say for each option whether it fits, and why.",
    "Recall what the field knows about this, then apply it.",
    "Test the options against a real example.",
    "Explain it as a teacher would to a student.",
)
_OPEN = (
    prompts.REASON,
    "Work through the question one step at a time.",
    "List the facts that you are given, then use them.",
    "Estimate the answer first, then work it out.",
    "Split the question into smaller ones, and answer each.",
    "Start from what is asked for, and work backwards.",
    "Find an answer, then check it against the question.",
    "Use as few words as you can.",
)


class Templates:
    """Every sample at once, cycling through eight ways to reason, or through your own `requests`."""

    def __init__(self, requests: Sequence[str] = ()) -> None:
        if isinstance(requests, str) or not all(isinstance(request, str) for request in requests):
            raise UsageError("requests must be a list of instructions.")
        self._requests = requests

    def request(self, question: Question, sample: int) -> str:
        """The instruction for one sample."""
        requests = self._requests or (_WITH_OPTIONS if question.options else _OPEN)
        return requests[sample % len(requests)]

    def __call__(self, progress: Progress) -> Mapping[str, int]:
        return progress.left
