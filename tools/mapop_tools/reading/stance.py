"""Whether a sentence puts an option forward or turns it down."""

import re
from collections.abc import Sequence
from itertools import pairwise

from mapop_tools.reading.mentions import Mention
from mapop_tools.reading.plain import sentences

NEGATION = re.compile(
    r"\b(?:not|no|never|cannot|neither|nor|except|false|incorrect|untrue|wrong|least)\b|n't\b"
)
JOINED = re.compile(
    r" ?(?:,? ?(?:and|or|nor|and/or|oder|und|ou|et|o|y)|[,/&或和]) ?(?:the |an? |maybe |possibly )?"
)
"""What stands between the options of a list."""

_DENIED_BEFORE = re.compile(
    r"(?:\b(?:not|never|nor|neither|cannot|than|instead of|unlike|rules? out|ruled out|eliminat\w{1,3}"
    r"|exclud\w{1,3}"
    r"|reject\w{0,3}|nicht|kein\w{0,2}|pas|non|no es|não|не)|n't)"
    r"(?: (?:be|the|an?|in|at|by|for|to|really|pick|choose|think|it's|it is|say|der|die|das|l[ae]"
    r"|el)){0,3} [\"']?$"
    r"|不是 ?$"
)
_DENIED_AFTER = re.compile(
    r"[\"']?,? ?(?:(?:is|are|was|seems?|would be|-|:) (?:\w{2,12}ly |also |all |both |far |much ){0,2}"
    r"(?:not|no|never|incorrect|wrong|false|untrue|too|unlikely|less|out|ruled out"
    r"|a (?:common )?(?:mistake|trap|distractor))\b"
    r"|(?:is|are|was|does|do|would|ca|could|wo)n't\b|cannot\b|(?:does|do|would|can|could) not\b|n'est pas"
    r"|ist nicht"
    r"|can be (?:ruled out|eliminated|excluded))"
)


def denials(lower: str, mentions: Sequence[Mention]) -> list[bool]:
    """For each mention, whether the words around it deny it. A denial covers a whole list of options."""
    before = [bool(_DENIED_BEFORE.search(lower, max(each.start - 40, 0), each.start)) for each in mentions]
    after = [bool(_DENIED_AFTER.match(lower, each.end)) for each in mentions]
    links = [JOINED.fullmatch(lower, a.end, b.start) for a, b in pairwise(mentions)]
    for index, link in enumerate(links):
        before[index + 1] |= bool(link) and before[index]
    for index, link in reversed(list(enumerate(links))):
        # In `B, and D is wrong` and `B, D is wrong` the comma starts a new clause.
        listed = link and ("," not in link[0] or (index + 1 < len(links) and links[index + 1]))
        after[index] |= bool(listed) and after[index + 1]
    return [first or second for first, second in zip(before, after, strict=True)]


def affirmed(lower: str, mentions: Sequence[Mention]) -> list[Mention]:
    """The mentions that are not denied."""
    return [each for each, denied in zip(mentions, denials(lower, mentions), strict=True) if not denied]


def asks_for_exception(question: str) -> bool:
    """Whether a question wants the option that is false or odd, so that denying one may choose it."""
    asking = [
        line
        for line in sentences(question[-400:].lower())
        if re.search(r"\b(?:which|what|all|except)\b", line)
    ]
    return bool(asking) and NEGATION.search(re.sub(r"\"[^\"]*\"", "", asking[-1])) is not None
