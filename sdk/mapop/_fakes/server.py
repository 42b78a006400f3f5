"""A real HTTP server on loopback that speaks OpenAI's chat protocol."""

import asyncio
import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from aiohttp import web

from mapop._fakes.model import Script, scripted, words
from mapop_tools.prompts import text_of
from mapop_tools.tokens import estimate_tokens


@dataclass(frozen=True)
class ServerReply:
    """What a script returns to make a `FakeServer` do more than answer."""

    content: str | None = ""
    status: int = 200
    """Anything else makes `content` the error's message."""
    finish_reason: str = "stop"
    message: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the message, such as `reasoning` or `tool_calls`."""
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0.0
    cut: bool = False
    """Drop the connection half way."""
    raw: bytes | None = None
    """Send these bytes in place of a chat completion."""


class FakeServer:
    """Serves one `Script` for all models, or `models={name: script}`. Use it as a context manager."""

    def __init__(
        self,
        script: Script = "",
        *,
        models: Mapping[str, Script] | None = None,
        latency: float = 0.0,
        usage: bool = True,
    ) -> None:
        self._script, self._models, self._latency, self._usage = script, models, latency, usage
        self._in_flight = 0
        self.requests: list[dict[str, Any]] = []
        """The body of every request, with its `headers` added."""
        self.most_in_flight = 0
        self.url = ""
        """The `base_url` for an agent."""

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/v1/chat/completions", self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        return self

    async def _listen(self) -> None:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    def __exit__(self, *exception: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        self.requests.append({**body, "headers": dict(request.headers)})
        self._in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            missing = ServerReply(f"The model `{body['model']}` does not exist.", status=404)
            script = self._script if self._models is None else self._models.get(body["model"], missing)
            reply = await scripted(script, text_of(body["messages"]))
            reply = reply if isinstance(reply, ServerReply) else ServerReply(reply)
            await asyncio.sleep(self._latency + reply.delay)
        finally:
            self._in_flight -= 1
        if reply.status != 200:
            return web.json_response(
                {"error": {"message": reply.content}}, status=reply.status, headers=reply.headers
            )
        payload = self._payload(body, reply) if reply.raw is None else reply.raw
        kind = "text/event-stream" if body.get("stream") else "application/json"
        if not reply.cut:
            return web.Response(body=payload, content_type=kind)
        response = web.StreamResponse(headers={"Content-Type": kind})
        await response.prepare(request)
        await response.write(payload[: len(payload) // 2])
        if request.transport:
            request.transport.close()
        return response

    def _payload(self, body: dict[str, Any], reply: ServerReply) -> bytes:
        read, written = estimate_tokens(text_of(body["messages"])), estimate_tokens(reply.content or "")
        counts = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        usage = {"usage": counts} if self._usage else {}

        def completion(kind: str, key: str, message: Mapping[str, Any], last: bool) -> str:
            choice = {
                "index": 0,
                key: {"role": "assistant", **message},
                "finish_reason": reply.finish_reason if last else None,
            }
            head = {"id": "fake", "object": kind, "created": 0, "model": body["model"]}
            return json.dumps({**head, "choices": [choice], **(usage if last else {})})

        if not body.get("stream"):
            return completion(
                "chat.completion", "message", {"content": reply.content, **reply.message}, True
            ).encode()
        events = [
            completion("chat.completion.chunk", "delta", {"content": word}, False)
            for word in words(reply.content or "")
        ]
        events += [completion("chat.completion.chunk", "delta", reply.message, True), "[DONE]"]
        return "".join(f"data: {event}\n\n" for event in events).encode()
