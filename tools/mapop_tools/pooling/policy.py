"""When a panel answers, and when it hands off."""

from dataclasses import dataclass
from numbers import Real

from mapop_tools.errors import UsageError
from mapop_tools.limits import MAX_AGENTS, check_count


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The conditions for an answer."""

    quorum: int | None = None
    """How many voters must reply. None is more than half of those asked."""
    min_confidence: float | None = None
    max_error: float | None = None
    """The share of given answers that may be wrong, held with 90% confidence."""
    coverage: float | None = None
    """How often `Decision.answer_set` must hold the right option."""

    def __post_init__(self) -> None:
        if self.quorum is not None:
            check_count("quorum", self.quorum, MAX_AGENTS)
        for name, closed in (("min_confidence", True), ("max_error", False), ("coverage", False)):
            value = getattr(self, name)
            if value is None:
                continue
            if not (isinstance(value, Real) and (0 <= float(value) <= 1 if closed else 0 < float(value) < 1)):
                raise UsageError(f"{name} must be a probability between 0 and 1, not {value!r}.")

    @property
    def guarantees(self) -> bool:
        """Whether this promises something that only a profile's held-out rows can back."""
        return self.max_error is not None or self.coverage is not None
