"""Read-back: how much of a page a model can write out again."""

import re
from difflib import SequenceMatcher

from mapop_tools.backends.base import Message, Part

READABLE = 0.9
"""The read-back below which a model is not given pages by default."""

_UNIT = re.compile(r"\w+|[^\w\s¶]")


def reading_test(page: Part) -> list[Message]:
    """The prompt that asks for a page's text."""
    return [{"role": "user", "content": [page, {"type": "text", "text": "Convert this image to text."}]}]


def read_back(text: str, written: str) -> float:
    """The words, numbers and symbols given back exactly and in order, as a share of the longer text.

    So an invented word costs as much as a lost one.
    """
    expected, found = _UNIT.findall(text), _UNIT.findall(written)
    longer = max(len(expected), len(found), 1)
    blocks = SequenceMatcher(None, expected, found[: 4 * len(expected)], autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks) / longer
