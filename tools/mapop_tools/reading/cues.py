"""The phrases with which a reply announces, withdraws or declines an answer."""

import re
from itertools import islice
from typing import NamedTuple

from mapop_tools.reading.plain import sentence_end, sentence_start, sentences

MOST_CUES = 24
"""Only this many cues are looked at, from the end, which bounds the work on a reply stuck in a loop."""

LONG_REPLY = 400

_KEY = r"(?:(?:final|correct|best|my|selected|chosen|predicted)[ _-]?)?"
_MAIN_KEY = rf"{_KEY}answer(?:[ _-]?(?:choice|letter|option|label|text))?"
_OTHER_KEY = (
    rf"{_KEY}(?:choice|option|letter|label|selection|prediction|decision|verdict|result|category|final|pick)"
)
_FIELDS = [
    re.compile(rf"[\"']{_MAIN_KEY}[\"'] ?:|<{_MAIN_KEY}>|\banswer\((?=[\"'])"),
    re.compile(rf"[\"']{_OTHER_KEY}[\"'] ?:|<{_OTHER_KEY}>"),
]
_VERB = (
    r"(?:is|are|remains|stays|becomes"
    r"|(?:would|should|must|will|has to|seems to|appears to) (?:\w{2,12} )?be)\b"
)
_BEST = r"(?:correct|right|best|final|closest|only|likely|appropriate|suitable|accurate|plausible|logical|my)"
SPOKEN = re.compile(
    r"\\(?:boxed|fbox) ?(?=\{)|^#### (?=[-\d$])|\[\[(?=[a-z]{1,2}\]\])|^[-* ]{0,2}\[x\]"
    rf"|\banswer(?:_choice| choice)?\b(?:[*_]{{0,2}} ?(?:[:=]|[–—-] |\n)"
    rf"|,?(?: [\w',]{{1,14}}){{0,5}}?,? {_VERB})"
    rf"|\b{_BEST} (?:option|choice|pick|one|statement|response|match|vote|guess)(?: ?:"
    rf"|(?: \w{{1,12}})?? {_VERB})"
    r"|^(?:choice|verdict|decision|conclusion|label|category|classification|result|prediction)[*_]{0,2} ?:"
    r"|\bi(?:'d|'ll|'m| am| would| will| must)?(?: (?:now|still|therefore|then))? (?:choose|pick|select"
    r"|vote(?: for)?"
    r"|(?:go|going|stay|staying|stick|sticking) with|go for|settle on|opt for|keep|maintain|stand by|hold to"
    r"|switch(?:ing)? to|change to|meant)\b|\bso it (?:must|has to) be(?= \(?[a-z]\)?[.!]?$)"
    r"|\bchang(?:e|ing) my (?:answer|vote|mind) (?:from \S{1,20} )?to\b"
    r"|\b(?:antwort|lösung|respuesta|réponse|risposta|resposta|antwoord|odpowiedź|cevap|svaret|jawaban|ответ)"
    r"(?: ?[:—]| (?:\w{1,12} )?(?:ist|lautet|är|es|est|è|é|is|to|adalah)\b)"
    r"|(?:答案|答え|正解|回答|정답|उत्तर) ?(?:是|为|為|は|은|है|:)|故?选(?= ?\(?[a-z])",
    re.MULTILINE,
)
AFTERWARDS = re.compile(
    rf"(?:\b(?:is|remains|seems(?: to be)?|would be|must be) (?:\w{{2,12}}ly )?)?\b(?:the|my|our) (?:most )?"
    rf"(?:{_BEST} ){{0,2}}(?:answer|choice|option|pick|one to (?:choose|pick))\b(?! ?:| {_VERB}| that\b)"
)
"""Follows its answer, as in `B is the best choice`."""

