"""A running summary, written by the listener's own model."""

from dataclasses import dataclass
from itertools import groupby

from mapop_tools.history.base import Hearing
from mapop_tools.history.ledger import ledger
from mapop_tools.history.text import block_quote, quoted
from mapop_tools.limits import check_count
from mapop_tools.prompts import question_text

CHARACTERS_PER_WORD = 6


@dataclass(frozen=True)
class Summary:
    """Folds each round into the summary of those before it, so a model reads each reply once."""

    words: int = 120
    """The length to ask for. A history no longer than this is sent as it is, with no call."""

    def __post_init__(self) -> None:
        check_count("words", self.words, most=10_000, least=10)

    async def __call__(self, hearing: Hearing) -> str:
        notes = ""
        # Earlier folds cost nothing: `ask` never repeats a call.
        for _, turns in groupby(hearing.turns, key=lambda turn: (turn.round, turn.stage)):
            notes = f"{notes}\n\n{quoted(turns, listener='')}".strip()
            if len(notes) > self.words * CHARACTERS_PER_WORD:
                summary = await hearing.ask(self._request(hearing, notes))
                notes = f"Summary of earlier replies:\n{block_quote(summary)}"
        return f"{ledger(hearing)}\n\n{notes}"

    def _request(self, hearing: Hearing, notes: str) -> str:
        return (
            f"{question_text(hearing.question)}\n\nA debate on this question:\n\n{notes}\n\n"
            f"Summarise the debate in at most {self.words} words: where the speakers agree, where they "
            "differ, and the best reason given for each answer. Do not answer the question yourself."
        )
