"""Writing an open answer in one plain form: `$14{,}400.00 \\text{ km}$` is `14400`."""

import re
from decimal import Decimal

from mapop_tools.reading.plain import same_look, without_separators

NUMBER = (
    r"-?(?:\d{1,60} \d{1,9}/\d{1,9}|\d{1,60}/\d{1,60}"
    r"|(?:\d{1,60}(?:\.\d{1,60})?|\.\d{1,60})(?:[eE][-+]?\d{1,3})?)"
)
_SMALL = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen"
    "|seventeen|eighteen|nineteen"
)
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
NUMBER_WORDS = _SMALL.split("|")
LONGEST_ANSWER = 400

_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_WORTH = {word: worth for worth, word in enumerate(NUMBER_WORDS)} | {
    word: 10 * tens for tens, word in enumerate(_TENS.split("|"), start=2)
}
_SPELT = re.compile(
    rf"(?i)\b(?:{_SMALL}|{_TENS})(?:(?:[ -]|(?<=dred) and |(?<=sand) and )"
    rf"(?:{_SMALL}|{_TENS}|{'|'.join(_SCALES)})\b){{0,12}}\b(?!-)",
    re.ASCII,
)
_VULGAR = dict(zip("½⅓⅔¼¾⅕⅛", ["1/2", "1/3", "2/3", "1/4", "3/4", "1/5", "1/8"], strict=True))


def _bare_digits(number: re.Match[str]) -> str:
    return re.sub(r"\D", "", number[0])


_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=[\w)])\*\*(?=[\d(])", "^"),
        (r"\*\*|`|\\(?:left|right|displaystyle)\b|\\!", ""),
        (r"\\[dt]frac", r"\\frac"),
        (r"\\(?:text|textbf|mathrm|mathbf|mbox) ?\{([^{}]{0,200})\}", r" \1"),
        (r"(?<!\\)\\[,; ]|~", " "),
        (r"(?<=\d) ?(?=\\frac\{\d{1,9}\}\{\d{1,9}\})|(?<=\d)(?=[½⅓⅔¼¾⅕⅛])", " "),
        (
            r"\\frac ?(?:\{(-?\d{1,60})\}|(\d)) ?(?:\{(\d{1,60})\}|(\d))(?! ?[\\(^]|[a-z]| [a-z]\b)",
            r"\1\2/\3\4",
        ),
        (r"(?i)\bnegative (?=\d)|(?<=[a-z]s )minus (?=\d)|^minus (?=\d)|^- (?=\d)|(?<![\w)])–(?=\d)", "-"),
        (r"\\\$|[€£¥₹]", ""),
        (r"-\$(?=\d)", "-"),
        (r"\^ ?\{?\\circ\}?", "°"),
        (r"\\%", "%"),
        (r"(?<![\d.] )(?<![\d.])(\d{1,3}) (\d{3})(?: (\d{3}))?(?![\d/])", r"\1\2\3"),
        (
            r"(?<![\d.,])[1-9]\d{0,2}(?:\.\d{3}){2,6}(?!\.?\d)|(?<![\d,])\d\d?(?:,\d\d){1,4},\d{3}\b",
            _bare_digits,
        ),
        (r" {2,}", " "),
    )
]
_UNIT = (
    r"(?:%|°[CF]?|(?!(?i:pi|sqrt|or|and|to|times|plus|minus|over|squared|cubed|[ap]m|bc|sin|cos|log|ln)\b)"
    r"[A-Za-zµ]{2,30}|[mgshLlKNJWV])"
)
_QUANTITY = re.compile(
    rf"({NUMBER})(?: ({'|'.join(_SCALES)}))?"
    rf"(?: ?{_UNIT}(?![A-Za-z])(?: ?\^\{{?-?[123]\}}?"
    rf"|[²³])?(?:[ /-]{{1,2}}[A-Za-z']{{1,30}}(?:\^\{{?[23]\}}?|[²³])?){{0,12}})?"
)


def tidy(text: str) -> str:
    """A short passage with its numbers in plain form and without markup, but with its maths intact."""
    text = without_separators(same_look(text))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text if text.isascii() else text.translate(str.maketrans(_VULGAR))


def normal(value: str) -> str:
    """An answer without its wrappers, its unit or a working such as `x =`."""
    value = re.sub(r"\$|(?<!\\)\\[()\[\]]", "", tidy(value)).strip(" \n\t\"'*_:").rstrip(" .!,;\"'*")
    value = re.sub(r" \([a-z]{3}[^()]{0,80}\)$", "", value)
    left, equals, right = value.rpartition("=")
    if equals and not re.search(r"[,<>]|\b(?:and|or)\b", left):
        only_name = re.fullmatch(r"[A-Za-z]\w{0,20} ?|[^A-Za-z]*", left)
        if only_name and (number := quantity(right.strip())):
            return number
    return quantity(value) or value


def with_digits(text: str) -> str:
    """The text with spelt-out numbers in digits, except a lone `one`, which is usually a pronoun."""

    def digits(spelt: re.Match[str]) -> str:
        total = group = 0
        for word in re.findall(r"[a-z]+", spelt[0].lower()):
            if word == "hundred":
                group *= 100
            elif word in _SCALES:
                total, group = total + group * _SCALES[word], 0
            else:
                group += _WORTH.get(word, 0)
        return spelt[0] if spelt[0].lower() == "one" else str(total + group)

    return _SPELT.sub(digits, text)


def quantity(value: str) -> str | None:
    """The number in a value that is only a number and perhaps a unit."""
    if value.lower() == "one":
        return "1"
    value = with_digits(value) if _SPELT.fullmatch(value) else value
    match = _QUANTITY.fullmatch(value.removeprefix("+"))
    if match is None or re.match(r"(?:st|nd|rd|th)\b|[a-z]{2}$(?<![kcm][mgl])(?<!ft)", value[match.end(1) :]):
        return None
    number, scale = match.groups()
    if "/" in number or "e" in number.lower():
        return None if scale else number
    if scale:
        number = f"{Decimal(number) * _SCALES[scale]:f}"
    number = re.sub(r"^(-?)\.", r"\g<1>0.", number)
    return number.rstrip("0").rstrip(".") if "." in number else number
