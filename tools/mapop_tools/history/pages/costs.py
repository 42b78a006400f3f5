"""What text and images cost a model, in tokens."""

import re
from collections.abc import Callable
from math import ceil

from mapop_tools.backends.base import Backend
from mapop_tools.backends.function import FunctionBackend
from mapop_tools.history.pages.layout import Page
from mapop_tools.tokens import estimate_tokens

Formula = Callable[[int, int], float]


def _tiles(base: int, each: int) -> Formula:
    def tokens(width: int, height: int) -> float:
        scale = min(1.0, 2048 / max(width, height), 768 / min(width, height))
        return base + each * ceil(width * scale / 512) * ceil(height * scale / 512)

    return tokens


def _patches(side: int, each: float = 1.0) -> Formula:
    return lambda width, height: ceil(width / side) * ceil(height / side) * each + 2


def _gemini_2(width: int, height: int) -> float:
    """Tiles of 768 px, or by Google's rule of thumb two thirds of the short side: the dearer of the two."""
    side = min(768, max(256, min(width, height) / 1.5))
    return 258 * ceil(width / side) * ceil(height / side)


def _dearest_common(width: int, height: int) -> float:
    return max(formula(width, height) for formula in (_tiles(85, 170), _patches(28)))


# The first match counts. A provider's downscaling is mostly left out, which can only overstate the cost.
_FORMULAS: dict[str, Formula] = {
    r"4o-mini": _tiles(2833, 5667),
    r"(gpt|\bo\d).*nano": _patches(32, 2.46),
    r"(gpt|\bo\d).*mini": _patches(32, 1.72),
    r"gpt-4": _tiles(85, 170),
    r"gpt-(5\.[2-9]|[6-9])": _patches(32, 1.2),
    r"claude|qwen": _patches(28),
    r"gemini-[12]": _gemini_2,
    r"gemini": lambda width, height: 1120,
}


def is_blind(backend: Backend) -> bool:
    """Whether a model is known to take no images. A function of the prompt is given only its text."""
    return isinstance(backend, FunctionBackend) or not getattr(backend, "sees_images", True)


def image_tokens(backend: Backend, page: Page) -> int:
    """Exact for a local model; for the others, by their providers' published rules."""
    if count := getattr(backend, "image_tokens", None):
        return count(*page.size)
    known = (formula for name, formula in _FORMULAS.items() if re.search(name, backend.model.lower()))
    return ceil(next(known, _dearest_common)(*page.size))


def text_tokens(backend: Backend, text: str) -> int:
    """Exact for a local model. Otherwise an estimate on the low side, so that a doubt goes to the text."""
    if count := getattr(backend, "count_tokens", None):
        return count(text)
    # Each word takes at least one token, and plain English runs to five characters a token.
    return max(len(text.split()), estimate_tokens(text) * 4 // 5)
