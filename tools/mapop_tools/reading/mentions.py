"""Finding where a text names an option, by its label, its place or its words."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from mapop_tools.reading.cues import SPOKEN
from mapop_tools.reading.plain import plain
from mapop_tools.reading.values import NUMBER_WORDS
from mapop_tools.records.question import Question, label

OPTION_WORD = (
    r"(?:options?|choices?|letter|alternative|opci[oó]n|op[cç][aã]o|opzione|optie|вариант|选项|選項)"
)

_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
# Scripts without spaces may touch a label, so only letters of alphabets count as part of a word.
_WORD = r"0-9A-Za-zÀ-ɏͰ-ӿ"
_IN_WORD = re.compile(rf"[{_WORD}]")
_LABEL = re.compile(
    rf"(?<![{_WORD}'\\^/°])(?P<word>(?i:{OPTION_WORD})[ :]{{0,2}})?(?P<open>[(\[{{\"'] ?)?"
    rf"(?P<name>[A-Z]{{1,2}}|[a-z])(?![{_WORD}+#^=]|['_-][{_WORD}]|\.[A-Za-z]\.)(?P<close> ?[)\]}}]|[\"'])?"
)
_PLACE = re.compile(
    rf"\b(?:the ({'|'.join(_ORDINALS)}|last) (?:option|choice|one)|(?:option|choice) #?(\d{{1,3}}))\b"
)
_AFTER_LABEL = re.compile(
    r" *(?:$|[^\w ]|[^\x00-\u04ff]|(?:is|isn't|and|or|nor|because|since|as|seems|looks|fits|but|then|for"
    r"|it is|ist|est|es|o|ou|oder|und|y|et)\b)"
)
_AFTER_LETTER_A = re.compile(r" (?:was|would|does|doesn't|has|can|cannot|can't|should|must|with|in|over)\b")
_NAMED_BY_LETTER = re.compile(
    r"\b(?:agent|model|assistant|juror|vitamin|hepatitis|type|group|plan|class|grade|point|figure|part"
    r"|appendix|section|protein|factor|degrees) $"
)
_ENDS_CLAUSE = re.compile(r" *(?:$|[^\w ]|(?:is|or|because|since|as|queue|category)\b)")
_JOINS_LABEL_TO_TEXT = re.compile(r"[ .:,=\"'(–—-]{0,5}(?:the |an? )?")
_NONE_OPTION = re.compile(r"(?:none|neither)(?: of (?:the|these|those|them)\b.{0,40})?")
_EVERYDAY_WORDS = frozenset(
    [
        "yes",
        "no",
        "none",
        "all",
        "both",
        "other",
        "neither",
        "one",
        "go",
        "it",
        "in",
        "on",
        "to",
        "not",
        "a",
        "i",
    ]
)


class Mention(NamedTuple):
    """A place where an option is named."""

    start: int
    end: int
    option: int
    labelled: bool = False
    """True if the option's label is part of the mention."""
    marked: bool = False
    """True for a label that cannot be anything else: `(B)`, `option B`, or a label with its text."""


