"""Drawing a page."""

import base64
import io
from functools import lru_cache
from typing import Any

from mapop_tools.backends.base import Part
from mapop_tools.history.pages.font import font
from mapop_tools.history.pages.layout import Page


def render(page: Page) -> Any:
    """A page as a Pillow image, black on white."""
    from PIL import Image, ImageDraw

    layout, (width, height) = page.layout, page.size
    image = Image.new("L", (width, height // layout.stretch), "white")
    pen, typeface = ImageDraw.Draw(image), font(layout.font_size)
    for index, line in enumerate(page.lines):
        place = (layout.margin, layout.middle_of(index) // layout.stretch)
        pen.text(place, line, fill="black", font=typeface, anchor="lm")
    return image.resize((width, height), Image.Resampling.LANCZOS)


def image_part(page: Page) -> Part:
    """A page as a part of a chat message."""
    return {"type": "image_url", "image_url": {"url": _data_url(page)}}


@lru_cache(maxsize=256)
def _data_url(page: Page) -> str:
    png = io.BytesIO()
    render(page).save(png, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
