"""Hard limits on spending, checked before each call."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from mapop_tools.errors import UsageError
from mapop_tools.records.turn import Usage
from mapop_tools.settings import check_fields

BUDGETED_MAX_TOKENS = 1_024
"""The cap on a reply under a token or money budget, for an agent with no `max_tokens` of its own."""


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The most that may be spent. None is no limit."""

    calls: int | None = None
    tokens: int | None = None
    cost: float | None = None
    """In the currency of the agents' `price`."""

    def __post_init__(self) -> None:
        for name, limit in asdict(self).items():
            if limit is not None and not (isinstance(limit, int | float) and 0 <= limit < math.inf):
                raise UsageError(f"A budget's {name} must be a number, 0 or more, not {limit!r}.")

    @property
    def counts_tokens(self) -> bool:
        """Whether prompts must be counted and replies capped."""
        return self.tokens is not None or self.cost is not None

    def exceeded_by(self, usage: Usage) -> str | None:
        """The first limit that `usage` passes, in words."""
        for name in ("calls", "tokens", "cost"):
            limit, needed = getattr(self, name), getattr(usage, name)
            if limit is not None and needed > limit * (1 + 1e-9):
                return f"{name}={needed:g}, and the budget is {name}={limit:g}"
        return None


def as_budget(budget: object) -> Budget | None:
    """A budget from itself or from a mapping of its fields."""
    if isinstance(budget, Mapping):
        check_fields(budget, ("calls", "tokens", "cost"))
        return Budget(**budget)
    if budget is None or isinstance(budget, Budget):
        return budget
    raise UsageError(f"A budget must be Budget(calls=..., tokens=..., cost=...), not {budget!r:.80}.")


class BudgetSpentError(Exception):
    """A call was not made, because the budget could not cover it."""


class Ledger:
    """What has been spent of a budget, and what calls in flight may still spend. Lives on the core loop."""

    def __init__(self, budget: Budget, spent: Usage | None = None) -> None:
        self.budget = budget
        self.spent = spent or Usage()
        self._held: list[Usage] = []
        self._settled = asyncio.Event()

    def covers(self, *usages: Usage) -> bool:
        """Whether these fit beside what is already spent."""
        return self.budget.exceeded_by(Usage.total([self.spent, *usages])) is None

    def settle(self, held: Usage, spent: Usage) -> None:
        """Swap a call's worst case for what it really cost."""
        self._held.remove(held)
        self.spent = Usage.total([self.spent, spent])
        self._settled.set()
        self._settled = asyncio.Event()

    @staticmethod
    async def hold(ledgers: Sequence["Ledger"], worst: Usage) -> None:
        """Set a call's worst case aside in every ledger, waiting while calls in flight may yet leave room."""
        while tight := next((each for each in ledgers if not each.covers(worst, *each._held)), None):
            if not tight.covers(worst):
                raise BudgetSpentError
            await tight._settled.wait()
        for ledger in ledgers:
            ledger._held.append(worst)
