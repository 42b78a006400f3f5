"""From the body of a chat request to the arguments of a decision."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from mapop._serving.errors import bad_request
from mapop._serving.formats import Choice, Format, parse_format
from mapop_tools.errors import first_problem
from mapop_tools.records.options import option_text, option_values

MAX_MESSAGES = 2_000


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Any = None


class _StreamOptions(BaseModel):
    include_usage: bool = False


class _Body(BaseModel):
    """Other fields, such as `model` and `temperature`, are ignored: the panel sets them for each agent."""

    messages: list[_Message] = Field(min_length=1, max_length=MAX_MESSAGES, fail_fast=True)
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    response_format: dict[str, Any] | None = None
    n: Literal[1] | None = None
    tool_choice: Any = None
    options: Any = None
    prior: Any = None
    subject: str | None = None


@dataclass(frozen=True)
class ChatRequest:
    """What a client asks, and how it wants the answer."""

    arguments: dict[str, Any]
    """For `Panel.decide`."""
    format: Format
    stream: bool
    stream_usage: bool


def _text(content: Any, place: int) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        texts = [part.get("text", part.get("refusal")) for part in content]
        if all(isinstance(text, str) for text in texts):
            return "\n".join(texts)
    # Dropping an image would answer another question than the one asked.
    where = f"messages.{place}.content"
    raise bad_request(f"{where} must be text. A panel takes no images, audio or files.", where)


def parse_request(body: bytes, default_options: Any) -> ChatRequest:
    """Check a body. `default_options` are offered where it names none."""
    try:
        given = _Body.model_validate_json(body)
    except ValidationError as error:
        raise bad_request(
            first_problem(error), ".".join(map(str, error.errors()[0]["loc"])) or None
        ) from None
    if given.tool_choice not in (None, "auto", "none"):
        raise bad_request("A panel calls none of the client's tools. Use response_format.", "tool_choice")
    form, options = parse_format(given.response_format), given.options
    if isinstance(form, Choice):
        if options is not None and set(map(option_text, option_values(options))) != set(form.values):
            raise bad_request(
                "options and the enum in response_format must name the same choices.", "options"
            )
        options = options or list(form.values)
    messages = [
        {"role": message.role, "content": _text(message.content, place)}
        | ({"tool_call_id": ""} if message.role == "tool" else {})
        for place, message in enumerate(given.messages)
    ]
    arguments = {
        "question": messages,
        "options": default_options if options is None else options,
        "prior": given.prior,
        "subject": given.subject,
    }
    with_usage = given.stream_options is not None and given.stream_options.include_usage
    return ChatRequest(arguments, form, bool(given.stream), with_usage)
