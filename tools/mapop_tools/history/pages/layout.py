"""The shape of a page, and breaking text into lines and pages."""

from collections.abc import Iterator
from dataclasses import dataclass

from mapop_tools.errors import UsageError
from mapop_tools.history.pages.font import missing_glyphs, width_of
from mapop_tools.limits import check_count

LEADING = 1.2


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How text is set on a page. Sizes are in pixels."""

    width: int = 1008
    height: int = 756
    font_size: int = 14
    lines: int | None = None
    """Lines on a page, spread evenly. By default as many as fit, and a short page is cropped."""
    stretch: int = 1
    """How many times taller than normal the letters are drawn."""

    def __post_init__(self) -> None:
        check_count("width", self.width, most=4096, least=128)
        check_count("height", self.height, most=4096, least=128)
        check_count("font_size", self.font_size, most=min(self.width, self.height) // 8, least=6)
        check_count("stretch", self.stretch, most=3)
        if self.lines is not None:
            check_count("lines", self.lines, most=self._most_lines)

    def __str__(self) -> str:
        return f"{self.width}x{self.height}, {self.font_size} px, {self.lines_per_page} lines"

    @property
    def _tightest_pitch(self) -> int:
        return (int(self.font_size * LEADING) + 1) * self.stretch

    @property
    def _most_lines(self) -> int:
        return (self.height - 2 * self.margin) // self._tightest_pitch

    @property
    def margin(self) -> int:
        """Room for the parts of letters that overhang their line."""
        return self.font_size * 2 // 3

    @property
    def lines_per_page(self) -> int:
        """The most lines on one page."""
        return self.lines or self._most_lines

    def middle_of(self, line: int) -> float:
        """How far down the page a line's middle is."""
        if self.lines:
            return (line + 0.5) * self.height / self.lines
        return self.margin + (line + 0.5) * self._tightest_pitch

    def height_for(self, lines: int) -> int:
        """The height of a page that holds this many lines."""
        return self.height if self.lines else 2 * self.margin + lines * self._tightest_pitch


CAUTIOUS = Layout()
"""Larger type than the paper's, on a page that no hosted model's published rules scale down."""

TILE = Layout(width=512, height=512, font_size=20, lines=8, stretch=2)
"""One line for each row of a 64-token tile. Tall letters use pixels that would be blank."""


@dataclass(frozen=True)
class Page:
    """Lines that fit a layout. Each keeps its final space, so that joined they are the text again."""

    lines: tuple[str, ...]
    layout: Layout

    @property
    def text(self) -> str:
        """What the page says."""
        return "".join(self.lines).strip()

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in pixels."""
        return self.layout.width, self.layout.height_for(len(self.lines))


def paginate(text: str, layout: Layout = CAUTIOUS) -> list[Page]:
    """Flow a text over as many pages as it needs. Each run of white space becomes one space."""
    if missing := missing_glyphs(text):
        raise UsageError(f"A page cannot show {sorted(missing)[:10]}. Send this text as text.")
    lines, most = list(_wrap(text, layout)), layout.lines_per_page
    return [Page(tuple(lines[start : start + most]), layout) for start in range(0, len(lines), most)]


def _wrap(text: str, layout: Layout) -> Iterator[str]:
    room, size = layout.width - 2 * layout.margin, layout.font_size
    line, used = "", 0.0
    for word in text.split():
        fits = len(word) < room and width_of(word, size) <= room
        for piece in [word] if fits else word:
            if used + width_of(piece, size) > room:
                yield line
                line, used = "", 0.0
            line += piece
            used += width_of(piece, size)
        line += " "
        used += width_of(" ", size)
    if line:
        yield line
