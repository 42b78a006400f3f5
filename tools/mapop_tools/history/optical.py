"""The history as images, for a vision model's own eyes."""

import logging
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import ClassVar

from mapop_tools.agent import Agent
from mapop_tools.errors import UsageError
from mapop_tools.history.base import Hearing, View
from mapop_tools.history.digest import Digest
from mapop_tools.history.pages.check import HistoryCheck, check_history, save_check, saved_check
from mapop_tools.history.pages.costs import image_tokens, is_blind
from mapop_tools.history.pages.layout import CAUTIOUS, Layout, Page
from mapop_tools.history.pages.paged import paged_view, selection
from mapop_tools.history.pages.render import image_part

_SHRINKS_PAGES = re.compile(r"smolvlm|idefics|llava|gemma|moondream|blip|florence|fuyu", re.IGNORECASE)
"""Families that are tiny, or see an image at a small fixed size. They must pass a check to get pages."""

_checking = threading.Lock()


@dataclass(frozen=True)
class Optical:
    """Pages for each agent with `vision=True` that can read them and pays less for them. Text otherwise."""

    select: str | Digest = "full"
    """What goes on the pages: "full", "last-round", "digest" or a `Digest`."""
    layout: Layout | None = None
    """By default, the densest that the model has been found to read. Naming one vouches for it."""
    blocking: ClassVar[bool] = True

    def __post_init__(self) -> None:
        selection(self.select)
        if isinstance(self.layout, dict):
            object.__setattr__(self, "layout", Layout(**self.layout))
        if not isinstance(self.layout, Layout | None):
            raise UsageError(f"layout must be a Layout, such as Layout(font_size=12), not {self.layout!r}.")

    def check(self, agent: Agent) -> None:
        """Refuse `vision=True` on a model that is known to have none."""
        if agent.vision and is_blind(agent.backend):
            raise UsageError(
                f"{agent.backend.model} cannot see images. Remove vision=True, and it gets text."
            )
        if agent.vision:
            saved_check(agent.backend)

    def __call__(self, hearing: Hearing) -> View:
        agent, chosen = hearing.listener, selection(self.select)
        layout, billed = self._pages_for(agent)
        if layout is None:
            return chosen.as_text(hearing)
        full_page = Page(("",) * layout.lines_per_page, layout)
        # A model that was billed above its formula may not get cheaper with a cropped page.
        floor = billed if billed > image_tokens(agent.backend, full_page) else 0

        def cost(page: Page) -> int:
            return max(floor, image_tokens(agent.backend, page))

        return paged_view(hearing, chosen, layout, cost, image_part)

    def _pages_for(self, agent: Agent) -> tuple[Layout | None, int]:
        """The layout, or None for text, and the tokens that a check was billed for one page."""
        if not agent.vision or self.layout:
            return self.layout if agent.vision else None, 0
        check = _check_of(agent)
        if check and check.best:
            return check.best.layout, check.best.page_tokens
        if check or _SHRINKS_PAGES.search(agent.backend.model):
            _say_text_is_sent(agent.backend.model)
            return None, 0
        return CAUTIOUS, 0


def _check_of(agent: Agent) -> HistoryCheck | None:
    """A model in this process is checked on first use, which is free. No paid call is made unasked."""
    backend = agent.backend
    if not hasattr(backend, "image_tokens"):
        return saved_check(backend)
    with _checking:
        return saved_check(backend) or _first_check(agent)


@lru_cache(maxsize=16)
def _first_check(agent: Agent) -> HistoryCheck:
    check = check_history(agent, save=False)
    with suppress(OSError):  # With a read-only home, the result lasts for this process.
        save_check(agent.backend, check)
    return check


@cache
def _say_text_is_sent(model: str) -> None:
    logging.getLogger("mapop").warning(
        "%s gets text: it is not known to read pages that save tokens. See `mapop check-history`.", model
    )
