"""The back end behind `vllm:MODEL` with no `base_url`: vLLM's own engine, in this process."""

import asyncio
import importlib
import os
import uuid
from contextlib import aclosing
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from mapop_tools.backends.base import Backend, Reply, Request
from mapop_tools.errors import MissingExtraError, UsageError
from mapop_tools.redaction import describe_failure

_GPU_SHARE = 0.9
"""Of the GPU's memory, for all engines together. Left alone, the first would take about this much."""


class _SharedEngine:
    """One model's engine, for all the agents on it. Lives on the core loop."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._starting: asyncio.Future[Any] | None = None
        self._users: WeakSet[Backend] = WeakSet()

    def _start(self) -> Any:
        from vllm import AsyncEngineArgs, AsyncLLMEngine

        share = _GPU_SHARE / len(_engines)
        try:
            return AsyncLLMEngine.from_engine_args(
                AsyncEngineArgs(model=self._model, gpu_memory_utilization=share, disable_log_stats=True)
            )
        except Exception as error:
            raise UsageError(
                f"vLLM could not load {self._model} in {share:.0%} of the GPU's memory. To choose its "
                f"settings, run `vllm serve` and give the agent a base_url. {describe_failure(error)}"
            ) from error

    async def running(self, user: Backend) -> Any:
        self._users.add(user)
        if self._starting is None or (self._starting.done() and self._starting.exception()):
            self._starting = asyncio.ensure_future(asyncio.to_thread(self._start))
        # Other calls wait for the same start, so cancelling one must not cancel it.
        return await asyncio.shield(self._starting)

    async def release(self, user: Backend) -> None:
        self._users.discard(user)
        if self._users or self._starting is None:
            return
        starting, self._starting = self._starting, None
        await asyncio.wait([starting])
        if not starting.exception():
            starting.result().shutdown()


_engines: WeakValueDictionary[str, _SharedEngine] = WeakValueDictionary()


class VllmEngine(Backend):
    """A model that vLLM batches. Constructing one loads no weights."""

    remote = False

    def __init__(self, model: str) -> None:
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        try:
            importlib.import_module("vllm")
        except ImportError as error:
            raise MissingExtraError(
                f"'vllm:{model}' has no base_url, and vllm is not installed. To call a running server, give "
                "the agent base_url='http://localhost:8000/v1'. To run the model in this process, run this "
                "in your mapop checkout: pip install '.[vllm]'"
            ) from error
        self.model = model
        self.endpoint = f"vllm:{model}"
        self._shared = _engines.setdefault(model, _SharedEngine(model))

    async def complete(self, request: Request) -> Reply:
        """Draw one sample. vLLM aborts a request whose stream is closed."""
        from vllm.renderers import ChatParams

        engine = await self._shared.running(self)
        _, [prompt] = await engine.renderer.render_chat_async(
            [list(request.messages)], ChatParams(chat_template_kwargs={"add_generation_prompt": True})
        )
        pieces, read, written, finish_reason = [], 0, 0, None
        async with aclosing(engine.generate(prompt, _sampling(engine, request), uuid.uuid4().hex)) as outputs:
            async for output in outputs:
                [sample] = output.outputs
                read, written = read or len(output.prompt_token_ids or ()), written + len(sample.token_ids)
                finish_reason = sample.finish_reason
                pieces.append(sample.text)
                if request.on_token:
                    request.on_token(sample.text)
        if finish_reason not in ("stop", "length"):
            raise RuntimeError(f"vLLM ended the reply early: {finish_reason}")
        return Reply("".join(pieces), finish_reason=finish_reason, input_tokens=read, output_tokens=written)

    async def warmup(self) -> None:
        """Start the engine, or raise `UsageError`."""
        await self._shared.running(self)

    async def close(self) -> None:
        """Stop the engine, unless another agent is using it."""
        await self._shared.release(self)


def _sampling(engine: Any, request: Request) -> Any:
    from vllm.sampling_params import RequestOutputKind, SamplingParams

    asked = {name: getattr(request, name) for name in ("temperature", "top_p", "max_tokens", "seed")}
    # SamplingParams stops after 16 tokens by default; None means the end of the context, as on the server.
    settings = {"max_tokens": None, **engine.model_config.get_diff_sampling_param()}
    settings |= {name: value for name, value in asked.items() if value is not None}
    kind = RequestOutputKind.DELTA if request.on_token else RequestOutputKind.FINAL_ONLY
    return SamplingParams(**settings, output_kind=kind)
