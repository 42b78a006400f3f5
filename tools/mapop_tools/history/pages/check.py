"""Can this model read these pages, and what do they save?"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mapop_tools.agent import Agent
from mapop_tools.backends.base import Backend, Part
from mapop_tools.errors import UsageError, first_problem
from mapop_tools.files import write_file
from mapop_tools.history.debate_ocr import DebateOCR, page_tokens
from mapop_tools.history.pages.costs import image_tokens, is_blind, text_tokens
from mapop_tools.history.pages.layout import CAUTIOUS, TILE, Layout, Page, paginate
from mapop_tools.history.pages.reading import READABLE, read_pages
from mapop_tools.history.pages.render import image_part
from mapop_tools.history.pages.sample import sample_text
from mapop_tools.history.store import stored_path
from mapop_tools.limits import check_count

LAYOUTS = (
    TILE,
    Layout(width=512, height=512, font_size=20),
    Layout(width=512, height=512, font_size=14),
    CAUTIOUS,
    Layout(font_size=12),
    Layout(font_size=10),
)
MOST_PAGES = 200


class LayoutCheck(BaseModel):
    """How one layout did. Token counts are for one full page."""

    model_config = ConfigDict(frozen=True)

    layout: Layout
    text_tokens: int
    page_tokens: int = Field(gt=0)
    read_back: float | None = None
    """None if it was not tried, because it saves nothing or an easier layout was misread."""

    @property
    def compression(self) -> float:
        """Text tokens for each image token."""
        return self.text_tokens / self.page_tokens


class HistoryCheck(BaseModel):
    """A model's reading check."""

    model_config = ConfigDict(frozen=True)

    version: Literal[1] = 1
    model: str
    pages: int
    layouts: tuple[LayoutCheck, ...]

    @property
    def best(self) -> LayoutCheck | None:
        """The layout that saves most among those read well enough, if any saves at all."""
        passed = [row for row in self.layouts if (row.read_back or 0) >= READABLE and row.compression > 1]
        return max(passed, key=lambda row: row.compression, default=None)


def check_history(
    model: Any,
    *,
    pages: int = 4,
    text: str | None = None,
    layouts: Sequence[Layout] = LAYOUTS,
    adapter: str | Path | None = None,
    save: bool = True,
) -> HistoryCheck:
    """Have a model write out pages, from the loosest layout that saves tokens until one is misread.

    That is `pages` calls for each layout tried. If saved, the result decides what `"optical"` sends it.
    With an adapter, or a local model that has no vision, the pages are those of `"debate-ocr"`.
    """
    check_count("pages", pages, MOST_PAGES)
    agent = model if isinstance(model, Agent) else Agent(model)
    backend = agent.backend
    show: Callable[[Page], Part] = image_part
    cost: Callable[[Page], int] = partial(image_tokens, backend)
    if adapter or is_blind(backend):
        strategy = DebateOCR(adapter or (), min_read_back=0)
        strategy.check(agent)
        show, cost, layouts, save = partial(strategy.part, agent), page_tokens, (TILE,), False
    samples = {layout: full_pages(text, layout, pages) for layout in layouts}
    rows = [
        LayoutCheck(
            layout=layout,
            text_tokens=round(fmean(text_tokens(backend, page.text) for page in sample)),
            page_tokens=cost(sample[0]),
        )
        for layout, sample in samples.items()
    ]
    rows.sort(key=lambda row: row.compression)
    for index, row in enumerate(rows):
        if row.compression > 1:
            shares, billed = read_pages(agent, samples[row.layout], show)
            share = fmean(shares)
            rows[index] = row.model_copy(
                update={"read_back": share, "page_tokens": billed or row.page_tokens}
            )
            if share < READABLE:
                break
    check = HistoryCheck(model=backend.model, pages=pages, layouts=tuple(rows))
    if save:
        save_check(backend, check)
    return check


def save_check(backend: Backend, check: HistoryCheck) -> None:
    """Keep a result for later runs. A model with no name has nothing to keep it under."""
    if backend.named:
        write_file(_path(backend), check.model_dump_json(indent=1).encode())


def saved_check(backend: Backend) -> HistoryCheck | None:
    """The last check saved for a model."""
    path = _path(backend)
    try:
        return HistoryCheck.model_validate_json(path.read_bytes()) if backend.named else None
    except OSError:
        return None
    except ValidationError as error:
        raise UsageError(
            f"Cannot use {path} ({first_problem(error)}). Delete it, or run `mapop check-history` again."
        ) from error


def full_pages(text: str | None, layout: Layout, count: int) -> list[Page]:
    """The first full pages of a text, or of a built-in sample."""
    enough = (count + 1) * layout.lines_per_page * layout.width * 3 // layout.font_size
    pages = paginate(sample_text(enough) if text is None else " ".join(text.split())[:enough], layout)[:-1]
    if len(pages) < count:
        raise UsageError(
            f"The text fills {len(pages)} of {count} pages at {layout}. Give more, or fewer pages."
        )
    return pages[:count]


def _path(backend: Backend) -> Path:
    """One model may be served at different resolutions in different places."""
    return stored_path("checks", f"{backend.endpoint} {backend.model}", ".json")
