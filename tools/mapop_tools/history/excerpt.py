"""The sentences of a reply that carry its argument, chosen without a model."""

import re
from dataclasses import dataclass
from functools import lru_cache

from mapop_tools.history.notation import unstyled

GAP = "…"
MOST_SENTENCES = 400

_SENTENCE_END = re.compile(
    r"(?<=[^\s\d][.!?])\s+(?=[^a-z])|(?<=\d\d[.!?])\s+|(?<=\s\d[.!?])\s+|(?<=[。！？])"
)
_DECORATION = re.compile(r"^(?:#+|[-*•]|\d+\.)\s+|^\\[\[\]]$|^\$\$$|^-{3,}$")
_BOLD = re.compile(r"(?<![\w)])\*\*(?=\S)([^*]+)\*\*")
_TERM = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]{4,}|[\u3040-\u9fff]")
_REASON = re.compile(r"\b(?:because|since|due to|not|instead|whereas|mistake|error|forgot)\b", re.I)
_ABOUT_THE_DEBATE = re.compile(
    r"\b(?:agents?|agree\w*|thank\w*|consensus|solutions|responses?|let's|final)\b", re.I
)


@dataclass(frozen=True)
class Excerpt:
    """Some of a reply, and how much it adds to the question."""

    text: str
    worth: float


@lru_cache(maxsize=1024)
def excerpt(reply: str, question: str, answer: str, characters: int) -> Excerpt:
    """Take sentences greedily by what they add for their length, and keep them in their order.

    A term counts once. Numbers that the question does not give, which are the steps of a calculation, and
    the terms of the answer count most. Restating the question and talk about the debate count least.
    """
    sentences = [_shortened(sentence, characters) for sentence in _sentences(reply)[-MOST_SENTENCES:]]
    given, claimed = _terms(question), _terms(answer)
    terms = [_terms(sentence) for sentence in sentences]
    tones = list(map(_tone, sentences))
    weights = {term: _weight(term, given, claimed) for term in set().union(*terms)}

    def gain(index: int) -> float:
        return tones[index] * sum(weights[term] for term in terms[index])

    chosen: list[int] = []
    worth, room = 0.0, characters
    waiting = list(range(len(sentences)))
    while waiting := [index for index in waiting if len(sentences[index]) <= room]:
        best = max(waiting, key=lambda index: gain(index) / (len(sentences[index]) + 40))
        if chosen and not gain(best):
            break
        chosen.append(best)
        waiting.remove(best)
        worth, room = worth + gain(best), room - len(sentences[best]) - len(f" {GAP} ")
        weights.update(dict.fromkeys(terms[best], 0))
    text = " ".join(
        sentences[index] if index - 1 in chosen or index == min(chosen) else f"{GAP} {sentences[index]}"
        for index in sorted(chosen)
    )
    return Excerpt(text, worth)


def _sentences(reply: str) -> list[str]:
    spaced = (" ".join(line.split()) for line in unstyled(reply).splitlines())
    lines = (_DECORATION.sub("", _BOLD.sub(r"\1", line)) for line in spaced)
    return [sentence for line in lines for sentence in _SENTENCE_END.split(line) if sentence]


def _shortened(sentence: str, characters: int) -> str:
    """A sentence too long to fit keeps its two ends."""
    if len(sentence) <= characters:
        return sentence
    half = (characters - 3) // 2
    head, tail = sentence[:half], sentence[-half:]
    # Cut at spaces, so that half a number never passes for a whole one.
    return f"{head.rpartition(' ')[0] or head} {GAP} {tail.partition(' ')[2] or tail}"


@lru_cache(maxsize=64)
def _terms(text: str) -> frozenset[str]:
    return frozenset(
        term.replace(",", "") if term[0].isdigit() else term[:6] for term in _TERM.findall(text.lower())
    )


def _weight(term: str, given: frozenset[str], claimed: frozenset[str]) -> int:
    if term in claimed:
        return 24
    if term[0].isdigit():
        return 6 if term in given else 24
    return 1 if term in given else 2


def _tone(sentence: str) -> float:
    """How far a sentence sounds like a step in an argument."""
    tone = 2.0 if "=" in sentence else 1.5 if _REASON.search(sentence) else 1.0
    if _ABOUT_THE_DEBATE.search(sentence) or sentence.endswith(":"):
        tone /= 4
    return tone
