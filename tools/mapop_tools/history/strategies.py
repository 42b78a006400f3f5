"""The history strategies that have a name."""

from collections.abc import Callable

from mapop_tools.history import text
from mapop_tools.history.base import History

HISTORIES: dict[str, Callable[..., History]] = {
    "full": lambda: text.full,
    "last-round": lambda: text.last_round,
}
"""Each name's factory. A protocol file passes settings as `history: {name: NAME, SETTING: VALUE}`."""
