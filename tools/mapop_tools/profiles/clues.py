"""What votes ignore: how a reply argues, and how the options are written."""

import math
import re
from collections import Counter
from functools import cached_property, lru_cache

import numpy as np

from mapop_tools.limits import MAX_SAMPLES
from mapop_tools.pooling.evidence import Vector
from mapop_tools.records.question import Question

MANNERS = ("length", "mismatch", "hedging", "arithmetic", "variety")

_READ_CHARS = 4_000
_WORD = re.compile(r"[^\W\d_]{3,}|\d+(?:\.\d+)?")
_NUMBER = re.compile(r"\d{1,15}(?:\.\d{1,15})?")
_MISMATCH = re.compile(
    r"closest|nearest|none of|mistake|error in|typo|no option|does(?:n't| not) match"
    r"|not (?:among|available|listed|an option|one of|in the|provided|given)"
)
_HEDGE = re.compile(
    r"however|likely|assum|seems|might|probabl|unclear|cannot|can't|without |guess|insufficient"
    r"|not (?:sure|clear|possible|enough)|do(?:es)? not (?:provide|mention|contain|specif|direct)"
)


def _lowered(text: str) -> str:
    return text[-_READ_CHARS:].lower().replace(",", "")


def _numbers(text: str) -> list[float]:
    return [float(number) for number in _NUMBER.findall(text)]


@lru_cache(maxsize=MAX_SAMPLES)
def manner(reply: str) -> Vector:
    """How a reply reads, in the order of `MANNERS`."""
    text = _lowered(reply)
    words = text.split()
    mismatch, hedges = bool(_MISMATCH.search(text)), len(_HEDGE.findall(text))
    variety = len(set(words)) / (len(words) + 1)
    return np.array(
        [math.log(len(reply) + 20), mismatch, math.log1p(hedges), math.log1p(text.count("=")), variety]
    )


class OptionClues:
    """The wording of one question's options. Nothing here depends on their order."""

    def __init__(self, question: Question) -> None:
        self._texts = [_lowered(candidate) for candidate in dict.fromkeys(question.options or ())]
        self._asked = set(_WORD.findall(_lowered(question.text)))
        self._words = [set(_WORD.findall(text)) for text in self._texts]
        self._numbers = [_numbers(text)[:8] for text in self._texts]
        self._spread = Counter(word for words in self._words for word in words)
        self.numeric = all(self._numbers)
        self.support = lru_cache(maxsize=MAX_SAMPLES)(self._support)

    @cached_property
    def _telling(self) -> list[dict[str, float]]:
        """For each option, its words, weighted by how well they tell it from the others."""
        count = len(self._texts)
        return [
            {
                word: math.log((count + 0.5) / self._spread[word]) * (0.3 if word in self._asked else 1)
                for word in sorted(words)
            }
            for words in self._words
        ]

    def wording(self) -> dict[str, Vector]:
        """Habits of whoever wrote the options, such as setting wrong numbers either side of the right one."""
        others = max(len(self._texts) - 1, 1)
        typical = [
            sum(self._spread[word] - 1 for word in words) / (len(words) + 1) / others for words in self._words
        ]
        clues = {
            "long": np.log([len(text) + 5 for text in self._texts]),
            "typical": np.array(typical),
            "echo": np.array([len(words & self._asked) / (len(words) + 1) for words in self._words]),
        }
        if self.numeric:
            values = np.array([numbers[0] for numbers in self._numbers])
            clues["middle"] = -np.abs(np.sign(values[:, None] - values).sum(axis=1)) / others
        return clues

    def _support(self, reply: str) -> tuple[Vector, Vector]:
        """How far the end of a reply's reasoning names each option's words, and reaches its numbers."""
        text = _lowered(reply)
        reasoning = text[:cue] if (cue := text.find("the answer is", 20)) > 0 else text
        ending, reached = set(_WORD.findall(reasoning[-400:])[-25:]), _numbers(reasoning[-600:])[-12:]
        named = np.array(
            [
                sum(worth for word, worth in words.items() if word in ending) / (sum(words.values()) + 0.2)
                for words in self._telling
            ]
        )
        computed = np.array(
            [
                sum(any(abs(number - found) <= 0.01 * number for found in reached) for number in numbers)
                / max(len(numbers), 1)
                for numbers in self._numbers
            ]
        )
        return named - named.mean(), computed - computed.mean()


@lru_cache(maxsize=32)
def option_clues(question: Question) -> OptionClues:
    """A question's clues. Waves and fits come back to one question many times in a row."""
    return OptionClues(question)
