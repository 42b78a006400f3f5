"""One row's task, and what became of it."""

import json
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from mapop._batch.rows import Row
from mapop_tools.hashing import content_key
from mapop_tools.records.decision import Decision
from mapop_tools.records.turn import Usage


@dataclass(frozen=True)
class Task:
    """What a row asks, as plain data. Rows that ask the same share a key, whatever their other cells."""

    key: str
    line: int
    arguments: str
    """The arguments of `Panel.decide`, as JSON."""

    @classmethod
    def of(cls, row: Row) -> "Task":
        """The task for a row with no problem."""
        arguments = json.dumps({"question": row.question, "options": row.options, "subject": row.subject})
        return cls(content_key(arguments), row.line, arguments)


class Grade(IntEnum):
    """How far a row got. A stored outcome is never replaced by a lower one."""

    FAILED = 0
    UNFINISHED = 1
    """The run's budget ran out part of the way through."""
    PARTIAL = 2
    """Decided, though an agent failed or the decision's own budget or deadline cut it short."""
    COMPLETE = 3


@dataclass(frozen=True)
class Outcome:
    """A task's decision, or the error that prevented one."""

    key: str
    line: int
    grade: Grade
    decision: Decision | None = None
    error: str = ""

    @property
    def usage(self) -> Usage:
        """What it cost."""
        return self.decision.usage if self.decision else Usage()

    @property
    def note(self) -> str:
        """Why it failed, abstained or is incomplete. Empty if all went well."""
        if self.decision is None or self.grade is Grade.FAILED:
            return self.decision.explanation if self.decision else self.error
        decision = self.decision
        notes = [decision.explanation, decision.stopped and f"Stopped by the {decision.stopped}."]
        notes += [f"{agent} failed: {cause}" for agent, cause in decision.failures.items()]
        return " ".join(filter(None, notes))

    def cells(self) -> dict[str, Any]:
        """Its cells in the output."""
        decision = self.decision
        if decision is None or self.grade is Grade.FAILED:
            return {"status": "failed", "note": self.note}
        status = "abstained" if decision.abstained else "answered"
        ranked = decision.ranking if decision.confidence else []
        return {
            "answer": decision.answer,
            "confidence": round(decision.confidence, 4),
            "status": "unfinished" if self.grade is Grade.UNFINISHED else status,
            "probabilities": {option: round(decision.probabilities[option], 4) for option in ranked},
            "note": self.note,
        }
