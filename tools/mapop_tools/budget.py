"""Hard limits on spending, checked before each call."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, field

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
    """What has been spent of a budget, and what is in flight. Changed only on the core loop."""

    def __init__(self, budget: Budget, spent: Usage | None = None) -> None:
        self.budget = budget
        self.spent = spent or Usage()
        self.calls: list[Usage] = []
        """The worst case of each call in flight."""
        self.waves: Counter[Wave] = Counter()
        """The waves in flight, with how many calls each has out."""
        self.changed = asyncio.Event()

    def covers(self, *usages: Usage) -> bool:
        """Whether these fit beside what is already spent."""
        return self.budget.exceeded_by(Usage.total([self.spent, *usages])) is None

    def notify(self) -> None:
        """Wake whoever waits for room."""
        self.changed.set()
        self.changed = asyncio.Event()


@dataclass(eq=False)
class Wave:
    """Calls that start together or not at all, since half a wave would favour whoever was asked first."""

    worst: Usage = field(default_factory=Usage)
    admitted: bool = False


@dataclass
class Allowance:
    """What one decision may still spend."""

    ledgers: Sequence[Ledger] = ()
    ends: float | None = None
    """The deadline, on the monotonic clock."""
    wave: Wave = field(default_factory=Wave)

    def seconds_left(self) -> float | None:
        """Time until the deadline, if there is one."""
        return None if self.ends is None else self.ends - time.monotonic()

    @property
    def expired(self) -> bool:
        """Whether the deadline has passed."""
        return self.ends is not None and time.monotonic() >= self.ends

    @property
    def counts_tokens(self) -> bool:
        """Whether prompts must be counted and replies capped."""
        return any(ledger.budget.counts_tokens for ledger in self.ledgers)

    async def _room_for(self, worst: Usage, in_flight: Callable[[Ledger], Iterable[Usage] | None]) -> None:
        """Wait while what is in flight may yet leave room, and refuse once it cannot."""
        while tight := next(
            (
                each
                for each in self.ledgers
                if (held := in_flight(each)) is not None and not each.covers(worst, *held)
            ),
            None,
        ):
            if not tight.covers(worst):
                raise BudgetSpentError
            await tight.changed.wait()

    @asynccontextmanager
    async def in_wave(self) -> AsyncIterator[None]:
        """Join the current wave, once all of it fits beside other decisions' waves."""
        wave = self.wave
        await self._room_for(
            wave.worst, lambda ledger: None if wave.admitted else [each.worst for each in ledger.waves]
        )
        wave.admitted = True
        for ledger in self.ledgers:
            ledger.waves[wave] += 1
        try:
            yield
        finally:
            for ledger in self.ledgers:
                ledger.waves -= Counter([wave])
                ledger.notify()

    async def hold(self, worst: Usage) -> None:
        """Set one call's worst case aside."""
        await self._room_for(worst, lambda ledger: ledger.calls)
        for ledger in self.ledgers:
            ledger.calls.append(worst)

    def settle(self, held: Usage, spent: Usage) -> None:
        """Swap a call's worst case for what it really cost."""
        for ledger in self.ledgers:
            ledger.calls.remove(held)
            ledger.spent = Usage.total([ledger.spent, spent])
            ledger.notify()
