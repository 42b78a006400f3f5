"""The decoder for every other model: one prompt at a time, read once, with its samples in a batch."""

from collections.abc import Iterator
from typing import Any

import torch

from mapop_tools.backends.local.prompt import Prompt, embed
from mapop_tools.backends.local.row import Row

MAX_ROWS = 16


class GroupDecoder:
    """Leaves masks, positions and caches to the model, so it suits seq2seq, hybrid and most vision ones."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._steps: Iterator[None] = iter(())
        self.rows: list[Row] = []

    def admit(self, waiting: list[Row]) -> list[Row]:
        """When idle, start the first row and those with the same prompt. Returns the others."""
        if self.rows:
            return waiting
        self.rows = [row for row in waiting if row.prompt is waiting[0].prompt][:MAX_ROWS]
        self._steps = self._write(waiting[0].prompt)
        return [row for row in waiting if row not in self.rows]

    def step(self) -> None:
        """Give each row a token."""
        next(self._steps, None)

    def _write(self, prompt: Prompt) -> Iterator[None]:
        model, seq2seq = self._model, self._model.config.is_encoder_decoder
        inputs: dict[str, Any] = embed(model, prompt.tokens) | {
            name: value.to(model.device, model.dtype if value.is_floating_point() else None)
            for name, value in prompt.extras.items()
        }
        if seq2seq:
            start = model.generation_config.decoder_start_token_id
            inputs["decoder_input_ids"] = torch.tensor([[start]], device=model.device)
        elif model._supports_logits_to_keep():
            inputs["logits_to_keep"] = 1
        output = model(**inputs, use_cache=True)
        encoded = output.encoder_last_hidden_state if seq2seq else None
        lines = [0] * len(self.rows)  # Each row's line in the batch.
        while True:
            logits = output.logits[:, -1].float().cpu()
            for row, line in zip(self.rows, lines, strict=True):
                row.advance(logits[line])
            lines = [line for row, line in zip(self.rows, lines, strict=True) if not row.done]
            self.rows = [row for row in self.rows if not row.done]
            if not self.rows:
                return
            yield
            if lines != list(range(len(logits))):
                output.cache.reorder_cache(torch.tensor(lines, device=model.device))
                lines = list(range(len(lines)))
            ids = torch.tensor([row.tokens[-1:] for row in self.rows], device=model.device)
            if encoded is None:
                inputs = {"input_ids": ids}
            else:
                inputs = {"decoder_input_ids": ids, "encoder_outputs": (encoded.expand(len(ids), -1, -1),)}
            output = model(**inputs, cache=output.cache, use_cache=True)
