"""Who answered what, in a few tokens."""

import json
import re

from mapop_tools.history.base import Hearing
from mapop_tools.history.text import latest
from mapop_tools.records.question import Answer, label

LONGEST_ANSWER = 80


def ledger(hearing: Hearing) -> str:
    """Each speaker's latest answer, and the one that it has just given up."""
    current = latest(hearing.turns)
    seen = set(map(id, current))
    before = {turn.agent: turn.answer for turn in latest(t for t in hearing.turns if id(t) not in seen)}
    speakers: dict[Answer | None, dict[str, None]] = {}
    for turn in current:
        name = f"you ({turn.agent})" if turn.agent == hearing.listener.name else turn.agent
        if (earlier := before.get(turn.agent)) not in (None, turn.answer):
            name += f" (was {_shown(earlier)})"
        speakers.setdefault(turn.answer, {})[name] = None
    entries = (f"{_shown(answer)} from {', '.join(names)}" for answer, names in speakers.items())
    return f"Latest answers: {'; '.join(entries)}."


def _shown(answer: Answer | None) -> str:
    if answer is None:
        return "none"
    if isinstance(answer, int):
        return f"({label(answer)})"
    text = " ".join(answer.split())
    if len(text) > LONGEST_ANSWER:
        text = text[:LONGEST_ANSWER] + "…"
    # An open answer is a model's text: in quotes, it cannot pose as another entry.
    return text if re.fullmatch(r"[-\d./]+", text) else json.dumps(text, ensure_ascii=False)
