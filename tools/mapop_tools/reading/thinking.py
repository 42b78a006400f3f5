"""Separating a model's private reasoning from its reply."""

import re

_NAMES = r"think|thinking|thought|reasoning|scratchpad|seed:think"
_TAG = re.compile(
    rf"(?P<close></(?:{_NAMES})>|\[/think\]|◁/think▷|<\|end_of_thought\|>)"
    rf"|<(?:{_NAMES})>|\[think\]|◁think▷|<\|begin_of_thought\|>",
    re.IGNORECASE,
)


def split_thinking(text: str) -> tuple[str, str]:
    """The visible reply and the thinking.

    Everything before a lone closing tag is thinking, because some chat templates write the opening tag
    themselves. So is everything after a tag that is never closed.
    """
    visible: list[str] = []
    thinking: list[str] = []
    inside, start = False, 0
    for tag in _TAG.finditer(text):
        if tag["close"] and not inside:
            thinking += visible
            visible = []
        (thinking if inside or tag["close"] else visible).append(text[start : tag.start()])
        inside, start = not tag["close"], tag.end()
    if not start:
        return text, ""
    (thinking if inside else visible).append(text[start:])
    return _joined(visible), _joined(thinking)


def _joined(parts: list[str]) -> str:
    return "\n".join(filter(None, map(str.strip, parts)))
