"""Deciding when two open answers are the same answer."""

from collections.abc import Sequence


def same_answer(a: str, b: str) -> bool:
    """Whether two open answers mean the same."""
    return a.strip(" .").casefold() == b.strip(" .").casefold()


def group_answers(answers: Sequence[str]) -> dict[str, str]:
    """Map each answer to the representative of its class, whatever the order."""
    ordered = sorted(set(answers))
    return {answer: next(other for other in ordered if same_answer(answer, other)) for answer in ordered}
