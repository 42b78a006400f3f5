"""Reducing a reply to plain sentences, so that the rules need not know about markup."""

import re

_SAME_LOOK = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−‘’“”„«»「」【】。、\xa0\u202f\u3000İ", '-\'\'"""""""[].,   I'
)
_MARKUP = re.compile(
    r"[*`$\r\u200b]+|__+|\\[()\[\]]|\\(?:text|textbf|textit|mathrm|mathbf|mathit)\s?\{([^{}]{0,300})\}"
    r"|</?(?:b|i|u|p|em|strong|code)>"
)
_TIMES = re.compile(r"\*(?<=\d\*)(?=\d)")
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:(?:,|\{,\}|,\\!|\\,)\d{3}){1,12}(?!\d|,\d)")
_SENTENCE_END = re.compile(
    r"\n|\\n(?![a-z])|(?:(?<=[.!?])|(?<=[.!?]\")(?= [A-Za-z]))"
    r"(?<![a-z]\.[a-z]\.)(?<!\bvs\.)(?<!\b[Dd]r\.)[ \t]"
)
_LIST_MARK = re.compile(r"[\s(#>-]*(?:[A-Z]{1,2}|[a-z]|\d{1,2})\.")
_REACH = 600


def same_look(text: str) -> str:
    """Full-width letters, curly quotes and the like in ASCII. Lower-casing the result keeps its length."""
    return text if text.isascii() else text.translate(_SAME_LOOK)


def without_separators(text: str) -> str:
    """The text with no thousands separators in its numbers."""
    return _THOUSANDS.sub(lambda number: re.sub(r"\D", "", number[0]), text) if "," in text else text


def plain(text: str) -> str:
    """The text without Markdown, LaTeX wrappers and thousands separators."""
    return without_separators(_MARKUP.sub(r"\1", _TIMES.sub("×", same_look(text)))).strip()


def sentences(text: str) -> list[str]:
    """The sentences and lines of a text. A list mark such as `B.` stays with what it marks."""
    found: list[str] = []
    start = 0
    for end in _SENTENCE_END.finditer(text):
        if end[0] == " " and end.start() - start < 12 and _LIST_MARK.fullmatch(text, start, end.start()):
            continue
        found.append(text[start : end.start()].strip())
        start = end.end()
    found.append(text[start:].strip())
    return [sentence for sentence in found if sentence]


def sentence_start(text: str, position: int) -> int:
    """Where the sentence that holds a position begins, looking a bounded way back."""
    start = max(position - _REACH, 0)
    return max([start] + [end.end() for end in _SENTENCE_END.finditer(text, start, position)])


def sentence_end(text: str, position: int) -> int:
    """Where the sentence that holds a position ends, looking a bounded way ahead."""
    end = _SENTENCE_END.search(text, position, position + _REACH)
    return end.start() if end else min(position + _REACH, len(text))
