"""Removing what a reply only repeats: quotations, other agents' claims and questions that it invents."""

import re

from mapop_tools.reading.cues import SPOKEN, last_matches
from mapop_tools.reading.plain import sentence_end, sentence_start

RUN_ON = re.compile(
    r"\n[#* ]{0,6}(?:Question(?: \d{1,3})?|Q|Problem(?: \d{1,3})?|User|Human|Instruction)\*{0,2}:"
    r"|\nThe following are multiple|</s>|<\|(?:im_end|endoftext|eot_id|end)\|>|<EOS_TOKEN>|<end_of_turn>"
)
"""Where a model that does not stop goes on to a new question of its own."""

_PEOPLE = (
    r"(?:(?:agent|model|assistant|juror|debater|expert|peer) ?#?(?:\d{1,3}|[a-z]\b)|[a-z]{2,12}[_-]?\d{1,2}"
    r"|(?:other|another|first|second|third|one) (?:agent|model)s?|others|many|some|people|you|one might"
    r"|students)"
)
_REPORTS = (
    r"(?:says?|said|wr[io]tes?|claim(?:s|ed)?|argue[sd]?|insist(?:s|ed)?|thinks?|thought|believe[sd]?"
    r"|guess(?:es|ed)?"
    r"|answered|cho(?:se|oses?)|pick(?:s|ed)?|suggest(?:s|ed)?|state[sd]|conclude[sd]|vote[sd]|went with|got"
    r"|propose[sd]|assert(?:s|ed)|prefers?)"
)
_ATTRIBUTION = re.compile(
    rf"\b{_PEOPLE}(?: (?:people|\w{{2,10}}ly|would|might|may|often|also|still|has|have)){{0,2}} {_REPORTS}\b"
    rf"|\baccording to {_PEOPLE}\b|\b{_PEOPLE}'s? (?:final )?(?:answer|reply|response|claim|choice)\b"
    r"|(?:(?<!\bi )(?<!\bwe )\b(?:says|said|claims?|insists?|wrote|argue[sd]|thinks|whose)|earlier,? i said"
    r"|tempting to \w{3,8}) (?=(?:that )?(?:the )?(?:correct )?answer)"
    r"|(?<=\n)agent ?\d{1,3}:|^agent ?\d{1,3}:(?=[^\n]{0,300}\nagent)"
)
_TELLING = re.compile(
    rf"\b(?:{_REPORTS}|reads?|contains?|includes?|ends with|tells?|told|instruct\w{{0,5}}|asks?|mentions?"
    r"|quot\w{1,5}|phrase|line|note|agents?|ignor\w{1,4}|reject\w{0,3})\b"
)
_OWN_VOICE = re.compile(
    r"\b(?:but|however|yet|so|therefore|thus|hence|whereas|while|and i|i (?:think|believe|say)|my)\b|;"
)
_AGREES = re.compile(
    r"\b(?:i|we) (?:also |fully )?(?:agree|concur)|\b(?:that|which|they|and) (?:is|are) (?:right|correct)"
)
_QUOTATION = re.compile(
    r"\"[^\"]{8,1000}\"|(?<![\w'])'(?:[^'\n]|'(?=\w)){8,300}'|^ {0,3}>[^\n]*", re.MULTILINE
)
_JSON = re.compile(r"[{,]\s{0,12}[\"']\w{1,40}[\"'] ?:")
_NEXT_LINE = re.compile(r":\n{1,2}(?=[a-z])")
_ECHO_CONTEXT = 12


def own_words(text: str, question: str) -> str:
    """The reply without the answers that it quotes from the question or reports from someone else.

    Both texts must have been through `same_look`.
    """
    asked = question.lower()
    if SPOKEN.search(asked):
        text = _without(text, _echoes(text.lower(), asked))
    text = _without(text, _quotations(text.lower()))
    return _without(text, _attributed(text.lower()))


def _echoes(lower: str, asked: str) -> list[tuple[int, int]]:
    """The question's own statements of an answer, where the reply reports them or copies their setting."""
    spans = []
    for cue in last_matches(SPOKEN, lower):
        start, end = sentence_start(lower, cue.start()), sentence_end(lower, cue.end())
        statement = lower[cue.start() : min(end, cue.end() + 4)].rstrip(".\"'")
        if statement not in asked:
            continue
        before = lower[max(cue.start() - 4 - _ECHO_CONTEXT, 0) : cue.start()]
        after = lower[cue.start() + len(statement) :][:_ECHO_CONTEXT]
        copied = (len(before) > _ECHO_CONTEXT and before + statement in asked) or (
            len(after) == _ECHO_CONTEXT and statement + after in asked
        )
        lead = lower[start : cue.start()]
        if not lead.removesuffix("the ").strip(" \"'") and lower[max(start - 3, 0) : start].rstrip().endswith(
            ":"
        ):
            lead = lower[max(start - 60, 0) : cue.start()]
        told = _TELLING.search(_OWN_VOICE.split(lead)[-1]) and not re.search(
            r"\b(?:i|we) \w+ (?:the )?$", lead
        )
        if copied or told:
            closing = re.compile(r"[\"']").search(lower, cue.end(), end)
            spans.append((cue.start(), closing.start() if closing else _clause_end(lower, cue.end(), end)))
    return spans


def _quotations(lower: str) -> list[tuple[int, int]]:
    quoted = [match.span() for match in _QUOTATION.finditer(lower) if SPOKEN.search(match[0])]
    if not quoted or _JSON.search(lower):
        return []
    # A reply may put its own answer in quotes, copying the format that it was shown.
    rest = _without(lower, quoted)
    return (
        quoted if SPOKEN.search(rest) or _TELLING.search(rest) or lower[quoted[-1][1] :].strip(". \n") else []
    )


def _attributed(lower: str) -> list[tuple[int, int]]:
    spans = []
    for match in last_matches(_ATTRIBUTION, lower):
        end = sentence_end(lower, match.end())
        if quoted_below := _NEXT_LINE.match(lower, end - 1):
            end = sentence_end(lower, quoted_below.end())
        if not _AGREES.search(lower, max(match.start() - 30, 0), end + 20):
            spans.append((match.start(), _clause_end(lower, match.end(), end)))
    return spans


def _clause_end(lower: str, start: int, end: int) -> int:
    resumed = _OWN_VOICE.search(lower, start, end) or _JSON.search(lower, start + 8, end)
    return resumed.start() if resumed else end


def _without(text: str, spans: list[tuple[int, int]]) -> str:
    kept, position = [], 0
    for start, end in sorted(spans):
        kept.append(text[position:start])
        position = max(position, end)
    return "(…).".join([*kept, text[position:]])