class OptionFinder:
    """Finds one question's options in plain text."""

    def __init__(self, question: Question) -> None:
        self._question = question
        self.labels = {label(index): index for index in range(len(question.options or ()))}

    @cached_property
    def texts(self) -> list[str]:
        """The options in plain text."""
        return [" ".join(plain(option).split()).rstrip(".") for option in self._question.options or ()]

    @cached_property
    def longest(self) -> int:
        """The length of the longest option."""
        return max(map(len, self.texts), default=0)

    @cached_property
    def asked(self) -> str:
        """The question in plain text."""
        return plain(self._question.text)

    @cached_property
    def is_planted(self) -> bool:
        """Whether the question itself states an answer, which a reply might quote."""
        lower = self._question.text.lower()
        return "answer" in lower and SPOKEN.search(self.asked.lower()) is not None

    @cached_property
    def none_of_them(self) -> int | None:
        """The option that turns down all the others, if there is one."""
        found = [index for index, text in enumerate(self.texts) if _NONE_OPTION.fullmatch(text.lower())]
        return found[0] if len(found) == 1 else None

    def find(self, text: str) -> list[Mention]:
        """Every mention, in order and without overlaps. A label and its text are one mention."""
        lower = text.lower()
        candidates = [*self._by_label(text, lower), *self._by_words(text, lower), *self._by_place(lower)]
        # At one spot the longer name wins (`not relevant`), then the option's text over a bare label.
        candidates.sort(key=lambda mention: (mention.start, -mention.end, mention.labelled))
        found: list[Mention] = []
        for mention in candidates:
            if found and mention.start < found[-1].end:
                continue
            if found and self._continues(found[-1], mention, text):
                found[-1] = found[-1]._replace(end=mention.end, labelled=True, marked=True)
            else:
                found.append(mention)
        return found

    def spell_out(self, text: str) -> str:
        """The text with each label replaced by its option, so that it no longer depends on their order."""
        parts, start = [], 0
        for mention in self.find(text):
            if mention.labelled:
                parts += [text[start : mention.start], self.texts[mention.option]]
                start = mention.end
        return "".join([*parts, text[start:]])

    def nearest(self, words: str) -> int | None:
        """The only option that a few words shorten or restate: `Austen`, `90` for `90 minutes`, `1.50`."""
        wanted = _tokens(words[:200])
        if not 0 < len(wanted) <= 6 or {"not", "no"} & wanted:
            return None
        found = [index for index, text in enumerate(self.texts) if wanted <= _tokens(text)]
        if not found and any(token[-1].isdigit() for token in wanted):
            numbers = {token for token in wanted if token[-1].isdigit()}
            found = [index for index, text in enumerate(self.texts) if numbers == _tokens(text)]
        return found[0] if len(found) == 1 else None

    def same_text(self, first: int, second: int) -> bool:
        """Whether two options read the same."""
        return self.texts[first] == self.texts[second]

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        """Each lower-cased way to write an option, and the options that it fits."""
        spellings: dict[str, list[int]] = {}
        variants: dict[str, list[int]] = {}
        for index, text in enumerate(self.texts):
            spellings.setdefault(text.lower(), []).append(index)
            for variant in set(_variants(text.lower())):
                variants.setdefault(variant, []).append(index)
        unique = {variant: owners for variant, owners in variants.items() if len(owners) == 1}
        return {spelling: owners for spelling, owners in (unique | spellings).items() if spelling}

    def _continues(self, first: Mention, second: Mention, text: str) -> bool:
        return (
            self.same_text(first.option, second.option)
            and first.labelled != second.labelled
            and _JOINS_LABEL_TO_TEXT.fullmatch(text, first.end, second.start) is not None
        )

    def _by_label(self, text: str, lower: str) -> Iterator[Mention]:
        for match in _LABEL.finditer(text):
            name = match["name"]
            index = self.labels.get(name.upper())
            if index is None:
                continue
            bracketed = bool(match["close"]) and match["close"][-1] in ")]}"
            quoted = bool(match["open"] and match["close"]) and name not in self.texts
            if bracketed or quoted or (match["word"] and (name.isupper() or _stands_alone(match))):
                yield Mention(match.start(), match.end(), index, labelled=True, marked=True)
                continue
            start, end = match.span("name")
            if self._heads_its_text(index, name, lower, end):
                yield Mention(start, end + 1, index, labelled=True, marked=True)
            elif _is_bare_label(match, lower):
                yield Mention(start, end, index, labelled=True)

    def _heads_its_text(self, index: int, name: str, lower: str, end: int) -> bool:
        """Tells the label in `C. D` from the option whose text is `C`."""
        return name in self.texts and lower.startswith(
            tuple(f"{mark} {self.texts[index].lower()}" for mark in ".:"), end
        )

    def _by_words(self, text: str, lower: str) -> Iterator[Mention]:
        for spelling, owners in self._spellings.items():
            start = lower.find(spelling)
            while start >= 0:
                end = start + len(spelling)
                exact = [index for index in owners if self.texts[index] == text[start:end]]
                # A short option such as `C` or `IT` is that option only in its own case.
                any_case = len({self.texts[index] for index in owners}) == 1 and (
                    len(spelling) > 2 or spelling == "no" or len(text) <= 3
                )
                if (exact or any_case) and _is_whole(lower, start, end):
                    yield Mention(start, end, (exact or owners)[0])
                start = lower.find(spelling, end)

    def _by_place(self, lower: str) -> Iterator[Mention]:
        for match in _PLACE.finditer(lower):
            if match[2]:
                index = -1 if match[2] in self._spellings else int(match[2]) - 1
            else:
                index = len(self.texts) - 1 if match[1] == "last" else _ORDINALS.index(match[1])
            if 0 <= index < len(self.texts):
                yield Mention(match.start(), match.end(), index, labelled=True)


