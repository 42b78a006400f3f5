"""From what a user names as a model to the back end that calls it."""

from typing import Any

from mapop_tools.backends.base import Backend
from mapop_tools.errors import UsageError


def resolve_backend(model: Any, *, base_url: str | None = None, api_key: str | None = None) -> Backend:
    """The back end for a string, a LangChain model or Runnable, or a function."""
    provider, _, name = model.partition(":") if isinstance(model, str) else ("", "", "")
    if provider in ("local", "vllm") and not name.strip():
        raise UsageError(f"{model!r} names no model. Write {provider}:MODEL.")
    if (base_url or api_key) and (provider == "local" or not isinstance(model, str)):
        raise UsageError("base_url and api_key go with a remote model's string, such as 'vllm:MODEL'.")
    if isinstance(model, Backend):
        return model
    if provider == "local":
        from mapop_tools.backends.local.backend import LocalBackend

        return LocalBackend(name)
    if provider == "vllm" and base_url:
        from mapop_tools.backends.vllm_server import VllmServer

        return VllmServer(name, base_url, api_key)
    if provider == "vllm":
        from mapop_tools.backends.vllm_engine import VllmEngine

        return VllmEngine(name)

    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import Runnable

    from mapop_tools.backends.function import FunctionBackend
    from mapop_tools.backends.langchain import ChatModelBackend, RunnableBackend, chat_model_named, unbound

    if isinstance(model, str):
        return ChatModelBackend(chat_model_named(model, base_url, api_key))
    if isinstance(unbound(model), BaseChatModel):
        return ChatModelBackend(model)
    if isinstance(model, Runnable):
        return RunnableBackend(model)
    if callable(model) and not isinstance(model, type):
        return FunctionBackend(model)
    raise UsageError(
        f"Cannot use a {type(model).__name__} as an agent. Give a 'provider:model' string, "
        "a LangChain chat model or Runnable, or a function of the prompt."
    )
