"""The routes of the OpenAI-compatible server."""

import asyncio
import json
import logging
import time
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from mapop._panel import Panel
from mapop._serving.access import admit, json_body
from mapop._serving.chat_request import parse_request
from mapop._serving.completion import Completion
from mapop._serving.errors import ApiError, bad_request
from mapop_tools.errors import UsageError
from mapop_tools.redaction import describe_failure

_log = logging.getLogger("mapop")


def _api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, UsageError):
        return bad_request(str(error)[:1_000])
    if isinstance(error, HTTPException):
        message = f"{error.detail}. This server has POST /v1/chat/completions and GET /v1/models."
        return ApiError(error.status_code, "unknown_url", message)
    _log.error("A decision failed. %s", describe_failure(error))
    return ApiError(500, "internal_error", "The panel failed. The server's log has the cause.")


async def _error_response(request: Request, error: Exception) -> Response:
    known = _api_error(error)
    return Response(json.dumps(known.body), known.status, known.headers, "application/json")


async def _disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


class _Chat:
    """`POST /v1/chat/completions`, as plain ASGI: a framework's handler runs on after its client has left."""

    def __init__(self, panel: Panel, name: str, options: Any, token: str | None, max_requests: int) -> None:
        self._panel, self._name, self._options, self._token = panel, name, options, token
        self._slots, self._most = asyncio.Semaphore(max_requests), max_requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        admit(request, self._token)
        if self._slots.locked():
            raise ApiError(
                429, "too_many_requests", f"The limit of {self._most} requests at once is reached."
            )
        async with self._slots:
            try:
                body = await json_body(request)
            except ClientDisconnect:
                return
            answering = asyncio.create_task(self._answer(request, body, send))
            leaving = asyncio.create_task(_disconnected(receive))
            leaving.add_done_callback(lambda _: answering.cancel())
            try:
                await asyncio.wait([answering])
            finally:
                leaving.cancel()
            if not answering.cancelled():
                answering.result()

    async def _answer(self, request: Request, body: bytes, send: Send) -> None:
        completion = None
        try:
            asked = parse_request(body, self._options)
            self._panel.check(**asked.arguments)
            completion = Completion(self._panel, self._name, asked, send)
            if asked.stream:
                return await completion.stream()
            response: Response = JSONResponse(await completion.whole())
        except Exception as error:
            if completion and completion.streaming:
                return await completion.fail_stream(_api_error(error))
            response = await _error_response(request, error)
        await response(request.scope, request.receive, send)


def make_app(panel: Panel, name: str, options: Any, token: str | None, max_requests: int) -> Starlette:
    """The app, for settings that have been checked."""
    card = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "mapop"}

    async def models(request: Request) -> Response:
        admit(request, token)
        if "name" not in request.path_params:
            return JSONResponse({"object": "list", "data": [card]})
        if request.path_params["name"] != name:
            raise ApiError(404, "model_not_found", f"The only model here is {name!r}.", "model")
        return JSONResponse(card)

    async def health(request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    routes = [
        Route("/v1/chat/completions", _Chat(panel, name, options, token, max_requests), methods=["POST"]),
        Route("/v1/models", models),
        Route("/v1/models/{name:path}", models),
        Route("/health", health),
    ]
    return Starlette(
        routes=routes, exception_handlers=dict.fromkeys((ApiError, HTTPException), _error_response)
    )
