"""The sentences that a reply is scored against."""

from collections.abc import Sequence

from mapop_tools.records.question import Question


def claims(question: Question, marks: Sequence[str] | None = None) -> list[str]:
    """For each option, a sentence that gives it as the answer, after its mark and with its description."""
    options = question.options or ()
    blanks = [""] * len(options)
    return [
        f"The answer is {mark}{option.strip().rstrip('.')}{f' ({description})' if description else ''}."
        for mark, option, description in zip(
            marks or blanks, options, question.descriptions or blanks, strict=True
        )
    ]
