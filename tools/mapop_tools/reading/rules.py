"""Reading a reply by rule, where that is unambiguous."""

import re

from mapop_tools.reading.choice import Choice, choose
from mapop_tools.reading.mentions import finder_for
from mapop_tools.reading.open_answer import open_answer
from mapop_tools.reading.own_words import RUN_ON, own_words
from mapop_tools.reading.plain import plain, same_look
from mapop_tools.records.question import Question
from mapop_tools.records.turn import Reading

_SENTENCE_START = r"(?:^|(?<=[.\n] )|(?<=\n)|(?<=\.  ))"
_LABEL_ENDING = re.compile(
    rf"{_SENTENCE_START}(?:The answer is \((?P<said>[A-Z]{{1,2}})\)\.?|Action: Answer\(\"([A-Z]{{1,2}})\"\))$"
    r"|\"answer(?:_choice)?\": \"([A-Z]{1,2})\"\s{0,2}\}$"
)
_NUMBER_ENDING = re.compile(
    rf"{_SENTENCE_START}The answer is (-?\d+)\.$|\"answer\": \"(-?\d+)\"\s*\}}[\s`]*$"
)
_MAY_QUOTE = re.compile(r"[Aa]gent|said|wrote|says|claim|\n>")
_LONGEST_CONCLUSION = 600


def read_by_rule(text: str, question: Question, *, cut_off: bool = False) -> Reading | None:
    """What a visible reply commits to, or None if a model must decide. Never None for an open question.

    `cut_off` says that the reply hit its token limit. The time taken is linear in the reply's length.
    """
    if question.options is None:
        return _read_open(text, question, cut_off)
    choice = rule_choice(text, question, cut_off=cut_off)
    return reading_of(choice.option, choice.passage, cut_off) if choice.sure else None


def rule_choice(text: str, question: Question, *, cut_off: bool = False) -> Choice:
    """The option that a reply surely chooses, or else the passage that a model should judge."""
    finder, text = finder_for(question), text.strip()
    options = question.options or ()
    if text and text in options:
        return Choice(options.index(text), text)
    first, ran_on = _first_reply(text)
    if not ran_on and (usual := _usual_ending(_LABEL_ENDING, text, question)):
        name = usual[usual.lastindex or 0]
        if name in finder.labels and (usual["said"] or name not in options):
            return Choice(finder.labels[name], usual[0])

    def read(part: str, cut_off: bool) -> Choice:
        words = own_words(plain(part), finder.asked)
        return choose(words, finder, cut_off=cut_off)

    if ran_on and (choice := read(first, False)).option is not None:
        return choice
    return read(RUN_ON.sub("\n", text), cut_off)


def reading_of(answer: int | str | None, passage: str, cut_off: bool) -> Reading:
    """The record of a reply that a rule has read."""
    if len(passage) > _LONGEST_CONCLUSION:
        passage = f"{passage[: _LONGEST_CONCLUSION // 2]} … {passage[-_LONGEST_CONCLUSION // 2 :]}"
    return Reading(answer=answer, conclusion=passage, truncated=cut_off and answer is None)


def _usual_ending(ending: re.Pattern[str], text: str, question: Question) -> re.Match[str] | None:
    """A shortcut for the usual reply, which ends in the very words that it was asked to, as its own."""
    match = ending.search(text, max(len(text) - 36, 0))
    if match is None or finder_for(question).is_planted:
        return None
    before = text[max(match.start() - 80, 0) : match.start()].rstrip()
    return None if before.endswith(":") or _MAY_QUOTE.search(before) else match


def _first_reply(text: str) -> tuple[str, bool]:
    run_on = RUN_ON.search(text)
    return (text[: run_on.start()], True) if run_on else (text, False)


def _read_open(text: str, question: Question, cut_off: bool) -> Reading:
    first, ran_on = _first_reply(text)
    if not ran_on and (usual := _usual_ending(_NUMBER_ENDING, text.strip(), question)):
        return reading_of(usual[usual.lastindex or 0], usual[0], cut_off)
    asked = same_look(question.text)

    def read(part: str, cut_off: bool) -> tuple[str | None, str]:
        return open_answer(own_words(same_look(part), asked), asked, cut_off=cut_off)

    found = read(first, False) if ran_on else (None, "")
    return reading_of(*(found if found[0] else read(RUN_ON.sub("\n", text), cut_off)), cut_off)
