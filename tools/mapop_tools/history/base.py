"""The history axis: a function from what an agent may hear to what it is shown."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from mapop_tools.agent import Agent
from mapop_tools.backends.base import Part
from mapop_tools.records.question import Question
from mapop_tools.records.turn import Turn

View = str | list[Part]
"""The history as it goes into the prompt: text, or text beside pages."""


@dataclass(frozen=True)
class Hearing:
    """All that one agent may know of the debate before it speaks."""

    question: Question
    listener: Agent
    round: int
    turns: tuple[Turn, ...]
    """Never empty: the listener's own replies and those that its topology allows, oldest first."""
    ask: Callable[[str], Awaitable[str]]
    """Sends a prompt to the listener's model. The call is paid for, recorded and never repeated."""


History = Callable[[Hearing], View | Awaitable[View]]
"""A history strategy. One that needs something of an agent also has `check(agent)`, which is called at
construction and raises `UsageError`."""
