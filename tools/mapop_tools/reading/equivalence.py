"""Deciding when two open answers are the same answer."""

import re
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

from mapop_tools.reading.maths import as_latex, same_formula
from mapop_tools.reading.values import LONGEST_ANSWER, NUMBER, normal

_NUMBER = re.compile(NUMBER, re.IGNORECASE)


def same_answer(a: str, b: str) -> bool:
    """Whether two open answers mean the same: `0.5` and `\\frac{1}{2}`, or `Paris` and `paris.`."""
    first, second = _key(a), _key(b)
    if first == second:
        return True
    if isinstance(first, Fraction) and isinstance(second, Fraction):
        return False
    left, right = _formula(a), _formula(b)
    return left is not None and right is not None and same_formula(left, right)


def group_answers(answers: Sequence[str]) -> dict[str, str]:
    """Map each answer to the commonest, then shortest, spelling in its class, whatever the order."""
    counts = Counter(answers)
    representatives: dict[Fraction | str, str] = {}
    formulas: list[str] = []
    groups = {}
    for answer in sorted(counts, key=lambda answer: (-counts[answer], len(answer), answer)):
        key = _key(answer)
        if key not in representatives:
            rivals = formulas if _formula(answer) else []
            representatives[key] = next((other for other in rivals if same_answer(answer, other)), answer)
            if representatives[key] == answer and _formula(answer):
                formulas.append(answer)
        groups[answer] = representatives[key]
    return groups


@lru_cache(maxsize=4096)
def _plain(answer: str) -> str:
    boxed = re.fullmatch(r"\$?\\boxed\{(.*)\}\$?", answer)
    return normal(boxed[1] if boxed else answer) if len(answer) <= LONGEST_ANSWER else answer


@lru_cache(maxsize=4096)
def _key(answer: str) -> Fraction | str:
    """What answers that differ only in spelling have in common."""
    text = _plain(answer)
    if _NUMBER.fullmatch(text) and not re.search(r"/0+$", text):
        size = sum(map(Fraction, text.removeprefix("-").split()), Fraction())
        return -size if text.startswith("-") else size
    if _formula(answer):
        return re.sub(r"(?<!\d) | (?!\d)", "", text)
    words = re.sub(r"[,;:!?\"]|\.(?!\d)|(?<=[^\W\d])-(?=[^\W\d])", " ", text.casefold()).split()
    return " ".join(words[1:] if len(words) > 1 and words[0] in ("the", "a", "an") else words) or answer


def _formula(answer: str) -> str | None:
    return as_latex(_plain(answer))
