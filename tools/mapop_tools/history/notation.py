"""Mathematical notation in a history: shedding what only styles it, and noticing what is left."""

import re

_WRAPPER = re.compile(r"\\(?:boxed|text|textbf|mathrm|mathbf)\{([^{}]{0,300})\}")
_FRACTION = re.compile(r"\\[dt]?frac\{([\w.]{1,20})\}\{([\w.]{1,20})\}")
_SIGNS = {r"\times": "*", r"\cdot": "*", r"\div": "/", r"\$": "$", r"\%": "%"}
_SIGN = re.compile(r"\\(?:times|cdot|div)(?![A-Za-z])|\\[$%]|(?<!\\)\\[()\[\]]")
_DEEPEST = 3
_NOTATION = re.compile(r"[\\^_{}]|[^\x00-\x7f…‘’“”–—]")
_MOST_NOTATION = 0.02


def unstyled(text: str) -> str:
    """The text with LaTeX's boxes, fonts and simple arithmetic written plainly. Code is left alone."""
    if "\\" not in text or "`" in text:
        return text
    for _ in range(_DEEPEST):
        text = _WRAPPER.sub(r"\1", _FRACTION.sub(r"(\1/\2)", text))
    return _SIGN.sub(lambda sign: _SIGNS.get(sign[0], ""), text)


def is_prose(text: str) -> bool:
    """False for a text thick with exponents, subscripts, commands or symbols."""
    return len(_NOTATION.findall(text)) <= _MOST_NOTATION * len(text)
