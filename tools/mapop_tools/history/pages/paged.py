"""What the strategies that send pages share: which turns, which of them as pages, and the ledger."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from mapop_tools.backends.base import Part
from mapop_tools.errors import named
from mapop_tools.history.base import Hearing, View
from mapop_tools.history.digest import Digest
from mapop_tools.history.ledger import ledger
from mapop_tools.history.pages.costs import text_tokens
from mapop_tools.history.pages.flow import NEW_LINE, NEW_SPEAKER, flowed, suits_a_page
from mapop_tools.history.pages.layout import Layout, Page, paginate
from mapop_tools.history.text import latest, quoted, speaker
from mapop_tools.records.turn import Turn

MAX_PAGES = 100
"""In one prompt. Providers refuse more images, so the rest of a longer history stays text."""


@dataclass(frozen=True)
class Selection:
    """Which of the turns that a listener may hear are shown to it, and the same as plain text."""

    turns: Callable[[Hearing], Sequence[Turn]]
    with_ledger: bool = False

    def as_text(self, hearing: Hearing) -> str:
        """What a listener gets when it gets no pages."""
        text = quoted(self.turns(hearing), hearing.listener.name)
        return f"{ledger(hearing)}\n\n{text}" if self.with_ledger else text


_SELECTIONS = {
    "full": Selection(lambda hearing: hearing.turns),
    "last-round": Selection(lambda hearing: latest(hearing.turns)),
    "digest": Selection(Digest().arguments, with_ledger=True),
}


def selection(select: str | Digest) -> Selection:
    """A selection by name, or a digest of another length."""
    if isinstance(select, Digest):
        return Selection(select.arguments, with_ledger=True)
    return named("selection", str(select), _SELECTIONS)


def paged_view(
    hearing: Hearing,
    chosen: Selection,
    layout: Layout,
    cost: Callable[[Page], int],
    show: Callable[[Page], Part],
    legible: Callable[[str], bool] = lambda text: True,
) -> View:
    """The ledger, then the chosen turns: each page that is cheaper than its text, and the rest as text."""
    backend = hearing.listener.backend
    pieces: list[str | Page] = [f"{ledger(hearing)}\n\n"]
    pages = 0
    for suited, turns in groupby(
        chosen.turns(hearing), lambda turn: suits_a_page(turn.agent + turn.text) and legible(turn.text)
    ):
        if not suited:
            pieces.append(f"\n\n{quoted(turns, hearing.listener.name)}\n\n")
            continue
        # Pages name everyone, with no "You", so listeners share them and earlier pages never change.
        for page in paginate(" ".join(flowed(speaker(turn, ""), turn.text) for turn in turns), layout):
            plain = page.text.replace(f" {NEW_LINE}", "").replace(NEW_SPEAKER, "")
            if pages < MAX_PAGES and cost(page) < text_tokens(backend, plain):
                pieces.append(page)
                pages += 1
            else:
                pieces.append("".join(page.lines))
    text = chosen.as_text(hearing)
    total = sum(text_tokens(backend, piece) if isinstance(piece, str) else cost(piece) for piece in pieces)
    if not pages or total >= text_tokens(backend, text):
        return text
    return [{"type": "text", "text": piece} if isinstance(piece, str) else show(piece) for piece in pieces]
