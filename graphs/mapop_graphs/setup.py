"""Everything that a panel's nodes need, checked once at construction."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from mapop_graphs.cast import Cast
from mapop_graphs.fingerprints import asking_key, deciding_key
from mapop_graphs.protocol import Protocol
from mapop_graphs.state import Position
from mapop_tools import prompts
from mapop_tools.backends.base import Request
from mapop_tools.budget import Budget, Ledger
from mapop_tools.errors import UsageError
from mapop_tools.hashing import content_key
from mapop_tools.history.base import View
from mapop_tools.loop import core_loop, run_on
from mapop_tools.pooling.verdict import Rules
from mapop_tools.records.question import Question
from mapop_tools.records.turn import Turn
from mapop_tools.settings import is_number
from mapop_tools.speaker import Speaker

_FIXED_NODES = ("start", "history", "plan", "score", "aggregate", "__start__", "__end__")


@dataclass(kw_only=True)
class Setup:
    """The agents, protocol and limits of one panel. It lives in closures, so no key reaches the state."""

    speakers: Mapping[str, Speaker]
    protocol: Protocol
    cast: Cast
    rules: Rules
    samples: int
    instructions: str = ""
    none_of_these: bool = False
    seed: int | None = None
    deadline: float | None = None
    budget: Budget | None = None
    run_ledger: Ledger | None = None
    fingerprint: str = field(init=False)

    def __post_init__(self) -> None:
        if self.deadline is not None and not (is_number(self.deadline) and self.deadline > 0):
            raise UsageError(f"deadline must be a positive number of seconds, not {self.deadline!r}.")
        if not isinstance(self.instructions, str):
            raise UsageError("instructions must be text.")
        if (self.rules.policy.quorum or 0) > len(self.cast.voters):
            raise UsageError(
                f"The quorum is {self.rules.policy.quorum}, but only {len(self.cast.voters)} vote."
            )
        self._check_needs()
        self._check_budgets()
        self.fingerprint = asking_key(self)

    @cached_property
    def decision_key(self) -> str:
        """A hash of everything that can change a decision."""
        return deciding_key(self)

    def _check_needs(self) -> None:
        policy = self.rules.policy
        if self.rules.threshold > 1:
            raise UsageError(
                f"This panel would never answer: on the profile's held-out rows, no confidence keeps to "
                f"max_error={policy.max_error}. Allow more error, or fit on more labels or better agents."
            )
        if policy.guarantees and getattr(self.protocol.strategies["sampling"], "stops_early", False):
            raise UsageError(
                "max_error and coverage need every sample, and this sampling strategy stops early."
            )
        for axis, chosen in self.protocol.strategies.items():
            with self.protocol.blaming(axis):
                for stage in self.cast.stages if hasattr(chosen, "prepare") else ():
                    chosen.prepare(self.rules.profile, stage.agents, self.samples)
                for speaker in self.speakers.values() if hasattr(chosen, "check") else ():
                    chosen.check(speaker.agent)

    def _check_budgets(self) -> None:
        budgets = self.budgets
        unpriced = [
            name
            for name, each in self.speakers.items()
            if each.agent.price is None and each.agent.backend.remote
        ]
        if unpriced and any(budget.cost is not None for budget in budgets):
            raise UsageError(
                f"A budget on cost needs Agent(price=(input, output)) for {', '.join(unpriced)}."
            )
        if budgets and hasattr(self.protocol.strategies["sampling"], "draw"):
            raise UsageError("This sampling strategy makes its own calls, which a budget cannot check first.")

    @property
    def budgets(self) -> list[Budget]:
        """The budgets that are set, per decision and per run."""
        return [budget for budget in (self.budget, self.run_ledger and self.run_ledger.budget) if budget]

    @cached_property
    def node_names(self) -> dict[str, str]:
        """Each agent's node: its name, without the characters and names that LangGraph keeps for itself."""
        nodes: dict[str, str] = {}
        for name in self.speakers:
            node = re.sub(r"[^\w ./-]|^_", "-", name)
            while node in _FIXED_NODES or node in nodes.values():
                node = f"agent-{node}"
            nodes[name] = node
        return nodes

    async def load_local_models(self) -> None:
        """Load the agents and the scorer that run in this process. Instant once they are loaded."""
        for speaker in self.speakers.values():
            if not speaker.agent.backend.remote:
                await run_on(core_loop(), speaker.agent.backend.warmup())
        for chosen in self.protocol.strategies.values():
            if hasattr(chosen, "warmup"):
                await asyncio.to_thread(chosen.warmup)

    @cached_property
    def _variants(self) -> dict[str, str]:
        requests = {name: self.request(name, Question(text=""), "", 0, 0) for name in self.speakers}
        return {
            name: content_key(
                self._instructions(name), request.temperature, request.top_p, request.max_tokens
            )[:8]
            for name, request in requests.items()
        }

    def _instructions(self, name: str) -> tuple[str, ...]:
        return self.instructions, self.speakers[name].agent.instructions, self.protocol.roles.get(name, "")

    def blank_turn(self, name: str, at: Position, **fields: Any) -> Turn:
        """A turn that says who speaks and when, and nothing else yet."""
        speaker = self.speakers[name]
        who: dict[str, Any] = {"agent": name, "model": speaker.agent.backend.model, "family": speaker.family}
        return Turn(
            **who,
            variant=self._variants[name],
            round=at["round"],
            stage=at["stage"],
            wave=at["wave"],
            **fields,
        )

    def request(
        self,
        name: str,
        question: Question,
        view: View,
        round_: int,
        sample: int,
        config: Mapping[str, Any] | None = None,
    ) -> Request:
        """What one sample of one agent is asked."""
        agent, protocol, sampling = (
            self.speakers[name].agent,
            self.protocol,
            self.protocol.strategies["sampling"],
        )
        ask = sampling.request(question, sample) if hasattr(sampling, "request") else prompts.REASON
        if view:
            ask = f"{prompts.JUDGE if name == self.cast.judge else protocol.revise} {ask}"
        return Request(
            prompts.prompt(
                question,
                instructions=self._instructions(name),
                context=agent.context,
                history=view,
                request=ask,
            ),
            temperature=protocol.temperature if agent.temperature is None else agent.temperature,
            top_p=agent.top_p or protocol.top_p,
            max_tokens=agent.max_tokens or protocol.max_tokens,
            # Servers add the sample's number to a seed, so consecutive seeds would overlap.
            seed=None if self.seed is None else int(content_key(self.seed, name, round_, sample)[:7], 16),
            config={"callbacks": (config or {}).get("callbacks"), "run_name": name},
        )
