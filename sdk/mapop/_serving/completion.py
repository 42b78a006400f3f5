"""One chat completion, whole or as a stream."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from mapop._adapters.summary import summary
from mapop._panel import Panel
from mapop._serving.chat_request import ChatRequest
from mapop._serving.errors import ApiError, check_replied
from mapop_tools.records.decision import Decision
from mapop_tools.records.options import make_question
from mapop_tools.records.question import Question
from mapop_tools.records.turn import Turn

if TYPE_CHECKING:
    from starlette.types import Send

KEEP_ALIVE_SECONDS = 10.0


class Completion:
    """The response to one request."""

    def __init__(self, panel: Panel, model: str, request: ChatRequest, send: "Send") -> None:
        self._panel, self._request, self._send = panel, request, send
        self._head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
        self.streaming = False
        """Whether the status has gone out, so that an error has to go in the stream."""

    async def whole(self) -> dict[str, Any]:
        """Decide, and give the body of the response."""
        decision = await self._panel.adecide(**self._request.arguments)
        check_replied(decision)
        message = {"role": "assistant", **self._request.format.message(decision)}
        return {
            **self._head,
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": _usage(decision),
            "decision": summary(decision),
        }

    async def stream(self) -> None:
        """Send each agent's vote as reasoning when it arrives, then the answer."""
        # Nothing goes out before the first vote, so that a panel that fails at once still gets its 5xx.
        asked = self._request.arguments
        question = make_question("?", asked["options"], none_of_these=self._panel._setup.none_of_these)
        async with aclosing(_paced(self._panel.aevents(**asked, tokens=False))) as events:
            async for event in events:
                if event is None:
                    await self._write(": deciding\n\n")
                elif event.type == "turn" and event.turn.answer is not None:
                    await self._delta({"reasoning_content": _vote(event.turn, question)})
                elif event.type == "decision":
                    decision = event.decision
        check_replied(decision)
        await self._delta(self._request.format.message(decision))
        await self._chunk([{"index": 0, "delta": {}, "finish_reason": "stop"}], decision=summary(decision))
        if self._request.stream_usage:
            await self._chunk([], usage=_usage(decision))
        await self._write("data: [DONE]\n\n", last=True)

    async def fail_stream(self, error: ApiError) -> None:
        """End the stream with the event that OpenAI's clients raise on."""
        await self._write(f"data: {json.dumps(error.body)}\n\n", last=True)

    async def _delta(self, delta: dict[str, Any]) -> None:
        await self._chunk([{"index": 0, "delta": delta, "finish_reason": None}])

    async def _chunk(self, choices: list[dict[str, Any]], **rest: Any) -> None:
        chunk = {**self._head, "object": "chat.completion.chunk", "choices": choices, **rest}
        await self._write(f"data: {json.dumps(chunk)}\n\n")

    async def _write(self, text: str, *, last: bool = False) -> None:
        if not self.streaming:
            self.streaming = True
            headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store")]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
            await self._delta({"role": "assistant"})
        await self._send({"type": "http.response.body", "body": text.encode(), "more_body": not last})


async def _paced(events: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
    """The events, with None after each long silence, which a proxy would take for a dead connection."""
    ready: asyncio.Queue[Any] = asyncio.Queue()

    async def pump() -> None:
        async with aclosing(events):
            async for event in events:
                ready.put_nowait(event)

    pumping = asyncio.create_task(pump())
    pumping.add_done_callback(ready.put_nowait)
    try:
        while True:
            try:
                async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                    event = await ready.get()
            except TimeoutError:
                event = None
            if event is pumping:
                pumping.result()
                return
            yield event
    finally:
        pumping.cancel()


def _vote(turn: Turn, question: Question) -> str:
    round_ = f", round {turn.round + 1}" if turn.round else ""
    return f"{turn.agent}{round_}: {question.show('' if turn.answer is None else turn.answer)}\n"


def _usage(decision: Decision) -> dict[str, int]:
    spent = decision.usage
    return {
        "prompt_tokens": spent.input_tokens,
        "completion_tokens": spent.output_tokens,
        "total_tokens": spent.tokens,
    }