_DISOWNED = re.compile(
    r"\b(?:wrong|incorrect|tempting|common|naive|alternative|other|second|next|previous|earlier|initial"
    r"|original|first|each|their|his|her|your)[ -](?:best )?$"
    r"|(?:\b(?:whether|why|doubt|not sure)|(?:not|n't) (?:think|believe|mean|say))\b[^,;:]{0,30}$"
)
_SUPPOSED = re.compile(
    r"\b(?:if|unless|suppose|otherwise|initially|at first|maybe|perhaps)\b(?!.*\b(?:but|so)\b)"
)
_WITHDRAWAL = re.compile(
    r"(?P<firm>\bscratch that|\bstrike that|\bcorrection ?[:,]|(?<![a-z] )\bmy (?:mistake|bad)\b|\boops\b"
    r"|\bi was wrong|\bjust kidding"
    r"|\bi (?:made (?:a mistake|an error)|miscalculated|misread|take (?:that|it) back)"
    r"|\bon second thoughts?\b"
    r"|\b(?:no|wait|actually|sorry|hmm)[,.!]{1,3} (?:no\b|wait\b|that(?:'s| is) (?:wrong|not right|incorrect)"
    r"|sorry\b|that can(?:'t|not) be)|\bno wait\b|\bchanged my mind\b)"
    r"|(?:^|(?<=[.!?] )|\bbut )(?:wait|actually|hold on|hang on|hmm|on reflection|no,|sorry|edit:"
    r"|let me (?:re|double-))",
    re.MULTILINE,
)
DECLINES = re.compile(
    r"\b(?:i|we)(?:'m| am|'d| would| do| will| really| honestly|'re| are){0,2} ?(?:rather not|can'?t"
    r"|cannot|won't"
    r"|don't know|not know|unable|not able|not sure|unsure|don't have|not have|refuse|decline|have no)\b"
    r"|\bno idea\b|\bhard to (?:say|tell)|\b(?:impossible|not possible|unable) to (?:say|tell|determine"
    r"|answer)"
    r"|\bcan(?:not|'t) be (?:determined|answered)|\b(?:not enough|insufficient) information|^error\b"
)
NO_ANSWER = re.compile(
    r"\W{0,8}(?:(?:i |it |we )?(?:can ?not|can't|unable|don't know|do not know)\b|(?:null|n/a|unknown"
    r"|unclear|unsure"
    r"|uncertain|undetermined|insufficient|no idea|no answer)\b|not (?:enough|sure|known|possible"
    r"|available|given"
    r"|provided|listed|specified|mentioned|among|in the|one of)\b|information not\b|the documents? do)"
)
_DANGLING = re.compile(
    r"(?:\b(?:the|an|and|or|but|of|to|in|on|by|for|with|from|than|as|is|are|was|be|has|have|we|they|which"
    r"|whether"
    r"|because|since|while|if|unless|so|then|times|plus|minus|equals|gives)|[a-z] a|[,:({=+×^_\\]| -)$"
)


class Cue(NamedTuple):
    """A phrase that an answer follows."""

    start: int
    end: int
    field: bool = False
    """True for a field of JSON or XML, which outranks what the reply says in prose."""


def find_cues(lower: str) -> list[Cue]:
    """The cues of a lower-cased reply, the most binding first: fields, then statements, then suppositions.

    Within each kind the last comes first, since a reply may change its mind.
    """
    found = [Cue(*match.span(), field=True) for field in _FIELDS for match in last_matches(field, lower)]
    supposed: list[Cue] = []
    for match in last_matches(SPOKEN, lower):
        before = lower[sentence_start(lower, match.start()) : match.start()]
        rest = lower[match.start() : sentence_end(lower, match.end())]
        if _DISOWNED.search(before[-60:]) or rest.endswith("?"):
            continue
        (supposed if is_supposed(before) or is_unreal(rest) else found).append(Cue(*match.span()))
    return found + supposed


def last_matches(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """The last few matches, the last first."""
    return list(islice(reversed(list(pattern.finditer(text))), MOST_CUES))


def is_supposed(before: str) -> bool:
    """Whether the start of a sentence makes the rest of it conditional."""
    return _SUPPOSED.search(before[-160:]) is not None


def is_unreal(statement: str) -> bool:
    """Whether a statement holds only in another case: `the answer would be D if rings counted`."""
    return re.search(r"\b(?:would be|is)\b[^,;]{1,40} (?:only )?(?:if|had) ", statement[:100]) is not None


def withdrawal(lower: str, start: int) -> tuple[int, bool] | None:
    """Where the reply's last second thought after a position ends, and whether it takes its words back."""
    found = list(_WITHDRAWAL.finditer(lower, start))
    return (found[-1].end(), any(match["firm"] for match in found)) if found else None


def stops_short(text: str, *, ends_on_answer: bool) -> bool:
    """Whether a reply with no known finish reason breaks off in mid-sentence."""
    if _DANGLING.search(text[-12:].replace("The", "the")):
        return True
    if ends_on_answer:
        return False
    if len(text) > LONG_REPLY:
        last_line = text[-LONG_REPLY:].rpartition("\n")[2]
        unclosed = any(last_line.count(left) > last_line.count(right) for left, right in ("()", "{}"))
        return text[-1].isalnum() or text[-1] in "|/" or (unclosed and not re.search(r"[a-z]\.$", last_line))
    *earlier, last = sentences(text) or [""]
    return last[-1:].isalnum() and " " in last and any(line.endswith(".") for line in earlier[-3:])
