"""Keys that depend only on content."""

import hashlib
import json


def content_key(*parts: object) -> str:
    """A stable hash of plain data. Arrays and tensors count by their values."""
    text = json.dumps(parts, sort_keys=True, default=lambda value: value.tolist())
    return hashlib.sha256(text.encode()).hexdigest()[:32]
