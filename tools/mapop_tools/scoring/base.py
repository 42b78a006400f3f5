"""The scorer axis of a protocol."""

from collections.abc import Callable, Sequence

from mapop_tools.records.question import Question
from mapop_tools.records.turn import Reading, Turn

Scorer = Callable[[Question, Sequence[Turn]], Sequence[Reading]]
"""Gets the turns that were read and did not fail; returns each one's reading, with `probabilities` filled
where it has something to add to the stated answer. It may block. An object may also have `warmup()`,
which loads its model, and `check(agent)`, which refuses an agent that it cannot score."""
