"""The result of asking a panel."""

from enum import Enum
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, field_serializer, model_validator

from mapop_tools.errors import UsageError, first_problem, unknown
from mapop_tools.records.options import option_text, option_values
from mapop_tools.records.turn import Turn, Usage, final_turns

Reason = Literal["no-quorum", "no-commitment", "tie", "none-of-these", "low-confidence", "guarantee-lapsed"]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {option_text(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return option_text(value) if isinstance(value, Enum) else value


class Decision(BaseModel):
    """One answer, how likely it is to be right, and everything that it rests on."""

    version: Literal[1] = Field(default=1, repr=False)
    question: str = Field(repr=False)
    options: list[Any] | None = Field(default=None, repr=False)
    subject: str | None = Field(default=None, repr=False)
    answer: Any = None
    """The option as you gave it, or an open answer's text. None if the panel abstained."""
    confidence: float = 0.0
    """The probability that the leading answer is right, also when the panel abstained."""
    probabilities: dict[Any, float] = {}
    """They sum to one. For an open question, they are shares among the answers that were given."""
    abstained: bool = False
    reason: Reason | None = None
    """Why the panel abstained."""
    explanation: str = Field(default="", repr=False)
    """The reason in words."""
    tied: list[Any] = Field(default=[], repr=False)
    """The options that share the lead, if several do."""
    unanimous: bool = Field(default=False, repr=False)
    """Whether all agents, two or more, gave this answer before hearing anyone, and kept it."""
    answer_set: list[Any] | None = Field(default=None, repr=False)
    """With `coverage=`, options among which the right one lies at that rate."""
    posteriors: dict[str, dict[Any, float]] = Field(default={}, repr=False)
    """Each voter's own probabilities."""
    failures: dict[str, str] = Field(default={}, repr=False)
    """The cause for each agent that had a call fail."""
    stopped: Literal["budget", "deadline"] | None = Field(default=None, repr=False)
    """Set if this is the decision so far, made before the protocol had run its course."""
    usage: Usage = Field(default=Usage(), repr=False)
    transcript: list[Turn] = Field(default=[], repr=False)

    @property
    def ranking(self) -> list[Any]:
        """The options, likeliest first."""
        return sorted(
            self.probabilities, key=lambda option: (-self.probabilities[option], option_text(option))
        )

    @property
    def runner_up(self) -> Any:
        """The second likeliest option, if there is one."""
        return next(iter(self.ranking[1:]), None)

    def with_options(self, options: Any) -> Self:
        """This decision in terms of the given options, such as an Enum's members in place of their text."""
        if options is None:
            return self
        decision = self.model_copy()
        decision._rebind(option_values(options))
        return decision

    def _rebind(self, options: list[Any]) -> None:
        by_text = {option_text(option): option for option in options}

        def given(option: Any) -> Any:
            return None if option is None else by_text.get(option_text(option), option)

        def keyed(probabilities: dict[Any, float]) -> dict[Any, float]:
            return {given(option): probability for option, probability in probabilities.items()}

        self.answer = given(self.answer)
        self.options = self.options and list(map(given, self.options))
        self.tied = list(map(given, self.tied))
        self.answer_set = self.answer_set and list(map(given, self.answer_set))
        self.probabilities = keyed(self.probabilities)
        self.posteriors = {agent: keyed(posterior) for agent, posterior in self.posteriors.items()}

    @model_validator(mode="after")
    def _restore_number_keys(self) -> Self:
        # JSON turns every key into text.
        if self.options and not all(isinstance(option, str) for option in self.options):
            self._rebind(self.options)
        return self

    @field_serializer("options", "answer", "probabilities", "tied", "answer_set", "posteriors")
    def _as_plain_data(self, value: Any) -> Any:
        return _plain(value)

    def to_json(self, *, indent: int | None = None) -> str:
        """The whole decision as JSON."""
        return self.model_dump_json(indent=indent)

    @classmethod
    def from_json(cls, text: str | bytes, options: Any = None) -> Self:
        """The inverse of `to_json`. Pass an Enum as `options` to get its members back."""
        try:
            return cls.model_validate_json(text).with_options(options)
        except ValidationError as error:
            raise UsageError(f"This is not a decision that mapop can open: {first_problem(error)}") from None

    def to_record(self, answer: Any = None) -> dict[str, Any]:
        """A training row for `fit`. `answer` is the right option, or None if you do not know it."""
        texts = self.options and [option_text(option) for option in self.options]
        gold: Any = None if answer is None else option_text(answer)
        if texts and gold is not None:
            if gold not in texts:
                raise unknown("option", gold, texts)
            gold = texts.index(gold)
        final = final_turns(self.transcript)
        return {
            "version": 1,
            "question": self.question,
            "subject": self.subject,
            "options": texts,
            "answer": gold,
            "responses": {agent: [turn.text for turn in turns] for agent, turns in final.items()},
            "voters": list(self.posteriors),
            "transcript": [turn.model_dump(mode="json", exclude_defaults=True) for turn in self.transcript],
        }
