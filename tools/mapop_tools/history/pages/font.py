"""The typeface of every page, and what it can draw."""

import unicodedata
from functools import cache, lru_cache
from pathlib import Path
from typing import Any


@cache
def _path() -> str:
    """Matplotlib's DejaVu Sans, so that a page looks the same whatever fonts the machine has."""
    import matplotlib

    return str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))


@cache
def font(size: int) -> Any:
    """The typeface at a size in pixels."""
    from PIL import ImageFont

    return ImageFont.truetype(_path(), size, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=50_000)
def width_of(text: str, size: int) -> float:
    """The pixels that a word takes."""
    return font(size).getlength(text)


@cache
def _glyphs() -> frozenset[str]:
    from matplotlib.ft2font import FT2Font

    # Invisible, combining and right-to-left characters need shaping, and would be lost or scrambled.
    return frozenset(
        character
        for character in map(chr, FT2Font(_path()).get_charmap())
        if unicodedata.category(character)[0] not in "CM"
        and unicodedata.bidirectional(character) not in ("R", "AL", "AN")
    )


def missing_glyphs(text: str) -> set[str]:
    """The characters of a text that a page cannot show as they are."""
    return {character for character in set(text) - _glyphs() if not character.isspace()}
