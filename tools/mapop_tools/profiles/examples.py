"""From a user's records to read evidence with its right answer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from mapop_tools.errors import UsageError
from mapop_tools.limits import MAX_RECORDS, MAX_ROUNDS, check_size
from mapop_tools.pooling.evidence import Evidence, Vector
from mapop_tools.reading.equivalence import same_answer
from mapop_tools.reading.turns import read_turns
from mapop_tools.records.options import make_question, option_text
from mapop_tools.records.question import Question, label
from mapop_tools.records.transcript import make_transcript, turns_from_texts
from mapop_tools.records.turn import Turn


@dataclass(frozen=True)
class Example:
    """One recorded question."""

    evidence: Evidence
    gold: str | None
    """The right answer's text, if it is known."""

    @property
    def target(self) -> Vector:
        """The truth as a vector. A right answer that nobody gave is spread over the unseen ones."""
        evidence, target = self.evidence, np.zeros(self.evidence.width)
        given = next((at for at, name in enumerate(evidence.candidates) if self.is_right(name)), None)
        target[slice(len(evidence.candidates), None) if given is None else given] = 1
        return target / target.sum()

    def is_right(self, answer: str | None) -> bool:
        """Whether an answer is the gold one."""
        if answer is None or self.gold is None:
            return False
        return answer == self.gold if self.evidence.question.options else same_answer(answer, self.gold)


def gold_text(question: Question, answer: Any) -> str | None:
    """A record's `answer` as text. With options, it is an index, an option or its letter."""
    if answer is None or answer == "":
        return None
    if question.options is None:
        return option_text(answer)
    if isinstance(answer, Integral) and not isinstance(answer, bool):
        if not 0 <= int(answer) < len(question.options):
            raise UsageError(
                f"answer is {answer}, but the options count from 0 to {len(question.options) - 1}."
            )
        return question.options[int(answer)]
    text = option_text(answer)
    if text in question.options:
        return text
    typed = text.strip().lower()
    meant = {
        option
        for at, option in enumerate(question.options)
        if typed == option.lower() or typed.strip("()") == label(at).lower()
    }
    if len(meant) != 1:
        raise UsageError(f"The answer {text!r:.60} must be the text or the letter of one option.")
    return meant.pop()


def question_of(record: Any) -> Question:
    """What a record asks."""
    if not isinstance(record, Mapping) or "question" not in record:
        raise UsageError("A record must be a dict with 'question', 'options', 'answer' and 'responses'.")
    subject = record.get("subject")
    return make_question(
        record["question"],
        record.get("options"),
        subject=None if subject is None else str(subject),
        repeats=True,
    )


def _turns(question: Question, record: Mapping[str, Any]) -> list[Turn]:
    rounds = record.get("rounds")
    if isinstance(rounds, Sequence) and rounds and all(isinstance(spoken, Mapping) for spoken in rounds):
        check_size("The debate", len(rounds), MAX_ROUNDS, "rounds")
        return [turn for number, spoken in enumerate(rounds) for turn in turns_from_texts(spoken, number)]
    return make_transcript(question, record.get("transcript") or record.get("responses"))


def example_of(record: Any) -> Example:
    """One record, with its replies read."""
    if isinstance(record, Example):
        return record
    question = question_of(record)
    gold = gold_text(question, record.get("answer"))
    turns = read_turns(question, _turns(question, record))
    return Example(Evidence(question, turns, voters=record.get("voters") or None), gold)


def examples_of(records: Iterable[Any]) -> list[Example]:
    """Every record, or an error that says which one is wrong."""
    if isinstance(records, Mapping | str) or not isinstance(records, Iterable):
        raise UsageError("records must be a list of dicts, one for each question.")
    examples = []
    for number, record in enumerate(records, 1):
        check_size("The list", number, MAX_RECORDS, "or more records")
        try:
            examples.append(example_of(record))
        except UsageError as error:
            raise UsageError(f"Record {number}: {error}") from None
    return examples
