"""Token counts for when the provider has given none."""

import threading
from functools import cache
from typing import Any

from mapop_tools.backends.base import Message
from mapop_tools.prompts import parts_of

_BYTES_PER_TOKEN = 4
_VOCABULARY_WAIT_SECONDS = 10
_TOKENS_PER_MESSAGE = 40
"""Chat templates add markers and often a system prompt of their own."""
_TOKENS_PER_IMAGE = 1_600
_SAFETY = 2
"""Digits, code and most languages other than English take up to twice the usual tokens."""


@cache
def _encoding(model: str) -> Any:
    """An OpenAI model's vocabulary, or None for other models and when it cannot be downloaded."""
    from tiktoken import get_encoding
    from tiktoken.model import encoding_name_for_model

    found = []

    def load() -> None:
        try:
            found.append(get_encoding(encoding_name_for_model(model)))
        except (KeyError, OSError, ValueError):
            return

    # tiktoken downloads with no timeout.
    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    loader.join(_VOCABULARY_WAIT_SECONDS)
    return found[0] if found else None


def estimate_tokens(text: str, model: str = "") -> int:
    """A text's likely tokens. Naming an OpenAI model makes it exact, at the price of one download."""
    if model and (encoding := _encoding(model)):
        return len(encoding.encode(text, disallowed_special=()))
    return -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)


def prompt_tokens_at_most(messages: list[Message], model: str) -> int:
    """A cautious count of a prompt, for checking a budget before the call."""
    total = _TOKENS_PER_MESSAGE * len(messages)
    for part in parts_of(messages):
        if part["type"] == "text":
            total += estimate_tokens(part["text"], model) * (1 if _encoding(model) else _SAFETY)
        else:
            total += len(part["tensor"]) if "tensor" in part else _TOKENS_PER_IMAGE
    return total
