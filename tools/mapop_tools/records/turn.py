"""One model call and what was read from it. A transcript is a list of these."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict

from mapop_tools.records.question import Answer


class Usage(BaseModel):
    """What a turn or a decision cost."""

    model_config = ConfigDict(frozen=True)

    calls: int = 0
    """Model calls, failed ones included. Retries and cached replies are not counted."""
    waves: int = 0
    """Batches of calls that had to wait for one another."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    """Money, for the agents that have a `price`."""
    estimated: bool = False
    """True if a provider reported no usage, so that some tokens are estimates."""

    @property
    def tokens(self) -> int:
        """Input and output tokens together."""
        return self.input_tokens + self.output_tokens

    @classmethod
    def total(cls, parts: Iterable["Usage"]) -> "Usage":
        """The sum of several usages."""
        usages = list(parts)
        counts = ("calls", "waves", "input_tokens", "output_tokens", "cost")
        sums = {name: sum(getattr(usage, name) for usage in usages) for name in counts}
        return cls(**sums, estimated=any(usage.estimated for usage in usages))


class Reading(BaseModel):
    """What a reply commits to."""

    model_config = ConfigDict(frozen=True)

    answer: Answer | None = None
    """An option's index, an open answer, or None if the reply commits to nothing."""
    conclusion: str = ""
    """The short passage that the answer was read from."""
    by: Literal["rule", "nli"] = "rule"
    truncated: bool = False
    """True if the reply was cut off before it committed."""
    probabilities: tuple[float, ...] | None = None
    """A scorer's probability for each option. None means that the stated answer is all the evidence."""
    weight: float = 1.0
    """This sample's weight among its agent's samples."""


class Turn(BaseModel):
    """One sample from one agent."""

    model_config = ConfigDict(frozen=True)

    agent: str
    text: str = ""
    """The reply without its thinking section: what peers and scorers may see."""
    thinking: str = ""
    model: str = ""
    variant: str = ""
    """A hash of the instructions and sampling settings, by which a profile notices a changed agent."""
    family: str = ""
    """Agents of one family are averaged, not multiplied. Empty means a family of its own."""
    round: int = 0
    """Counted from 0, the opening round."""
    stage: int = 0
    wave: int = 0
    sample: int = 0
    heard: tuple[str, ...] = ()
    """The other agents whose words this one was shown."""
    kind: Literal["answer", "aside"] = "answer"
    """An aside, such as a summary of the history, is paid for but never votes."""
    key: str = ""
    """For an aside, the hash of its prompt."""
    finish_reason: str | None = None
    error: str | None = None
    """Why the call failed, if it did."""
    usage: Usage = Usage()
    reading: Reading | None = None

    @property
    def answer(self) -> Answer | None:
        """What this turn commits to, if anything."""
        return self.reading.answer if self.reading and self.error is None else None


def final_turns(transcript: Iterable[Turn]) -> dict[str, list[Turn]]:
    """Each agent's samples from the last time that it replied."""
    final: dict[str, list[Turn]] = {}
    for turn in sorted(transcript, key=lambda turn: (turn.round, turn.stage)):
        if turn.kind == "answer" and turn.error is None:
            samples = final.setdefault(turn.agent, [])
            if samples and (samples[0].round, samples[0].stage) != (turn.round, turn.stage):
                samples.clear()
            samples.append(turn)
    return final
