"""What the nodes of one decision share in memory."""

import threading
import time
from typing import Any
from weakref import WeakValueDictionary

from mapop_graphs.setup import Setup
from mapop_graphs.state import VERSION, Job, PanelState
from mapop_tools.budget import Allowance, Ledger
from mapop_tools.errors import UsageError
from mapop_tools.history.base import View
from mapop_tools.records.question import Question
from mapop_tools.records.turn import Turn, Usage


class Scratch:
    """The parsed question and turns, the agents' views, and the clock. All can be rebuilt from the state."""

    def __init__(self, setup: Setup, job: Job, stored: list[dict[str, Any]]) -> None:
        self.job = job
        self.question = Question.model_validate(job["question"])
        self.views: dict[str, tuple[View, tuple[str, ...]] | str] = {}
        """For each agent, what it is shown and whom it heard, or why it can be shown nothing."""
        self._order = {name: place for place, name in enumerate(setup.speakers)}
        self._turns: list[Turn] = []
        spent = Usage.total(turn.usage for turn in self.transcript(stored))
        ledgers = (setup.budget and Ledger(setup.budget, spent), setup.run_ledger)
        ends = None if setup.deadline is None else time.monotonic() + setup.deadline
        self.allowance = Allowance([ledger for ledger in ledgers if ledger], ends)

    def transcript(self, stored: list[dict[str, Any]]) -> list[Turn]:
        """The turns in speaking order, whatever order they finished in. Each is parsed once."""
        if len(stored) > len(self._turns):
            self._turns = sorted(
                [*self._turns, *map(Turn.model_validate, stored[len(self._turns) :])],
                key=lambda turn: (
                    turn.round,
                    turn.stage,
                    turn.kind == "answer",
                    self._order[turn.agent],
                    turn.sample,
                ),
            )
        return self._turns


_resumed: WeakValueDictionary[int, Scratch] = WeakValueDictionary()
_resuming = threading.Lock()


def scratch_of(setup: Setup, state: PanelState) -> Scratch:
    """The decision's scratch. After a resume it is made again, once for all the nodes of that step."""
    if scratch := state.get("scratch"):
        return scratch
    job = state["job"]
    if job["version"] > VERSION:
        raise UsageError(f"This checkpoint has version {job['version']}. Upgrade mapop to resume it.")
    if job["panel"] != setup.fingerprint:
        raise UsageError("This thread was started by a panel with other agents or another protocol.")
    # The nodes of one step are handed the same `job` object, and each scratch keeps its own alive.
    with _resuming:
        if (scratch := _resumed.get(id(job))) is None:
            scratch = _resumed[id(job)] = Scratch(setup, job, state["turns"])
        return scratch
