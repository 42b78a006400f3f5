"""Finding an open answer in a sentence that does not announce it."""

import re

from mapop_tools.reading.choice import CONCLUDES
from mapop_tools.reading.cues import DECLINES, LONG_REPLY, NO_ANSWER, stops_short
from mapop_tools.reading.plain import sentences
from mapop_tools.reading.values import LONGEST_ANSWER, NUMBER, normal, quantity, tidy, with_digits

Found = tuple[str | None, str]
"""An answer, or None for a sure lack of one, and the passage that it was read from."""

MATHS = re.compile(
    r"\$\$([^$]{1,400})\$\$|\$(?! )([^$\n]{1,400})(?<! )\$(?!\d)|\\\((.{1,400}?)\\\)|\\\[([\s\S]{1,400}?)\\\]"
)
ASIDE = re.compile(
    r", (?!and\b|or\b)(?=[a-z]{2}|I\b)|,? (?:because|since|which|as|and (?:we|i|it|this))\b"
    r"| \((?=[a-z]{2})|(?<=\d) \((?=\d[^()]{1,60}\)\W?$)|; | [–—] "
)
"""Where an answer ends and a remark on it begins."""

UNDECIDED = re.compile(
    r"(?i)\b(?:either|somewhere between|(?:could|might|may) be) \S{1,30}(?: \S{1,30})? (?:or|and)\b"
)

_NUMERAL = re.compile(
    rf"(?<![A-Za-z\d_^./{{])(?<!\^-)(?:\d\d?:\d\d|{NUMBER}(?: (?:thousand|million|billion))?)"
    r"(?![\d/]|st\b|nd\b|rd\b|th\b)"
)
_NOT_A_RESULT = re.compile(
    r"(?i)\b(?:not|than|instead of|agents?|steps?|solutions?|round|base|equation|confidence:?|i am|i'm) \$?$"
)
_LEADS_TO_RESULT = re.compile(r"\b(?:is|are|be|equals|or|get|gives|it's) \W?$")
_ENDS_ON_RESULT = re.compile(r"(?:[=:]|\b(?:is|are)|^|\n) ?\$?-?[\d.,/]{1,30}(?: \w{1,12})?$")
_SECOND_CLAUSE = re.compile(r"\d.*\b(?:and|but|then|so|plus|while)\b.* [a-z]+ [a-z]+$")
_WANTS_NUMBER = re.compile(
    r"(?i)\d|\bhow (?:many|much|long|old|far|fast|tall)\b|\b(?:year|number|sum|value|percent)"
    r"|\b(?:cost|price|total|amount)\b"
)
_WANTS_WORDS = re.compile(
    r"(?i)(?:^|[.,?] )(?:who|where|which (?!number|year)|name|is|are|does|do|did|can)\b[^.]{0,300}$"
)
_EMPTY_WORD = re.compile(
    r"the|an?|is|are|was|were|it|its|that|this|of|in|by|i|i'd|think|believe|would|be|called|known|as|answer"
    r"|say|sure|well|so|to|has"
)
_MOST_WORDS = 6


def unannounced(text: str, question: str, *, cut_off: bool) -> Found:
    """The answer of a reply that has no cue such as `the answer is`."""
    text = text.strip()
    if not text or cut_off or _breaks_off(text):
        return None, ""
    lines = sentences(text[-4000:]) or [text]
    if DECLINES.search(lines[-1].lower()) or UNDECIDED.search(lines[-1]) or NO_ANSWER.match(text.lower()):
        return None, lines[-1]
    if len(lines) == 1 and not re.search(
        r"(?<![\\\w])(?:[A-Za-z]{3}|is\b)|=|[\u2e80-\ud7ff]", tidy(lines[0])
    ):
        answer = normal(re.sub(r"^[-=]>", "", lines[0]))
        return (answer if any(map(str.isalnum, answer)) else None), text
    if wants_number(question):
        found = _last_result(lines, question)
        if found[0] or len(text.split()) > 3:
            return found
    for line in (sentences(text[:4000]) or lines)[0], lines[-1]:
        if not DECLINES.search(line.lower()) and (words := _new_words(line, question)):
            return words, line
    return None, ""


