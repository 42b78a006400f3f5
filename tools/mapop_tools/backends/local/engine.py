"""A loaded model and the rows that it is writing."""

from typing import Any

import torch

from mapop_tools.backends.local.attention import supports_tree_attention
from mapop_tools.backends.local.card import Card
from mapop_tools.backends.local.group_decoder import GroupDecoder
from mapop_tools.backends.local.job import Job, settle
from mapop_tools.backends.local.prompt import Encoder, Prompt
from mapop_tools.backends.local.row import Row
from mapop_tools.backends.local.tiles import TILED_MODELS, TileCache
from mapop_tools.backends.local.tree_decoder import TreeDecoder
from mapop_tools.backends.local.weights import load_model


class Engine:
    """Turns jobs into rows and steps them. Only its worker touches it."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._encoder = Encoder(card)
        self._model = load_model(card)
        self._tiles = TileCache(self._model) if card.config.model_type in TILED_MODELS else None
        writer = card.text_config if self._tiles else card.config
        self._new_decoder = TreeDecoder if supports_tree_attention(writer) else GroupDecoder
        self._decoder = self._new_decoder(self._model)
        self._waiting: list[Row] = []

    @property
    def busy(self) -> bool:
        """Whether any row is unfinished."""
        return bool(self._waiting or self._decoder.rows)

    @torch.inference_mode()
    def advance(self, jobs: list[Job]) -> None:
        """Take in new jobs, and run one forward pass. Failures go to the jobs, and are never raised."""
        self._accept(jobs)
        self._step()

    def _accept(self, jobs: list[Job]) -> None:
        """Queue jobs. One whose prompt cannot be read fails alone."""
        prompts: dict[Any, Prompt] = {}
        for job in jobs:
            try:
                key = _frozen(job.request.messages)
                if key not in prompts:
                    encoded = self._encoder.encode(job.request.messages)
                    prompts[key] = self._tiles.embedded(encoded) if self._tiles else encoded
                prompt = (
                    self._encoder.continued(prompts[key], job.guide.opening) if job.guide else prompts[key]
                )
                self._waiting.append(Row(job, prompt, self._card, self._model.generation_config))
            except Exception as error:
                settle(job.future, error)

    def _step(self) -> None:
        """If the pass fails, so do the rows in it, and the waiting ones go on."""
        try:
            if waiting := [row for row in self._waiting if not row.done]:
                waiting = self._decoder.admit(waiting)
            self._waiting = waiting
            self._decoder.step()
        except Exception as error:
            for row in self._decoder.rows or self._waiting:
                settle(row.job.future, error)
            self._decoder = self._new_decoder(self._model)


def _frozen(value: Any) -> Any:
    """Messages as a dictionary key. Tensors count by identity."""
    if isinstance(value, dict):
        return tuple((name, _frozen(item)) for name, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    return value if isinstance(value, str) else id(value)
