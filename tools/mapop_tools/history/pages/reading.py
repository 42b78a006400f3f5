"""Read-back: how much of a page a model can write out again."""

import asyncio
import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from mapop_tools.agent import Agent
from mapop_tools.backends.base import Message, Part, Reply, Request
from mapop_tools.errors import UsageError
from mapop_tools.history.pages.costs import text_tokens
from mapop_tools.history.pages.layout import Page
from mapop_tools.loop import run_sync
from mapop_tools.prompts import text_of
from mapop_tools.redaction import describe_failure

READABLE = 0.9
"""The read-back below which a model is not given pages by default."""
SECONDS_PER_TOKEN = 0.1
"""Added to an agent's timeout, since a page takes far longer to write out than a reply does."""

_UNIT = re.compile(r"\w+|[^\w\s]")


def reading_test(page: Part) -> list[Message]:
    """The prompt that asks for a page's text."""
    return [{"role": "user", "content": [page, {"type": "text", "text": "Convert this image to text."}]}]


def read_back(text: str, written: str) -> float:
    """The words, numbers and symbols given back exactly and in order, as a share of the longer text.

    So an invented word costs as much as a lost one.
    """
    expected, found = _UNIT.findall(text), _UNIT.findall(written)
    longer = max(len(expected), len(found), 1)
    blocks = SequenceMatcher(None, expected, found[: 4 * len(expected)], autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks) / longer


def read_pages(
    agent: Agent, pages: Sequence[Page], show: Callable[[Page], Part]
) -> tuple[list[float], int | None]:
    """Each page's read-back, and what a remote model billed for a page, if it said."""
    backend = agent.backend
    prompts = [reading_test(show(page)) for page in pages]
    longest = max(text_tokens(backend, page.text) for page in pages)

    async def read_all() -> list[Reply]:
        turn = asyncio.Semaphore(min(agent.concurrency, 4))

        async def read(messages: list[Message]) -> Reply:
            # Some hosted models refuse a temperature, or spend a token limit on thinking.
            request = (
                Request(messages) if backend.remote else Request(messages, 0.0, max_tokens=longest * 5 // 4)
            )
            seconds = agent.timeout + longest * SECONDS_PER_TOKEN if backend.remote else None
            async with turn, asyncio.timeout(seconds):
                return await backend.complete(request)

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(read(messages)) for messages in prompts]
        return [task.result() for task in tasks]

    try:
        replies = run_sync(read_all())
    except ExceptionGroup as errors:
        cause = describe_failure(errors.exceptions[0], backend.secrets)
        raise UsageError(f"{backend.model} could not be shown a page: {cause}") from None
    shares = [read_back(page.text, reply.text) for page, reply in zip(pages, replies, strict=True)]
    billed = (replies[0].input_tokens or 0) - text_tokens(backend, text_of(prompts[0]))
    return shares, billed if backend.remote and billed > 0 else None
