"""The history strategies that have a name. Each loads Pillow or torch only when it first needs them."""

from collections.abc import Callable

from mapop_tools.history import text
from mapop_tools.history.base import History
from mapop_tools.history.debate_ocr import DebateOCR
from mapop_tools.history.digest import Digest
from mapop_tools.history.optical import Optical
from mapop_tools.history.summary import Summary

HISTORIES: dict[str, Callable[..., History]] = {
    "full": lambda: text.full,
    "last-round": lambda: text.last_round,
    "digest": Digest,
    "summary": Summary,
    "optical": Optical,
    "debate-ocr": DebateOCR,
}
"""Each name's factory. A protocol file passes settings as `history: {name: NAME, SETTING: VALUE}`."""
