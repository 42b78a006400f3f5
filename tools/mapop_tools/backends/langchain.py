"""LangChain chat models and Runnables as back ends."""

import json
import uuid
import weakref
from collections.abc import Mapping
from typing import Any, cast

from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableBinding
from pydantic import SecretStr

from mapop_tools.backends.base import Backend, Reply, Request, ToolCall
from mapop_tools.errors import MissingExtraError, UsageError, unknown
from mapop_tools.loop import core_loop
from mapop_tools.redaction import describe_failure

_COMMON_PROVIDERS = "local vllm openai anthropic azure_openai google_genai groq ollama deepseek mistralai"
_FIELDS = {
    "temperature": ("temperature",),
    "top_p": ("top_p",),
    "max_tokens": ("max_tokens", "max_output_tokens", "num_predict"),
    "seed": ("seed",),
}
_CUT_OFF = {"length", "max_tokens", "max_output_tokens"}


def chat_model_named(name: str, base_url: str | None, api_key: str | None) -> BaseChatModel:
    """The model for `provider:model`, with its client's retries off, since the endpoint has its own."""
    from langchain.chat_models import init_chat_model

    settings: dict[str, Any] = {"base_url": base_url, "api_key": api_key, "max_retries": 0}
    provider, colon, model = name.partition(":")
    if not name.strip() or (colon and not model.strip()):
        raise UsageError(f"{name!r} names no model. Write provider:model.")
    try:
        return init_chat_model(name, **{key: value for key, value in settings.items() if value is not None})
    except ImportError as error:
        raise MissingExtraError(f"{name!r} needs another package. {error}") from error
    except Exception as error:
        if "infer model provider" not in str(error) and "Unsupported" not in str(error):
            raise UsageError(f"Cannot set up {name!r}. {describe_failure(error, [api_key or ''])}") from None
        if colon:
            raise unknown("model provider", provider, _COMMON_PROVIDERS.split()) from None
        raise UsageError(f"Unknown model {name!r}. Write provider:model, such as 'local:{name}'.") from None


def _first(model: Any, *fields: str) -> str:
    return next((value for field in fields if isinstance(value := getattr(model, field, None), str)), "")


def _reply(output: Any) -> Reply:
    if isinstance(output, str):
        return Reply(output)
    if not isinstance(output, BaseMessage):
        raise TypeError(f"The agent returned a {type(output).__name__}, not a message or text")
    usage = getattr(output, "usage_metadata", None) or {}
    metadata = output.response_metadata
    reason = metadata.get("finish_reason") or metadata.get("stop_reason") or metadata.get("done_reason")
    reason = reason and str(reason).lower()
    return Reply(
        text=str(output.text),
        thinking=str(output.additional_kwargs.get("reasoning_content") or ""),
        finish_reason="length" if reason in _CUT_OFF or metadata.get("status") == "incomplete" else reason,
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        tool_calls=[
            ToolCall(call["id"] or "", call["name"], call["args"])
            for call in getattr(output, "tool_calls", ())
        ],
        message=output,
    )


def _config(request: Request) -> Any:
    # The tag keeps the agents' tokens out of a host graph's stream of messages.
    return {**request.config, "tags": [*request.config.get("tags", ()), "nostream"]}


def unbound(runnable: Any) -> Any:
    """The model beneath any `bind` or `with_config`."""
    return unbound(runnable.bound) if isinstance(runnable, RunnableBinding) else runnable


def _rebound(runnable: Any, model: Any) -> Any:
    if isinstance(runnable, RunnableBinding):
        return runnable.model_copy(update={"bound": _rebound(runnable.bound, model)})
    return model


_guarded: weakref.WeakSet[Any] = weakref.WeakSet()


def _guard_connections(model: Any) -> None:
    """Keep a dropped OpenAI model's HTTP client out of the garbage collection that takes the model.

    Collected together, its sockets close first and its finaliser then unregisters their descriptors from the
    loop. By then the numbers may belong to other calls, which hang until they time out.
    """
    sdk = getattr(model, "root_async_client", None)
    if sdk is not None and hasattr(sdk, "_client") and sdk not in _guarded:
        _guarded.add(sdk)
        weakref.finalize(sdk, core_loop().call_soon_threadsafe, id, sdk._client).atexit = False


