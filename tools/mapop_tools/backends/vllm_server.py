"""vLLM, or any server that speaks OpenAI's chat protocol."""

import asyncio
import atexit
import base64
import io
import json
import os
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from mapop_tools.backends.base import Backend, Message, Part, Reply, Request, ServerError, ToolCall
from mapop_tools.errors import UsageError
from mapop_tools.limits import MAX_REPLY_BYTES

_sessions: dict[asyncio.AbstractEventLoop, aiohttp.ClientSession] = {}
_MAX_STREAM_BYTES = 8 * MAX_REPLY_BYTES
"""A stream wraps each token in a JSON object of its own."""


def _session() -> aiohttp.ClientSession:
    """One pool of connections for the process, so that a panel that is never closed leaks nothing."""
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        _sessions[loop] = session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        atexit.register(_close_at_exit, session, loop, os.getpid())
    return _sessions[loop]


def _close_at_exit(session: aiohttp.ClientSession, loop: asyncio.AbstractEventLoop, owner: int) -> None:
    if os.getpid() == owner and loop.is_running():
        asyncio.run_coroutine_threadsafe(session.close(), loop).result(timeout=5)


def _wire_part(part: Part) -> Part:
    if "tensor" not in part:
        return part
    import torch

    buffer = io.BytesIO()
    torch.save(part["tensor"].detach().cpu().clone(), buffer)
    return {"type": "prompt_embeds", "data": base64.b64encode(buffer.getvalue()).decode()}


def wire_message(message: Message) -> Message:
    """A message as vLLM's chat API takes it."""
    content = message.get("content")
    return {**message, "content": list(map(_wire_part, content))} if isinstance(content, list) else message


def _reply(message: dict[str, Any], finish_reason: Any, usage: Any) -> Reply:
    text, calls = message.get("content") or "", message.get("tool_calls") or ()
    if not isinstance(text, str):
        raise TypeError("the content is not text")
    counts = [(usage or {}).get(name) for name in ("prompt_tokens", "completion_tokens")]
    read, written = (count if isinstance(count, int) and count >= 0 else None for count in counts)
    return Reply(
        text=text,
        thinking=str(message.get("reasoning") or message.get("reasoning_content") or ""),
        finish_reason=finish_reason and str(finish_reason),
        input_tokens=read,
        output_tokens=written,
        tool_calls=[
            ToolCall(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"] or "{}"))
            for call in calls
        ],
        message={"role": "assistant", "content": text, "tool_calls": calls},
    )


async def _body(response: aiohttp.ClientResponse) -> bytearray:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise ServerError(f"The reply is over the limit of {MAX_REPLY_BYTES:,} bytes", 413)
    return body


async def _streamed(response: aiohttp.ClientResponse, on_token: Callable[[str], None]) -> Reply:
    text, thinking, finish_reason, usage = [], [], None, None
    async for line in response.content:
        if response.content.total_bytes > _MAX_STREAM_BYTES:
            raise ServerError(f"The stream is over the limit of {_MAX_STREAM_BYTES:,} bytes", 413)
        if not line.startswith(b"data:") or line[5:].strip() == b"[DONE]":
            continue
        event = json.loads(line[5:])
        if "error" in event:
            raise ServerError(f"The stream failed: {event['error']}")
        usage = event.get("usage") or usage
        for choice in event["choices"][:1]:
            delta = choice.get("delta") or {}
            finish_reason = choice.get("finish_reason") or finish_reason
            thinking.append(delta.get("reasoning") or delta.get("reasoning_content") or "")
            text.append(delta.get("content") or "")
            on_token(text[-1])
    if finish_reason is None:
        raise ServerError("The stream ended before the reply did")
    return _reply({"content": "".join(text), "reasoning": "".join(thinking)}, finish_reason, usage)


class VllmServer(Backend):
    """Posts to `base_url`. Each sample is its own request, since servers differ on `n`."""

    takes_tools = True
    takes_embeddings = True

    def __init__(self, model: str, base_url: str, api_key: str | None) -> None:
        address = urlsplit(base_url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise UsageError("base_url must look like http://localhost:8000/v1.")
        path = address.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._url = address._replace(path=f"{path}/chat/completions").geturl()
        key = (api_key or os.environ.get("VLLM_API_KEY", "")).strip()
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.model = model
        self.endpoint = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{path}"
        self.secrets = [key, address.password or "", address.query]

    def _payload(self, request: Request) -> dict[str, Any]:
        payload = {
            "model": self.model,
            "messages": list(map(wire_message, request.messages)),
            **{name: getattr(request, name) for name in ("temperature", "top_p", "max_tokens", "seed")},
            "tools": request.tools or None,
        }
        if request.on_token and not request.tools:
            payload |= {"stream": True, "stream_options": {"include_usage": True}}
        return {name: value for name, value in payload.items() if value is not None}

    async def complete(self, request: Request) -> Reply:
        try:
            async with _session().post(
                self._url, json=self._payload(request), headers=self._headers, allow_redirects=False
            ) as response:
                return await self._read(response, request)
        except aiohttp.ClientError as error:
            raise ConnectionError(f"{self.endpoint}: {error}") from None

    async def _read(self, response: aiohttp.ClientResponse, request: Request) -> Reply:
        if response.status != 200:
            detail = (await _body(response)).decode(errors="replace")
            raise ServerError(
                f"HTTP {response.status}: {detail}", response.status, response.headers.get("Retry-After")
            )
        try:
            if request.on_token and response.content_type == "text/event-stream":
                return await _streamed(response, request.on_token)
            body = json.loads(await _body(response))
            choice = body["choices"][0]
            reply = _reply(choice["message"], choice.get("finish_reason"), body.get("usage"))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ServerError("The server's answer is not a chat completion") from error
        if request.on_token:
            request.on_token(reply.text)
        return reply