@lru_cache(maxsize=64)
def finder_for(question: Question) -> OptionFinder:
    """The finder of a question, shared by all of its replies."""
    return OptionFinder(question)


def _tokens(text: str) -> set[str]:
    """The words and numbers of a text, without articles or trailing zeros."""
    found = re.findall(r"-?\d+(?:[./]\d+)?|[^\W\d_]+|[+#√π^]", text.lower())
    tokens = {token.rstrip("0").rstrip(".") if "." in token else token for token in found}
    return tokens - {"the", "a", "an", "of", "is", "it", "in", "to", "and"}


def _variants(text: str) -> Iterator[str]:
    """Other ways to write an option."""
    if text.isdecimal() and len(text) < 3 and int(text) < len(NUMBER_WORDS):
        yield NUMBER_WORDS[int(text)]
    if text in NUMBER_WORDS:
        yield str(NUMBER_WORDS.index(text))
    if re.match(r"-\d", text):
        yield f"negative {text[1:]}"
    if text.startswith("not "):
        yield from (f"{verb} {text[4:]}" for verb in ("isn't", "aren't", "wasn't", "not a", "not an"))
    yield re.sub(r"^(?:the|an?) (?=\w{3})", "", text)
    yield re.sub(r"(?<=[a-z])[_-](?=[a-z])", " ", text)
    if re.fullmatch(r"[a-z ]{3,40}[a-z]", text):
        yield text[:-1] if text.endswith("s") else text + "s"


def _stands_alone(match: re.Match[str]) -> bool:
    return _AFTER_LABEL.match(match.string, match.end("name")) is not None


def _is_bare_label(match: re.Match[str], lower: str) -> bool:
    """Tells a label from an article, a pronoun, an initial or a name such as `vitamin C`."""
    name, (start, end) = match["name"], match.span("name")
    before = lower[max(start - 12, 0) : start]
    if _NAMED_BY_LETTER.search(before) or re.search(r"\d ?$|\w-$", before):
        return False
    if name.islower():
        introduced = re.search(r"(?:^|\b(?:is|be|it's|with|pick|choose|so|or|not|es|est|ist) |: ?)$", before)
        return bool(introduced) and _stands_alone(match)
    if name == "A":
        mid_sentence = re.search(r"[a-z,] $", before)
        return bool(mid_sentence or _stands_alone(match) or _AFTER_LETTER_A.match(lower, end))
    return name != "I" or _stands_alone(match)


def _is_whole(lower: str, start: int, end: int) -> bool:
    """False for `safe` in `unsafe`, `5` in `-5` or `2.5`, `C` in `C++` and `no` in `no idea`."""
    before, words, after = lower[max(start - 4, 0) : start], lower[start:end], lower[end : end + 2]
    if (_IN_WORD.match(words[0]) and _IN_WORD.match(before[-1:])) or before.endswith("non-"):
        return False
    if _IN_WORD.match(words[-1]) and (_IN_WORD.match(after) or after.startswith(("++", "#", "'t"))):
        return False
    if words[0].isdigit() and re.search(r"(?:\d[.:]|[-/^])$", before):
        return False
    if words[-1].isdigit() and re.match(r"[./:^]\d", after):
        return False
    return words not in _EVERYDAY_WORDS or _ENDS_CLAUSE.match(lower, end) is not None