class RunnableBackend(Backend):
    """A Runnable from messages to a message or text, or an agent graph on `{"messages": ...}`."""

    def __init__(self, runnable: Runnable[Any, Any]) -> None:
        self._runnable = runnable
        inner = unbound(runnable)
        _guard_connections(inner)
        name = _first(inner, "model_name", "model", "model_id")
        self.named = bool(name)
        self.model = name or inner.get_name()
        address = _first(inner, "openai_api_base", "anthropic_api_url", "base_url", "azure_endpoint")
        self.endpoint = address.rpartition("@")[2] or (
            type(inner).__name__ if name else f"object-{id(inner)}"
        )
        self.retries_itself = getattr(inner, "max_retries", 0) != 0
        sampled = {field: getattr(inner, field, None) for names in _FIELDS.values() for field in names}
        identity = inner.asdict() if isinstance(inner, BaseChatModel) else {}
        settings = {**identity, **sampled, **getattr(runnable, "kwargs", {})}
        given = {name: value for name, value in settings.items() if value is not None}
        self.settings = json.dumps(given, sort_keys=True, default=lambda value: type(value).__name__)
        headers = getattr(inner, "default_headers", None) or {}
        keys = [value.get_secret_value() for value in vars(inner).values() if isinstance(value, SecretStr)]
        self.secrets = [*keys, *map(str, headers.values())]

    async def complete(self, request: Request) -> Reply:
        messages = convert_to_messages(request.messages)
        if "messages" in getattr(self._runnable, "channels", ()):
            # A thread of its own keeps each sample out of the panel's checkpoints and of the other samples.
            config = {**_config(request), "configurable": {"thread_id": uuid.uuid4().hex}}
            state = await self._runnable.ainvoke({"messages": messages}, cast(Any, config))
            reply = _reply(_last_with_total_usage(state["messages"]))
        else:
            reply = _reply(await self._runnable.ainvoke(messages, _config(request)))
        if request.on_token:
            request.on_token(reply.text)
        return reply


def _last_with_total_usage(messages: list[BaseMessage]) -> BaseMessage:
    usages: list[Mapping[str, Any]] = [
        m.usage_metadata for m in messages if isinstance(m, AIMessage) and m.usage_metadata
    ]
    total = {name: sum(usage[name] for usage in usages) for name in ("input_tokens", "output_tokens")}
    return messages[-1].model_copy(update={"usage_metadata": total if usages else None})


class ChatModelBackend(RunnableBackend):
    """A chat model, which also takes sampling settings and tools, and streams."""

    def __init__(self, model: Runnable[Any, Any]) -> None:
        super().__init__(model)
        self._model = unbound(model)
        self.takes_tools = type(self._model).bind_tools is not BaseChatModel.bind_tools

    def _tuned(self, request: Request) -> Runnable[Any, Any]:
        model: Any = self._model
        changes: dict[str, Any] = {
            field: value
            for setting, fields in _FIELDS.items()
            if (value := getattr(request, setting)) is not None
            for field in fields
            if field in type(model).model_fields
        }
        # LangChain's cache would hand every sample the same reply.
        if model.cache not in (None, False) or get_llm_cache() is not None:
            changes["cache"] = False
        if request.on_token and "stream_usage" in type(model).model_fields:
            changes["stream_usage"] = True
        model = _rebound(self._runnable, model.model_copy(update=changes)) if changes else self._runnable
        return model.bind_tools([dict(tool) for tool in request.tools]) if request.tools else model

    async def complete(self, request: Request) -> Reply:
        model, messages = self._tuned(request), convert_to_messages(request.messages)
        if request.on_token is None:
            return _reply(await model.ainvoke(messages, _config(request)))
        chunks = []
        async for chunk in model.astream(messages, _config(request)):
            chunks.append(chunk)
            request.on_token(str(chunk.text))
        return _reply(chunks[0] + chunks[1:] if len(chunks) > 1 else chunks[0])
