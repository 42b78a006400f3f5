"""Reading the option that follows a cue such as `the answer is`, or comes before `is the best choice`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mapop_tools.reading.cues import (
    AFTERWARDS,
    DECLINES,
    NO_ANSWER,
    Cue,
    find_cues,
    is_supposed,
    is_unreal,
    last_matches,
)
from mapop_tools.reading.mentions import OPTION_WORD, Mention, OptionFinder
from mapop_tools.reading.plain import sentence_end, sentence_start
from mapop_tools.reading.stance import JOINED, NEGATION, affirmed

FILLER = re.compile(
    rf"(?:[\W_]|\bx\)|\b(?:{OPTION_WORD}|the|an?|la|el|le|die|der|das|answer|is|it's|it is|most|likely"
    rf"|therefore|thus|then"
    r"|still|indeed|clearly|definitely|certainly|probably|actually|simply|approximately|about|of course"
    r"|boxed)\b)*+"
)
"""What may stand between a cue and its answer."""

NONE_OF_THEM = re.compile(r"\b(?:none|neither) of (?:the|these|those|them)\b|\bnone\W*$")

_NEW_CLAUSE = re.compile(
    r" (?:is|are|was|were|would|has|have|does|do|can|comes?|seems?)\b|,? (?:and|or) \(?[a-z]\)? (?:is|are)\b"
)
_OFF_THE_LIST = re.compile(r"\(?(?:[A-Z]{1,2}|-?[\d.]{1,20})\)?\.?")
_FIELD_END = re.compile(r"\" ?[,})]|</")
_WINDOW = 300


class Verdict(NamedTuple):
    """An option, or a sure lack of one, and the span of the text that says so."""

    option: int | None
    start: int
    end: int


def stated(text: str, finder: OptionFinder) -> Verdict | None:
    """The reply's most binding statement of an answer, if it makes one."""
    lower = text.lower()
    for cue in find_cues(lower):
        verdict = _after(cue, text, finder)
        if verdict and cue.field:
            return verdict
        if verdict:
            later = next(_before_praise(text, finder, verdict.end), None)
            return later or verdict
    return next(_before_praise(text, finder, 0), None)


def _after(cue: Cue, text: str, finder: OptionFinder) -> Verdict | None:
    # The cue's last letters stay in the window: they tell the label in `is A` from an article.
    offset = max(cue.end - 4, 0)
    window = text[offset : cue.end + _WINDOW + finder.longest]
    lower, start = window.lower(), cue.end - offset
    mentions = [mention for mention in finder.find(window) if mention.start >= start]
    opening = len(window) - len(window[start:].lstrip(" \n\t:.{\"'"))
    direct = bool(mentions) and FILLER.fullmatch(lower, start, mentions[0].start) is not None
    reached = mentions[0].end - 1 if direct else opening
    end = sentence_end(window, reached)
    if (
        cue.field
        and not window.startswith("[", opening)
        and (closing := _FIELD_END.search(window, reached, end))
    ):
        end = closing.end()
    inside = [mention for mention in mentions if mention.start < end]
    first = cue.start if cue.field else sentence_start(text, cue.start)

    def verdict(option: int | None) -> Verdict:
        return Verdict(option, first, offset + end)

    if direct:
        if _heads_a_list(window, mentions, start):
            return None
        return verdict(_first_of(window, inside, finder))
    if NONE_OF_THEM.match(lower, opening, end):
        return verdict(finder.none_of_them)
    if NO_ANSWER.match(lower, start) or (cue.field and not inside and DECLINES.search(lower, start, end)):
        return verdict(None)
    options = {mention.option for mention in affirmed(lower, inside)}
    if len(options) > 1 and re.search(r"\b(?:either|both|between)\b", lower[start:end]):
        return verdict(None)
    if not inside and (near := finder.nearest(window[opening:end])) is not None:
        return verdict(near)
    if not inside and _OFF_THE_LIST.fullmatch(window, opening, end) and not finder.find(text[-2000:]):
        return verdict(None)
    hedged = NEGATION.search(lower, start, end) and not any(mention.labelled for mention in inside)
    return verdict(options.pop()) if len(options) == 1 and not hedged else None


def _first_of(window: str, mentions: list[Mention], finder: OptionFinder) -> int | None:
    """The option that a statement opens with, unless it goes on to offer a second one."""
    first, lower = mentions[0], window.lower()
    second = next((mention for mention in mentions if mention.option != first.option), None)
    if second is None:
        return first.option
    between = lower[mentions[mentions.index(second) - 1].end : second.start]
    if JOINED.fullmatch(between.replace('"', "")) and not _NEW_CLAUSE.match(lower, second.end):
        if finder.same_text(first.option, second.option) or (
            between.strip() == "," and first.labelled != second.labelled
        ):
            return (first if first.labelled else second).option
        return None
    if not first.labelled and second.marked and second in affirmed(lower, mentions) and "," not in between:
        return second.option
    return first.option


def _heads_a_list(window: str, mentions: list[Mention], start: int) -> bool:
    """Whether what follows a cue is only the list of options again."""
    items = [each for each in mentions if each.labelled and window[: each.start].rstrip(" -").endswith("\n")]
    second = next((each for each in items if each.option == 1), None)
    if mentions[0].option != 0 or second is None:
        return False
    return "\n" in window[start : mentions[0].start] or window[second.end : second.end + 1] in ("", "\n")


def _before_praise(text: str, finder: OptionFinder, after: int) -> Iterator[Verdict]:
    for praise in last_matches(AFTERWARDS, text.lower()):
        if praise.start() < after:
            return
        start, end = sentence_start(text, praise.start()), sentence_end(text, praise.end())
        lead = text[start : praise.start()]
        mentions = finder.find(lead)
        if (
            not mentions
            or is_supposed(lead.lower())
            or is_unreal(text[praise.start() : end])
            or text[end - 1] == "?"
        ):
            continue
        last, lower = mentions[-1], lead.lower()
        gap = lower[last.end :]
        linked = re.fullmatch(r"[\"',]{0,2} ?(?:which )?", gap) and (
            not praise[0].startswith(("the", "my", "our"))
            or re.search(r"\bmak(?:es|ing) $", lower[: last.start])
        )
        shared = len(mentions) > 1 and JOINED.fullmatch(lower, mentions[-2].end, last.start)
        if (linked or re.search(r"\bmak(?:es|ing) it $", gap)) and not shared and "neither" not in lower:
            yield Verdict(last.option, start, end)
