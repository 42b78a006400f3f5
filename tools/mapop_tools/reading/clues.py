"""Clues to the option that an unclear reply means: its wording, and what an NLI model makes of it."""

import math
import re
from itertools import pairwise

import numpy as np

from mapop_tools.reading.choice import CONCLUDES, Sentence, parse
from mapop_tools.reading.mentions import Mention, OptionFinder, finder_for
from mapop_tools.reading.stance import JOINED, NEGATION, asks_for_exception
from mapop_tools.records.question import Question
from mapop_tools.scoring.claims import claims
from mapop_tools.scoring.models import SMALL_NLI, Pair, load_nli

Clues = dict[str, float]
"""Named clues about one option. A clue that is absent counts as 0."""

_PRAISE = re.compile(
    r"\b(?:most|best|correct|answer|consistent with|only|diagnosis|suggests?|supports?|fits?|exception"
    r"|odd one|yes"
    r"|favou?r|choose|pick|the one|in fact|really|of course|clearly)\b"
)
_DISPRAISE = re.compile(
    r"\b(?:less|unlikely|merely|may|might|could|can also|other|second|fewer|smaller|used to|was going to"
    r"|first"
    r"|although|though|while|whereas|unlike|versus|if)\b"
)
_CLAUSE_BREAK = re.compile(
    r";|,? (?=(?:but|however|while|whereas|although|though|unlike|because|since|so)\b)|, (?=the \w+ (?:is"
    r"|has))"
)
_WORD = re.compile(r"[^\W\d_]{3,}|\d+(?:\.\d+)?")
_COMMON = frozenset(
    [
        "the",
        "and",
        "for",
        "with",
        "are",
        "that",
        "this",
        "from",
        "they",
        "their",
        "its",
        "was",
        "has",
        "have",
        "not",
        "all",
    ]
)
_PASSAGE = 320
_MOST_PARAPHRASES = 5


def clues(passage: str, question: Question) -> list[Clues]:
    """The clues about each option in a passage of plain text.

    A reply's pairs form a batch of their own, so that its reading never depends on the other replies.
    """
    finder, hypotheses = finder_for(question), claims(question)
    lines = parse(passage, finder)
    options = _wording(lines, finder)
    summary = finder.spell_out(_gist(lines))
    asked: list[tuple[int, str, Pair]] = []
    for index in _worth_asking(options):
        asked.append((index, "gist_entails", (summary, hypotheses[index])))
        if own := [line.text[-_PASSAGE:] for line in _naming(lines, index)]:
            about = " ".join(dict.fromkeys([own[0], own[-1]]))
            asked.append((index, "own_entails", (finder.spell_out(about), hypotheses[index])))
    odds = load_nli(SMALL_NLI).log_odds([pair for _, _, pair in asked])
    for (index, name, _), value in zip(asked, odds, strict=True):
        options[index][name] = 1 / (1 + math.exp(-value / 2))
    _compare(options, exception=asks_for_exception(finder.asked))
    return options


def gist(passage: str, question: Question, option: int | None) -> str:
    """The part of a passage that says most about choosing an option."""
    lines = parse(passage, finder_for(question))
    return _gist(lines if len(passage) <= _PASSAGE else _naming(lines, option) or lines)


def _naming(lines: list[Sentence], option: int | None) -> list[Sentence]:
    return [line for line in lines if any(mention.option == option for mention in line.mentions)]


def _gist(lines: list[Sentence]) -> str:
    """The whole of a short reply; of a long one, the sentence most like a conclusion."""
    whole = " ".join(line.text for line in lines)
    if len(whole) <= _PASSAGE:
        return whole

    def promise(index: int) -> tuple[bool, bool, bool, int]:
        lower = lines[index].text.lower()
        concludes = bool(CONCLUDES.match(lower))
        return (
            concludes,
            bool(lines[index].affirmed),
            bool(_PRAISE.search(lower)),
            index if concludes else -index,
        )

    return lines[max(range(len(lines)), key=promise)].text[-_PASSAGE:]


def _worth_asking(options: list[Clues]) -> list[int]:
    """All of a few options; of many, those that the reply shares a word with."""
    named = [index for index, option in enumerate(options) if option.get("named")]
    shared = [index for index, option in enumerate(options) if option["words_shared"]]
    return (len(options) > _MOST_PARAPHRASES and (named or shared)) or list(range(len(options)))


