"""Reading the answer to a question that has no options."""

import re

from mapop_tools.reading.cues import NO_ANSWER, Cue, find_cues, withdrawal
from mapop_tools.reading.plain import sentence_end, sentence_start
from mapop_tools.reading.results import ASIDE, MATHS, UNDECIDED, Found, result, unannounced, wants_number
from mapop_tools.reading.values import LONGEST_ANSWER, normal, quantity

_FIELD_VALUE = re.compile(
    r"\s{0,20}(?:\"((?:[^\"\\]|\\.){0,400})\"|'([^']{0,400})'|(\[[^\]]{0,400}\]|[^,}\n\"]{1,400}))"
)
_LEAD_IN = re.compile(
    r"(?:[\s:,*_]|\.{3}|\b(?:of course|therefore|thus|indeed|still|clearly|simply|just|approximately|about"
    r"|exactly"
    r"|definitely|probably|equal to|that)\b)*+"
)


def open_answer(text: str, question: str, *, cut_off: bool) -> Found:
    """The answer that a reply gives, and the passage that gives it."""
    lower = text.lower()
    for cue in find_cues(lower):
        if found := _after(cue, text, question, cut_off=cut_off):
            doubt = None if cue.field else withdrawal(lower, cue.end)
            if doubt is None:
                return found
            revised = unannounced(text[doubt[0] :].lstrip(",.:!"), question, cut_off=cut_off)
            reworked = revised[0] and re.search(
                r"=|\b(?:so|therefore|it's|it is|should be)\b", revised[1].lower()
            )
            return revised if doubt[1] or cut_off or reworked else found
    return unannounced(text, question, cut_off=cut_off)


def _after(cue: Cue, text: str, question: str, *, cut_off: bool) -> Found | None:
    window = text[cue.end : cue.end + 2 * LONGEST_ANSWER]
    boxed = text[cue.start] == "\\"
    value, end = (
        _braced(window) if boxed else _field(window, text[cue.start]) if cue.field else _spoken(window)
    )
    if cut_off and cue.end + end >= len(text) and not boxed and not window.endswith((".", '"', "$")):
        return None
    passage = text[cue.start if cue.field else sentence_start(text, cue.start) : cue.end + end].strip()
    if NO_ANSWER.match(value.lower()) or UNDECIDED.search(value):
        return None, passage
    if "\\boxed{" in value:
        value = _braced(value.partition("\\boxed")[2])[0]
    answer = normal(value)
    if not any(map(str.isalnum, answer)) and "∞" not in answer:
        return None
    asked_for, equals, solved = answer.replace(" ", "").partition("=")
    if equals and asked_for in question[-4000:].replace(" ", "") and quantity(solved):
        return quantity(solved), passage
    if quantity(answer) or not re.search(r"(?<![\\\w])(?!and |or )[A-Za-z]{2,30} ", answer):
        return answer, passage
    if wants_number(question) and (number := result(value, question)):
        return number, passage
    is_comment = re.match(
        r"(?:not|correct|incorrect|the same|consistent|based|derived|as follows|in|given)\b", answer
    )
    if boxed or cue.field or not (is_comment or (wants_number(question) and len(answer.split()) > 3)):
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
    maths = MATHS.match(window, start)
    if maths and not re.match(r",? (?:and|or) |, ?[$\\]", window[maths.end() :]):
        return maths[maths.lastindex or 0], max(end, maths.end())
    return ASIDE.split(re.split(r"\"\s{0,9}(?:,|\}|$)", window[start:end])[0])[0], end
