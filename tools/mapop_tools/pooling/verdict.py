"""From evidence to a `Decision`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import numpy as np

from mapop_tools.errors import UsageError
from mapop_tools.pooling import product
from mapop_tools.pooling.aggregators import Aggregator, distribution
from mapop_tools.pooling.evidence import Evidence, Vector, leaders
from mapop_tools.pooling.policy import Policy
from mapop_tools.profiles.profile import Profile
from mapop_tools.records.decision import Decision, Reason
from mapop_tools.records.options import NONE_OF_THESE
from mapop_tools.records.question import Question
from mapop_tools.records.turn import Turn, Usage


class Rules:
    """Everything that turns a transcript into a decision, checked at construction."""

    def __init__(
        self, aggregator: Aggregator, voters: Collection[str], policy: Policy, profile: Profile | None
    ) -> None:
        self.aggregator, self.voters, self.policy, self.profile = aggregator, voters, policy, profile
        self.threshold = policy.min_confidence or 0.0
        """The confidence that an answer needs."""
        self._set_threshold = 0.0
        if profile is None:
            if policy.guarantees:
                raise UsageError("max_error and coverage need a profile. Pass profile=fit(labelled_records).")
            if getattr(aggregator, "needs_profile", False):
                raise UsageError("This aggregator needs a profile. Pass profile=fit(records).")
            return
        profile.check_agents(voters)
        if policy.guarantees:
            if aggregator is not product.pop:
                raise UsageError("max_error and coverage hold only for the 'pop' aggregator.")
            self.profile, guarantee = profile.guaranteed(policy)
            if policy.max_error is not None:
                self.threshold = max(self.threshold, guarantee.threshold(policy.max_error))
            if policy.coverage is not None:
                self._set_threshold = guarantee.set_threshold(policy.coverage)

    def check_prior(self, prior: object) -> None:
        """Refuse a prior that would void a guarantee."""
        if prior is not None and self.policy.guarantees:
            raise UsageError(
                "A prior voids max_error and coverage, which were measured without it. Drop one."
            )

    def decide(
        self,
        question: Question,
        transcript: Sequence[Turn],
        prior: Mapping[str, float] | None = None,
        stopped: Literal["budget", "deadline"] | None = None,
    ) -> Decision:
        """The decision that a transcript supports."""
        spoke = {turn.agent for turn in transcript if turn.kind == "answer"}
        # If the voters never got their turn, those who did give the decision so far.
        asked = spoke.intersection(self.voters) or spoke
        evidence = Evidence(question, transcript, voters=asked, profile=self.profile)
        beliefs = product.posteriors(evidence, floored=self.aggregator is not product.pop_paper)
        committed = bool(evidence.counts)
        pooled = distribution(self.aggregator, evidence) if committed else _even(evidence)
        if prior is not None:
            pooled = _with_prior(pooled, np.array([prior[option] for option in evidence.candidates]))
        listed = pooled[: len(evidence.candidates)]
        top = sorted(evidence.candidates[index] for index in leaders(listed)) if committed else []
        confidence = float(listed.max()) if committed else 0.0
        failures = {turn.agent: turn.error for turn in transcript if turn.error is not None}
        lapse = self.profile.lapse(evidence) if self.profile and self.policy.guarantees else None
        reason, explanation = (
            self._missing_evidence(evidence, failures, stopped)
            or self._doubt(top, confidence, lapse)
            or (None, "")
        )
        waves = len(
            {(turn.round, turn.stage, turn.wave, turn.kind) for turn in transcript if turn.usage.calls}
        )
        return Decision(
            question=question.text,
            options=list(question.options) if question.options else None,
            subject=question.subject,
            answer=None if reason else top[0],
            confidence=confidence,
            probabilities=_shares(evidence, pooled),
            abstained=reason is not None,
            reason=reason,
            explanation=explanation,
            tied=top if len(top) > 1 else [],
            unanimous=not (reason or failures)
            and evidence.unanimous
            and top[0] in map(evidence.answer_of, evidence.transcript),
            answer_set=self._answer_set(evidence, pooled, lapse),
            posteriors={
                agent: _shares(evidence, beliefs.get(agent, _even(evidence))) for agent in evidence.final
            },
            failures=failures,
            stopped=stopped,
            usage=Usage.total([Usage(waves=waves), *(turn.usage for turn in transcript)]),
            transcript=list(transcript),
        )

    def _missing_evidence(
        self, evidence: Evidence, failures: Mapping[str, str], stopped: str | None
    ) -> tuple[Reason, str] | None:
        asked, replied = len(evidence.voters), len(evidence.final)
        needed = self.policy.quorum or asked // 2 + 1
        # A judge's verdict is worth nothing if the debaters it should have heard all failed.
        speakers = {turn.agent for turn in evidence.transcript}
        if replied >= needed and self.policy.quorum is None and len(speakers) > asked:
            asked, replied = (
                len(speakers),
                len({turn.agent for turn in evidence.transcript if turn.error is None}),
            )
            needed = asked // 2 + 1
        if replied < needed:
            causes = "".join(f" {agent}: {cause}" for agent, cause in failures.items())
            ran_out = f" The {stopped} ran out." if stopped else ""
            return "no-quorum", f"{replied} of {asked} agents replied, and {needed} must.{ran_out}{causes}"
        if not evidence.counts:
            return "no-commitment", "No reply commits to an answer."
        return None

    def _doubt(self, top: list[str], confidence: float, lapse: str | None) -> tuple[Reason, str] | None:
        if lapse and self.policy.max_error is not None:
            return "guarantee-lapsed", lapse
        if len(top) > 1:
            return "tie", f"A tie between {', '.join(map(repr, top))}."
        if top == [NONE_OF_THESE]:
            return "none-of-these", "The panel finds that none of the options fits."
        if self.threshold > 1:
            return (
                "low-confidence",
                f"On the profile's held-out rows, no confidence kept to max_error={self.policy.max_error:g}.",
            )
        if confidence < self.threshold - 1e-12:
            return (
                "low-confidence",
                f"The confidence is {confidence:.3f}, and an answer needs {self.threshold:.3f}.",
            )
        return None

    def _answer_set(self, evidence: Evidence, pooled: Vector, lapse: str | None) -> list[str] | None:
        if self.policy.coverage is None or evidence.question.options is None:
            return None
        least = 0.0 if lapse or not evidence.counts else self._set_threshold
        kept = np.flatnonzero(pooled >= min(least, pooled.max()) - 1e-12)
        return [evidence.candidates[index] for index in kept]


def _even(evidence: Evidence) -> Vector:
    return np.full(evidence.width, 1 / evidence.width)


def _with_prior(pooled: Vector, prior: Vector) -> Vector:
    prior = prior / prior.max()
    weights = pooled * prior if (pooled * prior).any() else prior
    return weights / weights.sum()


def _shares(evidence: Evidence, weights: Vector) -> dict[str, float]:
    listed = weights[: len(evidence.candidates)]
    return dict(zip(evidence.candidates, (listed / (listed.sum() or 1)).tolist(), strict=True))