def _wording(lines: list[Sentence], finder: OptionFinder) -> list[Clues]:
    whole = " ".join(line.text for line in lines)
    options: list[Clues] = [{"always": 1, "long_reply": float(len(whole) > _PASSAGE)} for _ in finder.texts]
    given = {mention.option for mention in finder.find(finder.asked[-2000:]) if not mention.labelled}
    distinct = {line.text: line for line in lines}.values()
    order = [mention.option for line in distinct for mention in line.affirmed]
    for line in lines:
        for mention in line.mentions:
            options[mention.option] |= dict.fromkeys(_about(mention, line), 1.0)
    named = [index for index, option in enumerate(options) if "named" in option]
    fresh = [index for index in order if index not in given] or order
    standing = [index for index, option in enumerate(options) if "denied" not in option]
    denied = [index for index, option in enumerate(options) if "denied" in option]
    unnamed = [index for index in range(len(options)) if index not in named]
    unlisted = [index for index in named if "listed" not in options[index]]
    for name, indices in (
        ("first", fresh[:1]),
        ("last", fresh[-1:]),
        ("only_affirmed", fresh),
        ("only_named", named),
        ("only_standing", standing),
        ("only_denied", denied),
        ("only_unnamed", unnamed if len(options) > 2 else []),
        ("only_unlisted", unlisted if len(named) > 2 else []),
    ):
        if len(set(indices)) == 1:
            options[indices[0]][name] = 1
    for index, share in enumerate(_words_shared(whole, finder)):
        options[index] |= {"words_shared": share, "repeated": math.log1p(order.count(index))}
        options[index]["in_question"] = float(index in given and len(given) < len(options))
    return options


def _about(mention: Mention, line: Sentence) -> list[str]:
    """The clues in the clause around one mention."""
    lower = line.text.lower()
    before = _CLAUSE_BREAK.split(lower[max(mention.start - 200, 0) : mention.start])[-1]
    after = _CLAUSE_BREAK.split(lower[mention.end : mention.end + 200])[0]
    clause, place = f"{before} {after}", line.mentions.index(mention)
    neighbours = line.mentions[max(place - 1, 0) : place + 2]
    affirmed = mention in line.affirmed
    holds = {
        "named": True,
        "affirmed": affirmed,
        "denied": not affirmed and not lower.endswith("?"),
        "labelled": affirmed and mention.labelled,
        "praised": affirmed and _PRAISE.search(clause) and not NEGATION.search(clause),
        "played_down": _DISPRAISE.search(clause),
        "near_negation": NEGATION.search(clause),
        "concluded": affirmed and CONCLUDES.search(lower, 0, mention.start),
        "after_but": affirmed and re.match(r" ?(?:but|however)\b", before),
        "before_but": re.search(r"\bbut\b", lower[mention.end :]),
        "result": affirmed
        and re.search(r"(?:\b(?:is|be|are|was|equals|makes?|gives?|get)|=) (?:the |an? )?$", before),
        "listed": any(JOINED.fullmatch(lower, a.end, b.start) for a, b in pairwise(neighbours)),
    }
    return [name for name, true in holds.items() if true]


def _stems(text: str) -> set[str]:
    return {word[:5] for word in _WORD.findall(text.lower()) if word not in _COMMON}


def _words_shared(text: str, finder: OptionFinder) -> list[float]:
    """How much of each option's wording the reply uses, counting a word less the more options have it."""
    said, options = _stems(text), [_stems(option) for option in finder.texts]
    said -= _stems(finder.asked[-2000:]) if len(text) <= _PASSAGE else set()
    rarity = {stem: 1 / sum(stem in option for option in options) ** 2 for stem in set().union(*options)}
    return [
        math.fsum(rarity[stem] for stem in stems & said) / max(math.fsum(map(rarity.__getitem__, stems)), 1)
        for stems in options
    ]


def _compare(options: list[Clues], *, exception: bool) -> None:
    """Add the clues that set an option against its rivals, and those that flip when the odd one is wanted."""
    for name in ("gist_entails", "own_entails", "words_shared"):
        values = np.array([option.get(name, 0.0) for option in options])
        for index, option in enumerate(options):
            option[f"{name}_lead"] = max(values[index] - np.delete(values, index).max(initial=0), 0.0)
    for option in options if exception else ():
        for name in ("denied", "only_denied", "near_negation", "only_unnamed", "only_unlisted", "affirmed"):
            option[f"exception_{name}"] = option.get(name, 0.0)
