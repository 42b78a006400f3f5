"""Failures in words, with no key in them."""

import os
import re
from collections.abc import Iterable

_MOST_CHARS = 500
_SHORTEST_SECRET = 6
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_KEY_SHAPE = re.compile(r"\b(?:sk-|hf_|gsk_|AIza)[\w*-]{8,}|(?<=Bearer )\S+|(?<=://)[^/\s@]{1,200}(?=@)")


def describe_failure(error: BaseException, secrets: Iterable[str] = ()) -> str:
    """An error's type and message. Servers echo keys in their errors, and failures get stored."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    if (cause := error.__cause__) and str(cause) not in text:
        text += f" ({type(cause).__name__}: {cause})"
    from_environment = (value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
    for secret in sorted({*secrets, *from_environment}, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[hidden]")
    return storable(" ".join(_KEY_SHAPE.sub("[hidden]", text[: 2 * _MOST_CHARS]).split())[:_MOST_CHARS])


def storable(text: str) -> str:
    """Text without the lone surrogates that JSON writers and checkpointers refuse."""
    return text if text.isascii() else text.encode(errors="replace").decode()
