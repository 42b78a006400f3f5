"""Reading a reply by rule, where that is unambiguous."""

import re

from mapop_tools.records.question import Question, label
from mapop_tools.records.turn import Reading


def read_by_rule(text: str, question: Question, *, cut_off: bool = False) -> Reading | None:
    """What a visible reply commits to, or None if a model must decide. Never None for an open question."""
    if question.options is None:
        found = re.findall(r"(?i)answer\W{0,4}(?:is|:)\W{0,2}?([^\n\"]{1,200})", text)
        if found:
            return Reading(answer=found[-1].strip(" ."), conclusion=found[-1])
        return Reading(truncated=cut_off)
    labels = [label(index) for index in range(len(question.options))]
    for stated in reversed(re.findall(r"(?i:answer(?:_choice| is)?)\W{1,8}([A-Z]{1,2})\b", text)):
        if stated in labels:
            return Reading(answer=labels.index(stated), conclusion=f"The answer is ({stated}).")
    bare = text.strip(" \n.()")
    for names in (labels, question.options):
        if bare in names:
            return Reading(answer=names.index(bare), conclusion=bare)
    return Reading(truncated=cut_off) if cut_off or not bare else None
