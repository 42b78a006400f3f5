"""The back end behind `local:MODEL`."""

import asyncio
from functools import cached_property
from typing import Any

from mapop_tools.backends.base import Backend, Reply, Request
from mapop_tools.backends.local.card import canonical
from mapop_tools.backends.local.job import Guide, Job, Trace
from mapop_tools.backends.local.worker import worker_for
from mapop_tools.loading import loading


class LocalBackend(Backend):
    """A Hugging Face model, by name or folder. Constructing one loads nothing."""

    remote = False

    def __init__(self, model: str) -> None:
        self.model = canonical(model)
        self.endpoint = f"local:{self.model}"
        self._worker = worker_for(self.model)
        self.card = self._worker.card

    async def complete(self, request: Request) -> Reply:
        """Draw one sample, in a batch with whatever else the model has been asked."""
        return await self._run(Job(request))

    async def trace(self, request: Request, guide: Guide) -> Trace:
        """Draw or continue a reply under a guide. Only for a model that `has_hidden_states`."""
        return await self._run(Job(request, guide))

    async def _run(self, job: Job) -> Any:
        self._worker.submit(self, job)
        return await asyncio.wrap_future(job.future)

    async def warmup(self) -> None:
        """Load the weights, or raise `UsageError`. Instant when they are loaded."""
        loaded = self._worker.load(self)
        if not loaded.done():
            await asyncio.wrap_future(loaded)
        loaded.result()

    async def close(self) -> None:
        """Free the weights, unless another agent is using them."""
        await asyncio.wrap_future(self._worker.release(self))

    @property
    def takes_embeddings(self) -> bool:  # type: ignore[override]
        """True for causal models."""
        return not self.card.config.is_encoder_decoder

    @property
    def embedding_width(self) -> int:
        """The width of one token's embedding."""
        return self.card.text_config.hidden_size

    @property
    def sees_images(self) -> bool:
        """Whether the model can be shown pages."""
        return self.card.sees_images

    @cached_property
    def has_hidden_states(self) -> bool:
        """Whether `trace` works: true of text-only causal models with ordinary attention."""
        with loading():
            from mapop_tools.backends.local.attention import supports_tree_attention

            return supports_tree_attention(self.card.config)

    def count_tokens(self, text: str) -> int:
        """The tokens that a text takes in a prompt."""
        return len(self.card.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def image_tokens(self, width: int, height: int) -> int:
        """The tokens that an image of this size takes in a prompt, with the marks around its tiles."""
        return self.card.image_tokens(width, height)
