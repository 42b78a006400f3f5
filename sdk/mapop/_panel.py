"""The panel: agents and a protocol, ready to decide."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, aclosing
from pathlib import Path
from typing import Any, Self

from langchain_core.runnables import RunnableConfig

from mapop._adapters.runnable import PanelAdapters
from mapop_graphs.builder import PanelGraph, compile_graph
from mapop_graphs.cast import Cast
from mapop_graphs.checkpoints import as_checkpointer
from mapop_graphs.events import DecisionEvent, Event
from mapop_graphs.nodes.agent import DURABLE_SAMPLES, STREAM_TOKENS
from mapop_graphs.nodes.decide import decision_of
from mapop_graphs.nodes.plan import make_job, plain_input
from mapop_graphs.protocol import Protocol, as_protocol
from mapop_graphs.setup import Setup
from mapop_graphs.state import PanelInput
from mapop_tools.agent import Agent
from mapop_tools.budget import Budget, Ledger, as_budget
from mapop_tools.cache import ReplyCache
from mapop_tools.errors import UsageError
from mapop_tools.limits import MAX_SAMPLES, check_count
from mapop_tools.loop import core_loop, iterate_sync, run_on, run_sync
from mapop_tools.pooling.policy import Policy
from mapop_tools.pooling.verdict import Rules
from mapop_tools.profiles.profile import Profile, as_profile
from mapop_tools.reading import reader
from mapop_tools.records.decision import Decision
from mapop_tools.roster import named_agents, speakers


class Panel(PanelAdapters):
    """Several models that give one answer with a probability.

    Args:
        agents: A list, or `{name: agent}`. Each is an `Agent`, a `provider:model` string, a LangChain chat
            model or Runnable, or a function of the prompt. None is the default local panel.
        protocol: A name, a `Protocol`, or the path of a YAML file.
        samples: The most samples that one agent gives in a round. By default as many as in the
            profile's fit, or else the protocol's: 5 for `pop`.
        profile: A `Profile` or its path. It weighs the agents, by name.
        checkpointer: A SQLite file's path, a `postgresql://` address, or any LangGraph saver.
        instructions: Told to every agent.
        none_of_these: Offer "None of these" as a further option, and abstain if it wins.
        quorum: How many voters must reply. By default more than half of those asked.
        min_confidence: Abstain below this confidence.
        max_error: Answer only where the error rate is below this, with 90% confidence. Needs a profile.
        coverage: Fill `Decision.answer_set` so that it holds the truth at this rate. Needs a profile.
        deadline: Seconds for one decision. Calls still out then fail, and the rest decide.
        budget: The most that one decision may spend.
        run_budget: The most that all of this panel's decisions may spend together.
        cache: True to reuse replies in memory, or the path of a file to keep them in.
        seed: Makes sampling repeatable, on models that take a seed.
    """

    def __init__(
        self,
        agents: Sequence[Any] | Mapping[str, Any] | None = None,
        *,
        protocol: str | Path | Protocol | Mapping[str, Any] = "pop",
        samples: int | None = None,
        profile: Profile | str | Path | None = None,
        checkpointer: Any = None,
        instructions: str = "",
        none_of_these: bool = False,
        quorum: int | None = None,
        min_confidence: float | None = None,
        max_error: float | None = None,
        coverage: float | None = None,
        deadline: float | None = None,
        budget: Budget | Mapping[str, float] | None = None,
        run_budget: Budget | Mapping[str, float] | None = None,
        cache: bool | str | Path = False,
        seed: int | None = None,
    ) -> None:
        self.protocol = as_protocol(protocol)
        self.profile = as_profile(profile)
        fitted = self.profile if self.profile and self.protocol.aggregate == "pop" else self.protocol
        self.samples = fitted.samples if samples is None else samples
        check_count("samples", self.samples, MAX_SAMPLES)
        policy = Policy(quorum=quorum, min_confidence=min_confidence, max_error=max_error, coverage=coverage)
        if agents is None:
            from mapop_tools.backends.local.default_panel import default_agents

            agents = default_agents()
        self.agents: dict[str, Agent] = named_agents(agents)
        for name, agent in self.agents.items():
            if isinstance(agent.model, Panel):
                raise UsageError(f"The agent {name!r} is a panel. Give panel.as_chat_model(options) instead.")
        cast = Cast(self.protocol, list(self.agents))
        replies = ReplyCache(":memory:" if cache is True else cache) if cache else None
        whole_run = as_budget(run_budget)
        self._setup = Setup(
            speakers=speakers(self.agents, replies),
            protocol=self.protocol,
            cast=cast,
            rules=Rules(self.protocol.strategies["aggregate"], cast.voters, policy, self.profile),
            samples=self.samples,
            instructions=instructions,
            none_of_these=none_of_these,
            seed=seed,
            deadline=deadline,
            budget=as_budget(budget),
            run_ledger=Ledger(whole_run) if whole_run else None,
        )
        self._resources = ExitStack()
        self.graph: PanelGraph = compile_graph(self._setup, as_checkpointer(checkpointer, self._resources))
        """The compiled LangGraph, from `{"question", "options", "prior"}` to `{"decision"}`."""

    @classmethod
    def load(cls, path: str | Path, **changes: Any) -> Self:
        """The panel in a YAML file. `changes` replace the file's settings."""
        from mapop._panel_file import load_panel

        return load_panel(cls, Path(path), changes)

    @property
    def fingerprint(self) -> str:
        """A hash of the agents and of every setting that can change a decision."""
        return self._setup.decision_key

    def check(
        self, question: Any, options: Any = None, *, prior: Any = None, subject: str | None = None
    ) -> None:
        """Raise the `UsageError` that `decide` would for this input, without calling anyone."""
        make_job(self._setup, PanelInput(question=question, options=options, prior=prior, subject=subject))

    def decide(
        self,
        question: Any,
        options: Any = None,
        *,
        prior: Mapping[Any, float] | None = None,
        thread_id: str | None = None,
        subject: str | None = None,
    ) -> Decision:
        """Ask the panel.

        Args:
            question: Text, or chat messages.
            options: A list, a dict of descriptions, an Enum or a Literal. None asks an open question.
            prior: A weight for each option, multiplied in once.
            thread_id: With a checkpointer, the same question on the same thread resumes where it stopped.
            subject: A topic that the profile may have weights for.
        """
        self._check_can_block()
        return run_sync(self.adecide(question, options, prior=prior, thread_id=thread_id, subject=subject))

    async def adecide(
        self,
        question: Any,
        options: Any = None,
        *,
        prior: Mapping[Any, float] | None = None,
        thread_id: str | None = None,
        subject: str | None = None,
    ) -> Decision:
        """The async form of `decide`. Cancelling it cancels every call in flight."""
        given = PanelInput(question=question, options=options, prior=prior, subject=subject)
        return await self._run(given, thread_id, tokens=False, on_event=lambda event: None)

    def events(
        self, question: Any, options: Any = None, *, tokens: bool = True, **rest: Any
    ) -> Iterator[Event]:
        """`decide`, as a stream of the events in `mapop.events`. The last holds the decision."""
        self._check_can_block()
        return iterate_sync(self.aevents(question, options, tokens=tokens, **rest))

    async def aevents(
        self,
        question: Any,
        options: Any = None,
        *,
        tokens: bool = True,
        prior: Mapping[Any, float] | None = None,
        thread_id: str | None = None,
        subject: str | None = None,
    ) -> AsyncGenerator[Event, None]:
        """The async form of `events`."""
        given = PanelInput(question=question, options=options, prior=prior, subject=subject)
        ready: asyncio.Queue[Event | None] = asyncio.Queue()
        # A task of its own, so that a slow reader holds up no call.
        running = asyncio.create_task(self._run(given, thread_id, tokens=tokens, on_event=ready.put_nowait))
        running.add_done_callback(lambda _: ready.put_nowait(None))
        try:
            while event := await ready.get():
                yield event
            yield DecisionEvent(running.result())
        finally:
            running.cancel()

    async def _run(
        self, given: PanelInput, thread_id: str | None, *, tokens: bool, on_event: Callable[[Event], None]
    ) -> Decision:
        job, durable = make_job(self._setup, given), self.graph.checkpointer is not None
        # A thread of its own also keeps a decision out of the checkpoints of a graph that it is called from.
        thread = uuid.uuid4().hex if thread_id is None else str(thread_id)
        config = RunnableConfig(
            configurable={"thread_id": thread, STREAM_TOKENS: tokens, DURABLE_SAMPLES: durable}
        )
        start: PanelInput | None = plain_input(job)
        if durable and thread_id is not None:
            saved: Any = await self.graph.aget_state(config)
            if saved.values.get("job") == job:
                if not saved.values.get("decision"):
                    start = None
                elif saved.values["decision"]["reason"] != "no-quorum" and not saved.values["stopped"]:
                    return decision_of(self._setup, saved.values).with_options(given["options"])
        decided = None
        stream: Any = self.graph.astream(
            start, config, stream_mode="custom", durability="sync" if durable else None
        )
        async with aclosing(stream):
            async for event in stream:
                if isinstance(event, DecisionEvent):
                    decided = event
                elif isinstance(event, Event):
                    on_event(event)
        assert decided, "every run ends in the aggregate node"
        return decided.decision.with_options(given["options"])

    def _check_can_block(self) -> None:
        needed = getattr(self.graph.checkpointer, "loop", None)
        if needed is not None and (needed is asyncio._get_running_loop() or not needed.is_running()):
            raise UsageError(
                "An async checkpointer needs its own loop to run. Use `await panel.adecide(...)`."
            )

    def warmup(self) -> None:
        """Load every local model now, and the NLI model that reads unclear replies."""
        run_sync(self.awarmup())

    async def awarmup(self) -> None:
        """The async form of `warmup`."""
        await self._setup.load_local_models()
        await asyncio.to_thread(reader.warmup)

    def close(self) -> None:
        """Release local models, and any checkpoint database that the panel opened itself."""
        run_sync(self.aclose())

    async def aclose(self) -> None:
        """The async form of `close`."""
        for agent in self.agents.values():
            await run_on(core_loop(), agent.backend.close())
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"Panel({list(self.agents)}, rounds={self.protocol.rounds}, samples={self.samples})"
