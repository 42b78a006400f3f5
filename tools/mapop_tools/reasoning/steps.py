"""A reply as a list of reasoning steps."""

import re

from mapop_tools.reading.own_words import RUN_ON

MAX_STEPS = 40
MAX_STEP_CHARS = 400

_BREAK = re.compile(
    r'\n|\\n\\n|\\n(?![a-z])|(?<=[^\s.][^\s.][.!?]) +(?=[^a-z\s])|(?<=\s\d[.!?]) +(?=[A-Z])|", +"'
)
_LEAD = re.compile(r"""^[\s*#>\-"'{]*(?:\w{1,30}": *"?|(?:Step )?\d{1,2}[.):]\**\s+|Thought:)?[\s*]*""")
_VERDICT = re.compile(r"answer(?: is|:|\()", re.IGNORECASE)
_LONGEST_VERDICT = 70
_WORD = re.compile(r"\w+")


def split_steps(text: str) -> list[str]:
    """A reply's distinct lines and sentences, without list marks, headings, JSON keys and its verdict.

    A long reply keeps its first and last steps.
    """
    text = RUN_ON.split(text, maxsplit=1)[0].replace("**", "")
    pieces = (_LEAD.sub("", piece[:MAX_STEP_CHARS]).rstrip(' \t\r",*') for piece in _BREAK.split(text))
    steps = list(dict.fromkeys(piece for piece in pieces if _says_something(piece)))
    half = MAX_STEPS // 2
    return steps if len(steps) <= MAX_STEPS else steps[:half] + steps[-half:]


def _says_something(piece: str) -> bool:
    if len(piece) <= _LONGEST_VERDICT and _VERDICT.search(piece):
        return False
    # Scripts without spaces have few "words", so length counts too.
    words = _WORD.findall(piece)
    return not piece.endswith(":") and (len(words) >= 3 or (len(piece) > 6 and not piece.isascii()))
