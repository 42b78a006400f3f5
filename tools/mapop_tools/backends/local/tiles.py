"""Image features by content, since a debate shows the same pages to each agent in each round."""

import hashlib
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

TILED_MODELS = ("idefics3", "smolvlm")
"""Their vision towers read each tile on its own."""
MAX_TILES = 256


class TileCache:
    """The features of the most recently seen tiles."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._features: dict[bytes, torch.Tensor] = {}

    def features(self, pixels: torch.Tensor, masks: torch.Tensor) -> Any:
        """What the model's `get_image_features` gives for one prompt's tiles."""
        tiles = [
            self._tile(*pair) for pair in zip(pixels.split(1, dim=1), masks.split(1, dim=1), strict=True)
        ]
        return BaseModelOutputWithPooling(pooler_output=[torch.cat(tiles)])

    def _tile(self, pixels: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        key = hashlib.sha256(pixels.float().cpu().numpy().tobytes() + mask.cpu().numpy().tobytes()).digest()
        features = self._features.pop(key, None)
        if features is None:
            features = self._model.get_image_features(pixels, mask, return_dict=True).pooler_output[0]
        self._features[key] = features
        if len(self._features) > MAX_TILES:
            del self._features[next(iter(self._features))]
        return features
