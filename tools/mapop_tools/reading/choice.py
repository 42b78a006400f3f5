"""Reading which option a reply chooses, where its wording leaves no doubt."""

import re
from typing import NamedTuple

from mapop_tools.reading.cues import DECLINES, LONG_REPLY, is_supposed, stops_short, withdrawal
from mapop_tools.reading.mentions import Mention, OptionFinder
from mapop_tools.reading.plain import sentences
from mapop_tools.reading.stance import JOINED, NEGATION, affirmed, asks_for_exception
from mapop_tools.reading.statements import FILLER, NONE_OF_THEM, stated

CONCLUDES = re.compile(
    r"\b(?:therefore|thus|hence|so|consequently|in conclusion|in summary|overall|based on|that leaves"
    r"|which leaves)\b"
)

_LEADS_TO_OPTION = re.compile(
    r"(?:\b(?:so|therefore|thus|hence|leaves|leaving|it's|it is|it (?:must|should|has to) be|make that|namely"
    r"|i'd say|i (?:think|believe|say)|go with|c'est)|[→⇒]|=>)[,:]? (?:(?:the|an?|clearly|definitely"
    r"|probably) ){0,2}$"
)
_LEADS_TO_LABEL = re.compile(r"(?:\b(?:is|be|matches|corresponds to|closest to|ist|est|es)|:),? $")
_REWORKS = re.compile(r"\b(?:so|therefore|thus|it's|it is|should be|must be|make that|correct|right)\b")
_APPROVED = re.compile(r" (?:is (?:correct|right|the one|what i|it)|fits|it is|wins)\b")
_RUNNER_UP = re.compile(
    r"\b(?:second|runner-up|next|other|wrong|tempting|distractor|alternative|worst|smallest)\b"
)
_UNDECIDED = re.compile(
    r"\b(?:either|torn|toss-up|equally|can(?:'t|not) (?:choose|decide)|one of|(?:(?:could|might|may) be"
    r"|maybe).{1,60}\bor"
    r"|(?:options|choices)(?: \w{1,10})? (?:are|were)|both\b.{0,80}\b(?:plausible|possible|correct|valid))\b"
)
_NOT_LISTED = re.compile(
    r"\b(?:not|isn't|aren't) (?:listed|offered|an option|(?:among|one of|in|on) the(?:se)? (?:\w{1,10} )?"
    r"(?:options|choices|answers|list))"
)
_EDGE_SENTENCES = 40
_FEW_OPTIONS = 5


class Sentence(NamedTuple):
    """A sentence and the options that it names."""

    text: str
    mentions: list[Mention]
    affirmed: list[Mention]


class Choice(NamedTuple):
    """An option or a sure lack of one, with its passage; or, if not `sure`, the passage left to judge."""

    option: int | None
    passage: str
    sure: bool = True


def parse(text: str, finder: OptionFinder) -> list[Sentence]:
    """A text's sentences, without the middle of a very long one."""
    lines = sentences(text)
    if len(lines) > 2 * _EDGE_SENTENCES:
        del lines[_EDGE_SENTENCES:-_EDGE_SENTENCES]
    reach = 1000 + finder.longest
    lines = [line if len(line) <= 2 * reach else f"{line[:reach]} {line[-reach:]}" for line in lines]
    found = [(line, finder.find(line)) for line in lines]
    return [
        Sentence(line, mentions, [] if line.endswith("?") else affirmed(line.lower(), mentions))
        for line, mentions in found
    ]


