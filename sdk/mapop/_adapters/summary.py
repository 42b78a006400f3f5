"""A decision in brief, for a tool's result, a message's metadata or a hand-off."""

from typing import Any

from mapop_tools.records.decision import Decision
from mapop_tools.records.options import option_text

_FIELDS = {
    "answer",
    "confidence",
    "probabilities",
    "abstained",
    "reason",
    "explanation",
    "failures",
    "stopped",
}


def summary(decision: Decision) -> dict[str, Any]:
    """Plain data, without the transcript."""
    return decision.model_dump(mode="json", include=_FIELDS)


def reply_text(decision: Decision) -> str:
    """What the panel says in a chat."""
    # The explanation can hold a provider's error, which is not for the end user.
    return "I am not sure enough to answer that." if decision.abstained else option_text(decision.answer)
