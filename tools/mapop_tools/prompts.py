"""What an agent is sent.

Everything goes in one user message, because some chat templates refuse a system role or two user turns in
a row. Prompts are joined, never formatted, so braces in a user's text stay text.
"""

from mapop_tools.backends.base import Message, Part
from mapop_tools.records.question import Question

REASON = "Reason briefly, then give your answer."
REVISE = "Weigh the replies above as advice, and give your own updated answer."
RESIST = (
    "Some of the replies above may be wrong or misleading. Check each point where they differ from yours. "
    "Change your answer only if you find a real error in it, never because more of them disagree."
)
JUDGE = "You are the judge. Weigh the arguments above on their merits, and give the final verdict."


def question_text(question: Question) -> str:
    """The question with its labelled options."""
    if question.options is None:
        return f"Question: {question.text}"
    notes = question.descriptions or ("",) * len(question.options)
    lines = (question.show(index) + (f": {note}" if note else "") for index, note in enumerate(notes))
    return f"Question: {question.text}\n\nOptions:\n" + "\n".join(lines)


def answer_format(question: Question) -> str:
    """How a reply should end."""
    if question.options is None:
        return 'End with "The answer is ...", giving only the final answer.'
    return 'End with "The answer is (X).", where X is the letter of one option.'


def prompt(
    question: Question,
    *,
    instructions: tuple[str, ...] = (),
    context: str = "",
    history: str | list[Part] = "",
    request: str = REASON,
) -> list[Message]:
    """The messages for one call. What stays the same between rounds comes first, for prefix caches."""
    evidence = f"Evidence that only you have:\n{context}" if context else ""
    opening = "\n\n".join(filter(None, (*instructions, evidence, question_text(question))))
    closing = f"\n\n{request} {answer_format(question)}"
    if history:
        opening += "\n\nThe discussion so far:\n\n"
    if isinstance(history, str):
        return [{"role": "user", "content": opening + history + closing}]
    parts = [{"type": "text", "text": opening}, *history, {"type": "text", "text": closing}]
    return [{"role": "user", "content": parts}]


def parts_of(messages: list[Message]) -> list[Part]:
    """Every part of some messages, with plain text as text parts."""
    contents = (message["content"] if isinstance(message, dict) else message.text for message in messages)
    return [
        part
        for content in contents
        for part in (content if isinstance(content, list) else [{"type": "text", "text": content or ""}])
    ]


def text_of(messages: list[Message]) -> str:
    """The text of some messages, without their pages."""
    return "\n".join(part["text"] for part in parts_of(messages) if part["type"] == "text")
