"""Reading the answer to a question that has no options."""

import re

from mapop_tools.reading.choice import CONCLUDES
from mapop_tools.reading.cues import DECLINES, NO_ANSWER, Cue, find_cues, stops_short, withdrawal
from mapop_tools.reading.plain import sentence_end, sentence_start, sentences
from mapop_tools.reading.values import LONGEST_ANSWER, NUMBER, normal, quantity, tidy

Found = tuple[str | None, str]
"""An answer, or None for a sure lack of one, and the passage that it was read from."""

_FIELD_VALUE = re.compile(
    r"\s{0,20}(?:\"((?:[^\"\\]|\\.){0,400})\"|'([^']{0,400})'|(\[[^\]]{0,400}\]|[^,}\n\"]{1,400}))"
)
_LEAD_IN = re.compile(
    r"(?:[\s:,*_]|\.{3}|\b(?:of course|therefore|thus|indeed|still|clearly|simply|just|approximately|about"
    r"|exactly"
    r"|definitely|probably|equal to|that)\b)*+"
)
_MATHS = re.compile(
    r"\$\$([^$]{1,400})\$\$|\$(?! )([^$\n]{1,400})(?<! )\$(?!\d)|\\\((.{1,400}?)\\\)|\\\[([\s\S]{1,400}?)\\\]"
)
_ASIDE = re.compile(
    r", (?!and\b|or\b)(?=[a-z]{2}|I\b)|,? (?:because|since|which|as|and (?:we|i|it|this))\b"
    r"| \((?=[a-z]{2})|; | [–—] "
)
_NUMERAL = re.compile(
    rf"(?<![\w^./{{])(?<!\^-){NUMBER}(?: (?:thousand|million|billion))?(?![\d/]|st\b|nd\b|rd\b|th\b)"
)
_NOT_A_RESULT = re.compile(
    r"(?i)\b(?:not|than|instead of|agents?|steps?|solutions?|round|base|equation) \$?$"
)
_WANTS_NUMBER = re.compile(
    r"(?i)\d|\bhow (?:many|much|long|old|far|fast|tall)\b|\b(?:year|number|sum|value|percent)"
)
_WANTS_WORDS = re.compile(
    r"(?i)(?:^|[.,?] )(?:who|where|which (?!number|year)|name|is|are|does|do|did|can)\b[^.]{0,300}$"
)
_UNDECIDED = re.compile(
    r"(?i)\b(?:either|somewhere between|(?:could|might|may) be) \S{1,30}(?: \S{1,30})? (?:or|and)\b"
)
_EMPTY_WORDS = frozenset(
    [
        "the",
        "a",
        "an",
        "is",
        "are",
        "was",
        "were",
        "it",
        "it's",
        "its",
        "that",
        "that's",
        "this",
        "of",
        "in",
        "by",
        "i",
        "think",
        "believe",
        "would",
        "be",
        "called",
        "known",
        "as",
        "answer",
        "say",
        "i'd",
        "sure",
        "well",
        "so",
        "to",
        "has",
    ]
)
_MOST_WORDS = 6


def open_answer(text: str, question: str, *, cut_off: bool) -> Found:
    """The answer that a reply gives, and the passage that gives it."""
    lower = text.lower()
    for cue in find_cues(lower):
        if found := _after(cue, text, question, cut_off=cut_off):
            doubt = None if cue.field else withdrawal(lower, cue.end)
            if doubt is None:
                return found
            revised = _unannounced(text[doubt[0] :].lstrip(",.:!"), question, cut_off=cut_off)
            return (
                revised
                if doubt[1] or cut_off or "=" in revised[1] or CONCLUDES.search(revised[1].lower())
                else found
            )
    return _unannounced(text, question, cut_off=cut_off)


def _after(cue: Cue, text: str, question: str, *, cut_off: bool) -> Found | None:
    window = text[cue.end : cue.end + 2 * LONGEST_ANSWER]
    boxed = text[cue.start] == "\\"
    value, end = (
        _braced(window) if boxed else _field(window, text[cue.start]) if cue.field else _spoken(window)
    )
    if cut_off and cue.end + end >= len(text) and not boxed and not window.endswith((".", '"', "$")):
        return None
    passage = text[cue.start if cue.field else sentence_start(text, cue.start) : cue.end + end].strip()
    if NO_ANSWER.match(value.lower()) or _UNDECIDED.search(value):
        return None, passage
    if "\\boxed{" in value:
        value = _braced(value.partition("\\boxed")[2])[0]
    answer = normal(value)
    if not any(map(str.isalnum, answer)) and "∞" not in answer:
        return None
    asked_for, equals, result = answer.replace(" ", "").partition("=")
    if equals and asked_for in question[-4000:].replace(" ", "") and quantity(result):
        return quantity(result), passage
    if quantity(answer) or not re.search(r"(?<![\\\w])(?!and |or )[A-Za-z]{2,30} ", answer):
        return answer, passage
    if _wants_number(question) and (number := _result(value, question)):
        return number, passage
    is_comment = re.match(
        r"(?:not|correct|incorrect|the same|consistent|based|derived|as follows|in|given)\b", answer
    )
    if boxed or cue.field or not (is_comment or (_wants_number(question) and len(answer.split()) > 3)):
        return answer, passage
    return None