def wants_number(question: str) -> bool:
    """Whether a question asks for a number or a formula, and not for words."""
    return bool(_WANTS_NUMBER.search(question)) and not _WANTS_WORDS.search(question[-320:])


def result(sentence: str, question: str) -> str | None:
    """The number or formula that a sentence arrives at, preferring one that the question did not supply."""
    sentence = sentence[-2 * LONGEST_ANSWER :]
    for maths in list(MATHS.finditer(sentence))[-1:]:
        value = maths[maths.lastindex or 0]
        led = re.search(r"\b(?:is|be|are|to|get|of):?\s{0,3}$", sentence[: maths.start()])
        if (led or "=" in value) and not _NUMERAL.search(sentence, maths.end()):
            return normal(value.rpartition("=")[2]) or None
    _, equals, words = re.sub(r"^\W{0,4}\d{1,2}[.)] ", "", tidy(sentence)).rpartition("=")
    words = words if equals or _NUMERAL.search(words) else with_digits(words)
    numbers = [
        each for each in _NUMERAL.finditer(words) if not _NOT_A_RESULT.search(words[: each.start()][-16:])
    ]
    given = _given(question)
    new = [each for each in numbers if each[0] not in given]
    results = [each for each in new or numbers if _LEADS_TO_RESULT.search(words[: each.start()][-10:])]
    best = results or (numbers[:1] if equals else new or (numbers if len(numbers) == 1 else []))
    if not best:
        return None
    below_zero = re.match(r"(?: ?°[CF]?| degrees?)? below zero", words[best[-1].end() :])
    return normal(("-" if below_zero else "") + best[-1][0].lstrip("-" if below_zero else ""))


def _given(question: str) -> set[str]:
    return set(_NUMERAL.findall(tidy(question[-4000:])))


def _breaks_off(text: str) -> bool:
    ends_on_result = len(text) <= LONG_REPLY and bool(_ENDS_ON_RESULT.search(text[-50:]))
    in_second_clause = not ends_on_result and bool(_SECOND_CLAUSE.search(text[-100:]))
    return in_second_clause or stops_short(text, ends_on_answer=ends_on_result)


def _last_result(lines: list[str], question: str) -> Found:
    """The result of the last concluding sentence, or else of the last one that has a new number."""
    concluding = [line for line in lines[-4:] if CONCLUDES.match(line.lower())]
    results = [
        (number, line)
        for line in [*reversed(concluding), *reversed(lines[-8:])]
        if not line.endswith("?") and (number := result(line, question))
    ]
    given = _given(question)
    new = [(number, line) for number, line in results if number not in given or line in concluding]
    if not concluding and len(lines) > 1 and (opening := quantity(normal(lines[0]))) and len(new) <= 1:
        return opening, lines[0]
    return (new or results)[0] if results else (None, "")


def _new_words(sentence: str, question: str) -> str | None:
    """What a short sentence adds to the question: `Tokyo` in `The capital of Japan is Tokyo`."""
    if sentence.endswith(("?", ":")) or re.search(r"\bquestion\b", sentence):
        return None
    if verdict := re.match(r"(?i)\W{0,3}(yes|no|true|false)\W{0,2}[,.!]", sentence):
        return verdict[1]
    clause = normal(ASIDE.split(sentence[:LONGEST_ANSWER])[0])
    asked = set(re.findall(r"[\w']+", question[-4000:].lower()))

    def is_new(word: str) -> bool:
        bare = word.lower().strip(",").removesuffix("'s")
        return bare not in asked and not _EMPTY_WORD.fullmatch(bare)

    # Of the two sides of `is`, the one that repeats less of the question is the answer.
    sides = [side.split() for side in re.split(r" (?:is|are|was|were) ", clause, maxsplit=1)]
    words = max(reversed(sides), key=lambda side: sum(map(is_new, side)) / max(len(side), 1))
    new = [index for index, word in enumerate(words) if is_new(word)]
    if not new:
        return clause if len(clause.split()) <= 2 else None
    return normal(" ".join(words[new[0] : new[-1] + 1])) if new[-1] - new[0] < _MOST_WORDS else None
