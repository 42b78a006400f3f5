"""Images as embeddings, kept by content, since a debate shows the same pages to each agent in each round."""

import hashlib
from typing import Any

import torch

from mapop_tools.backends.local.prompt import Prompt

TILED_MODELS = ("idefics3", "smolvlm")
"""Their towers read each tile on its own, and their language models take its features as plain embeddings."""
MAX_TILES = 256


class TileCache:
    """The embeddings of the most recently seen tiles."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._embeddings: dict[bytes, tuple[torch.Tensor, ...]] = {}

    def embedded(self, prompt: Prompt) -> Prompt:
        """The prompt with its tiles' embeddings in place of its pixels and its image tokens."""
        if not prompt.extras:
            return prompt
        pixels, masks = (prompt.extras[name] for name in ("pixel_values", "pixel_attention_mask"))
        tiles = map(self._tile, pixels.split(1, dim=1), masks.split(1, dim=1))
        vectors, image = (vector for tile in tiles for vector in tile), self._model.config.image_token_id
        return Prompt([next(vectors) if token == image else token for token in prompt.tokens])

    def _tile(self, pixels: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, ...]:
        key = hashlib.sha256(pixels.float().numpy().tobytes() + mask.numpy().tobytes()).digest()
        model, vectors = self._model, self._embeddings.pop(key, None)
        if vectors is None:
            inputs = pixels.to(model.device, model.dtype), mask.to(model.device)
            vectors = model.get_image_features(*inputs, return_dict=True).pooler_output[0].unbind()
        self._embeddings[key] = vectors
        if len(self._embeddings) > MAX_TILES:
            del self._embeddings[next(iter(self._embeddings))]
        return vectors
