"""The history as vision tokens, made by DebateOCR's encoder and fed to the model as embeddings."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from mapop_tools.agent import Agent
from mapop_tools.backends.base import Part
from mapop_tools.compute import computed
from mapop_tools.errors import UsageError
from mapop_tools.history.base import Hearing, View
from mapop_tools.history.digest import Digest
from mapop_tools.history.notation import is_prose
from mapop_tools.history.ocr.adapter_file import (
    MARKS,
    TOKENS_PER_LINE,
    adapter_info,
    default_path,
    load_adapter,
)
from mapop_tools.history.pages.layout import TILE, Page
from mapop_tools.history.pages.paged import paged_view, selection
from mapop_tools.history.pages.reading import READABLE, read_pages

CACHED_PAGES = 256

# One page at a time: the encoder uses every core, and the next listener then finds the page cached.
_encoding = threading.Lock()


class DebateOCR:
    """Needs a `local:` or `vllm:` causal model, and an adapter trained for it.

    `adapter` is a file, or a list with one for each model; by default, what `mapop train-adapter` saved.
    `select` is what goes on the pages: "full", "last-round", "digest" or a `Digest`.
    An adapter whose `read_back` or `on_task` on unseen pages is under `min_read_back` is refused.
    """

    blocking = True

    def __init__(
        self,
        adapter: str | Path | Sequence[str | Path] = (),
        *,
        select: str | Digest = "full",
        min_read_back: float = READABLE,
    ) -> None:
        if not isinstance(min_read_back, int | float) or not 0 <= min_read_back <= 1:
            raise UsageError(f"min_read_back must be from 0 to 1, not {min_read_back!r}.")
        paths = [
            Path(path).expanduser() for path in ([adapter] if isinstance(adapter, str | Path) else adapter)
        ]
        self._given = {adapter_info(path).reader: path for path in paths}
        self._selection = selection(select)
        self._min_read_back = min_read_back
        self._encoders: dict[str, Callable[[Page], Any]] = {}

    def check(self, agent: Agent) -> None:
        """Refuse a model that takes no embeddings, and a missing, mismatched or unreadable adapter."""
        backend = agent.backend
        if not backend.takes_embeddings:
            raise UsageError(
                f"{backend.model} cannot take embeddings, which 'debate-ocr' needs. Use a causal model "
                "through local: or vllm:, or history='optical' for a vision model, or 'digest' for any."
            )
        path = self._path(backend.model)
        info = adapter_info(path)
        width = getattr(backend, "embedding_width", info.reader_width)
        if (info.reader, info.reader_width) != (backend.model, width):
            raise UsageError(
                f"The adapter {path} is for {info.reader}, {info.reader_width} wide, but {backend.model} is "
                f"{width} wide. Delete it and run: {_training_command(backend.model)}"
            )
        if not info.test_pages:
            raise UsageError(
                f"The training of {path} was cut short. Finish it: `mapop train-adapter --resume`."
            )
        if min(info.read_back, info.on_task) < self._min_read_back:
            raise UsageError(
                f"{backend.model} reads back {info.read_back:.1%} of a page through {path}, and answers "
                f"{info.on_task:.0%} of debate prompts without copying the page out. Both must reach "
                f"{self._min_read_back:.0%}. Train it further (`mapop train-adapter --resume`), or use "
                "history='digest', or accept the loss with DebateOCR(min_read_back=...)."
            )

    def __call__(self, hearing: Hearing) -> View:
        # Through an adapter, formulas come back with other numbers in them, so they stay text.
        show = partial(self.part, hearing.listener)
        return paged_view(hearing, self._selection, TILE, page_tokens, show, legible=is_prose)

    def part(self, agent: Agent, page: Page) -> Part:
        """A page as a part of a chat message to this agent."""
        if page.layout != TILE:
            raise UsageError("DebateOCR reads only pages made by paginate(text, TILE).")
        model = agent.backend.model
        with _encoding:
            if model not in self._encoders:
                self.check(agent)
                self._encoders[model] = computed(_encoder, self._path(model))
            return {"type": "prompt_embeds", "tensor": self._encoders[model](page)}

    def read_back(self, agent: Agent, pages: Sequence[Page]) -> list[float]:
        """How much of each `TILE` page an agent can write out, one call a page."""
        return read_pages(agent, pages, lambda page: self.part(agent, page))[0]

    def _path(self, model: str) -> Path:
        if self._given and model not in self._given:
            raise UsageError(
                f"The adapter is for {', '.join(self._given)}, not {model}. Run: {_training_command(model)}"
            )
        path = self._given.get(model) or default_path(model)
        if not path.exists():
            raise UsageError(f"There is no adapter for {model}. Run: {_training_command(model)}")
        return path


def page_tokens(page: Page) -> int:
    """The embeddings that a page becomes. Blank lines cost nothing."""
    return len(page.lines) * TOKENS_PER_LINE + MARKS


def _training_command(model: str) -> str:
    return f"mapop train-adapter {model} --text REPLIES.txt"


def _encoder(path: Path) -> Callable[[Page], Any]:
    from mapop_tools.history.ocr.encoder import page_encoder

    adapter = load_adapter(path).requires_grad_(False)
    encoder = page_encoder(adapter.info.sam, adapter.info.tower)
    adapter.to(encoder.word_vectors.device)

    def encode(page: Page) -> Any:
        return adapter(encoder.features(page, adapter.neck)).cpu()

    return lru_cache(CACHED_PAGES)(partial(computed, encode))
