"""Where adapters and the results of reading checks are kept between runs."""

import os
import re
from pathlib import Path

from mapop_tools.hashing import content_key


def stored_path(kind: str, model: str, suffix: str) -> Path:
    """A model's file under `MAPOP_HOME`, which is ~/.cache/mapop unless set."""
    home = Path(os.environ.get("MAPOP_HOME") or "~/.cache/mapop").expanduser()
    readable = re.sub(r"[^\w.-]+", "-", model, flags=re.ASCII)[-60:].strip(".-")
    return home / kind / f"{readable}-{content_key(model)[:8]}{suffix}"