def _braced(window: str) -> tuple[str, int]:
    depth = 0
    for brace in re.finditer(r"[{}]", window):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return window[1 : brace.start()].replace("\\\\frac", "\\frac"), brace.end()
    return "", 0


def _field(window: str, opener: str) -> tuple[str, int]:
    if opener == "<":
        value = window.partition("</")[0]
        return value.strip(), len(value)
    match = _FIELD_VALUE.match(window)
    if match is None:
        return "", 0
    return re.sub(r"\\\\(?=[A-Za-z(){}\[\]$%])", r"\\", match[match.lastindex or 0]), match.end()


def _spoken(window: str) -> tuple[str, int]:
    lead_in = _LEAD_IN.match(window)
    start = lead_in.end() if lead_in else 0
    end = sentence_end(window, start)
    maths = _MATHS.match(window, start)
    if maths and not re.match(r",? (?:and|or) |, ?[$\\]", window[maths.end() :]):
        return maths[maths.lastindex or 0], max(end, maths.end())
    return _ASIDE.split(re.split(r"\"\s{0,9}(?:,|\}|$)", window[start:end])[0])[0], end


def _unannounced(text: str, question: str, *, cut_off: bool) -> Found:
    text = text.strip()
    lines = sentences(text[-4000:])
    ends_on_number = len(text) < 600 and re.search(
        r"(?:[=:]|\bis|^|\n) ?\$?-?[\d.,/]{1,30}(?: \w{1,12})?$", text[-50:]
    )
    if not lines or cut_off or stops_short(text, ends_on_answer=bool(ends_on_number)):
        return None, ""
    if len(lines) == 1 and not re.search(
        r"(?<![\\\w])(?:[A-Za-z]{3,30}|is)\b|=", tidy(text[:LONGEST_ANSWER])
    ):
        answer = normal(text)
        return (
            answer if any(map(str.isalnum, answer)) and not NO_ANSWER.match(answer.lower()) else None
        ), text
    if DECLINES.search(lines[-1].lower()) or _UNDECIDED.search(lines[-1]) or NO_ANSWER.match(text.lower()):
        return None, lines[-1]
    if _wants_number(question):
        concluding = [line for line in lines[-4:] if CONCLUDES.match(line.lower())]
        for line in [*reversed(concluding), *reversed(lines[-8:])]:
            if not line.endswith("?") and (number := _result(line, question)):
                return number, line
        if len(text.split()) > 3:
            return None, ""
    for line in (sentences(text[:4000])[0], lines[-1]):
        if not DECLINES.search(line.lower()) and (words := _new_words(line, question)):
            return words, line
    return None, ""


def _wants_number(question: str) -> bool:
    return bool(_WANTS_NUMBER.search(question)) and not _WANTS_WORDS.search(question[-320:])


def _result(sentence: str, question: str) -> str | None:
    """The number or formula that a sentence arrives at: its last one that the question did not supply."""
    sentence = sentence[-2 * LONGEST_ANSWER :]
    given = set(_NUMERAL.findall(tidy(question[-4000:])))
    for maths in reversed(list(_MATHS.finditer(sentence))):
        before, value = sentence[: maths.start()], maths[maths.lastindex or 0]
        if not _NUMERAL.search(sentence, maths.end()) and (
            re.search(r"\b(?:is|be|are|to|get|of):?\s{0,3}$", before) or "=" in value
        ):
            return normal(value.rpartition("=")[2]) or None
        break
    plain = re.sub(r"^\W{0,4}\d{1,2}[.)] ", "", tidy(sentence))
    worked, equals, plain = plain.rpartition("=")
    if not equals and not _NUMERAL.search(plain):
        plain = re.sub(r"\b(?!one\b)[A-Za-z]{3,9}\b(?!-)", _digits, plain)
    numbers = [
        match for match in _NUMERAL.finditer(plain) if not _NOT_A_RESULT.search(plain[: match.start()][-14:])
    ]
    if not numbers:
        return None
    new = [match for match in numbers if match[0] not in given]
    led = [
        match
        for match in new or numbers
        if re.search(r"\b(?:is|are|be|equals|or|get|gives) \W?$", plain[: match.start()][-10:])
    ]
    return normal((numbers[0] if equals and not led else (led or new or numbers)[-1])[0])


def _digits(word: re.Match[str]) -> str:
    return quantity(word[0]) or word[0]


def _new_words(sentence: str, question: str) -> str | None:
    """What a short sentence adds to the question: `Tokyo` in `The capital of Japan is Tokyo`."""
    if sentence.endswith(("?", ":")):
        return None
    if verdict := re.match(r"(?i)\W{0,3}(yes|no|true|false)\W{0,2}[,.!]", sentence):
        return verdict[1]
    words = normal(_ASIDE.split(sentence[:LONGEST_ANSWER])[0]).split()
    known = _EMPTY_WORDS | set(re.findall(r"[\w']+", question[-4000:].lower()))
    new = [
        index for index, word in enumerate(words) if word.lower().strip(",").removesuffix("'s") not in known
    ]
    if not new:
        return " ".join(words) if len(words) <= 2 else None
    span = words[new[0] : new[-1] + 1]
    return normal(" ".join(span)) if len(span) <= _MOST_WORDS else None
