"""The history strategies that have a name."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from mapop_tools.history import text
from mapop_tools.history.base import History


def _lazily(module: str, name: str) -> Callable[..., History]:
    def make(**settings: Any) -> History:
        return getattr(import_module(f"mapop_tools.history.{module}"), name)(**settings)

    return make


HISTORIES: dict[str, Callable[..., History]] = {
    "full": lambda: text.full,
    "last-round": lambda: text.last_round,
    "digest": _lazily("digest", "Digest"),
    "summary": _lazily("summary", "Summary"),
    "optical": _lazily("optical", "Optical"),
    "debate-ocr": _lazily("debate_ocr", "DebateOCR"),
}
"""Each name's factory. A protocol file passes settings as `history: {name: NAME, SETTING: VALUE}`."""