def choose(text: str, finder: OptionFinder, *, cut_off: bool) -> Choice:
    """What a reply in plain text chooses."""
    if verdict := stated(text, finder):
        choice, end = Choice(verdict.option, text[verdict.start : verdict.end].strip()), verdict.end
        end = max(verdict.start, end - len(choice.passage) // 2)
    else:
        choice, end = _unannounced(text, finder, cut_off=cut_off), 1
    doubt = withdrawal(text.lower(), end)
    if doubt is None or not (choice.sure or doubt[1]):
        return choice
    rest = text[doubt[0] :].lstrip(" ,.:!")
    revised = _unannounced(rest, finder, cut_off=cut_off)
    reworked = len(revised.passage) < finder.longest + 12 or _REWORKS.search(revised.passage.lower())
    if doubt[1] or (revised.sure and revised.option is not None and reworked):
        return revised
    return Choice(None, rest) if cut_off and choice.option is not None else choice


def _unannounced(text: str, finder: OptionFinder, *, cut_off: bool) -> Choice:
    lines = parse(text, finder)
    if not any(character.isalnum() for character in text[:2000]) and not any(line.mentions for line in lines):
        return Choice(None, "")
    opening = _opening(lines)
    if cut_off or stops_short(text, ends_on_answer=_ends_on_answer(lines)):
        return opening or Choice(None, "")
    closing = _closing(lines, negated=asks_for_exception(finder.asked))
    if opening and closing and opening.option != closing.option:
        return Choice(None, text, sure=False) if CONCLUDES.search(closing.passage.lower()) else opening
    return opening or closing or _without_choice(text, lines, finder)


def _is_only(line: Sentence) -> bool:
    """Whether a sentence is nothing but one option."""
    if len(line.affirmed) != 1 or len(line.mentions) != 1:
        return False
    lower, mention = line.text.lower(), line.mentions[0]
    return bool(FILLER.fullmatch(lower, 0, mention.start) and FILLER.fullmatch(lower, mention.end))


def _is_item(line: Sentence) -> bool:
    """Whether a sentence opens with an option's label, as the items of a list do."""
    return (
        bool(line.mentions)
        and line.mentions[0].labelled
        and not line.text[: line.mentions[0].start].strip("-•#> ")
    )


def _opening(lines: list[Sentence]) -> Choice | None:
    """A reply that opens with its answer: `B) Jupiter`, `B, by a long way`, `Yes, it is`."""
    first = lines[0]
    if not first.affirmed or first.affirmed[0] != first.mentions[0]:
        return None
    mention, lower = first.mentions[0], first.text.lower()
    if not FILLER.fullmatch(lower, 0, mention.start):
        return None
    others = [other for other in first.mentions if other.option != mention.option]
    if others and JOINED.fullmatch(lower, mention.end, others[0].start):
        return None
    if _starts_a_list(lines):
        return None
    rest = lower[mention.end :]
    set_apart = re.match(r"[\"']? ?(?:[.:;!(–—-]|, (?!who|which)|because\b|since\b|as\b)", rest)
    heading = mention.labelled and ")" in lower[mention.start : mention.end][:4] and not others
    if _is_only(first) or (set_apart and (mention.labelled or not others)):
        return Choice(mention.option, first.text)
    alone = all(other.option == mention.option for line in lines for other in line.affirmed)
    return Choice(mention.option, first.text) if heading and alone and not NEGATION.search(rest) else None


def _starts_a_list(lines: list[Sentence]) -> bool:
    """Whether the first sentence is only the first of several that go through the options."""
    option = lines[0].mentions[0].option
    if len(lines) > 1 and _is_only(lines[0]) and _is_only(lines[1]):
        return lines[1].mentions[0].option != option
    items = [line.mentions[0].option for line in lines[1:] if _is_item(line)]
    if option != 0 or items[:1] != [1]:
        return False
    return not (_is_only(lines[0]) and any(_RUNNER_UP.search(line.text.lower()) for line in lines[1:4]))


def _ends_on_answer(lines: list[Sentence]) -> bool:
    last = lines[-1]
    announced = len(lines) > 1 and lines[-2].text.endswith(":") and _is_item(last)
    if _is_only(last) and last.text.startswith(("A ", "An ", "The ")) and len(lines) > 2:
        return announced
    named = bool(last.mentions) and last.mentions[-1].end == len(last.text) and not last.mentions[-1].labelled
    return announced or (named and not re.search(r"[=(+]", last.text)) or _closes(last)


def _closes(line: Sentence) -> bool:
    """Whether a sentence arrives at an option: `..., so C`, `the largest is (B) Jupiter`."""
    if not line.affirmed or _is_only(line):
        return bool(line.affirmed)
    mention, lower = line.affirmed[-1], line.text.lower()
    before = lower[max(mention.start - 60, 0) : mention.start]
    if is_supposed(lower[: mention.start]) or _RUNNER_UP.search(before) or _UNDECIDED.search(lower):
        return False
    ends = re.match(
        r"[\"']? ?(?:$|[.!,;:(]|(?:as|because|since|rather than|instead of)\b)", lower[mention.end :]
    )
    labelled = (
        mention.labelled and _LEADS_TO_LABEL.search(before) and not re.search(r"\b(?:as|so|nor) is $", before)
    )
    pointed_at = mention.marked or (
        line.text.endswith((".", "!")) and re.search(r"\bis (?:the |an? )?$", before)
    )
    summed_up = pointed_at and CONCLUDES.match(lower) and not NEGATION.search(lower)
    if summed_up and ends and all(other.option == mention.option for other in line.mentions):
        return True
    return bool((ends and _LEADS_TO_OPTION.search(before)) or (labelled and (ends or mention.marked)))


def _closing(lines: list[Sentence], *, negated: bool) -> Choice | None:
    """A reply whose last word on the options picks one."""
    naming = [index for index, line in enumerate(lines) if line.affirmed]
    if not naming or any(_NOT_LISTED.search(line.text.lower()) for line in lines[naming[-1] :]):
        return None
    index = naming[-1]
    line = lines[index]
    if _is_only(line):
        earlier = [other for other in lines[:index] if _is_item(other) or _is_only(other)]
        listed = len(earlier) > 1 or any(
            other.mentions[0].option == line.mentions[0].option - 1 for other in earlier
        )
        listed = listed and line.mentions[0].option > earlier[-1].mentions[0].option
        if listed and not lines[index - 1].text.endswith(":"):
            return None
    if _closes(line):
        return Choice(line.affirmed[-1].option, line.text)
    approved = {
        mention.option: other.text
        for other in lines
        for mention in other.affirmed
        if mention.labelled and _APPROVED.match(other.text.lower(), mention.end)
    }
    return Choice(*approved.popitem()) if len(approved) == 1 and not negated else None


def _without_choice(text: str, lines: list[Sentence], finder: OptionFinder) -> Choice:
    """A reply that no rule finds a choice in: either it surely makes none, or a model must judge."""
    for line in reversed(lines):
        lower = line.text.lower()
        if NONE_OF_THEM.search(lower) and not re.search(r"\bother|\bexcept|\bbut\b", lower):
            return Choice(finder.none_of_them, line.text)
        if _NOT_LISTED.search(lower):
            return Choice(finder.none_of_them, line.text)
        several = len({mention.option for mention in line.affirmed}) > 1
        if (several and _UNDECIDED.search(lower)) or (
            DECLINES.search(lower) and not re.search(r"\bbut (?!i\b)", lower)
        ):
            return Choice(None, line.text)
        if line.affirmed:
            break
    if len(lines) == 1 and not lines[0].mentions and (near := finder.nearest(text)) is not None:
        return Choice(near, text)
    # After long working that names no option, a model could only guess.
    if (
        len(text) > LONG_REPLY
        and len(finder.texts) > _FEW_OPTIONS
        and not any(line.affirmed for line in lines)
    ):
        return Choice(None, "")
    if all(line.text.endswith(("?", ":")) or _is_only(line) for line in lines):
        return Choice(None, "")
    return Choice(None, text, sure=False)
