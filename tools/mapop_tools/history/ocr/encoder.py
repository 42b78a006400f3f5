"""The frozen vision models: SAM, then a CLIP-style tower, then sixteen-fold compression."""

from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mapop_tools.backends.local.card import Card, unloadable
from mapop_tools.backends.local.weights import load_model
from mapop_tools.errors import UsageError
from mapop_tools.history.ocr.adapter_file import TOKENS_PER_LINE
from mapop_tools.history.pages.layout import TILE, Page
from mapop_tools.history.pages.render import render
from mapop_tools.loading import loading

PATCH = 16
GRID = TILE.width // PATCH
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class PageEncoder:
    """Page -> SAM -> neck -> tower -> features. The neck is fitted, so it comes with the adapter."""

    def __init__(self, sam: str, tower: str) -> None:
        self.sam_name = sam
        self.card = Card(tower)
        config = self.card.config
        if config.model_type not in ("idefics3", "smolvlm") or (
            (config.vision_config.image_size, config.vision_config.patch_size) != (TILE.width, PATCH)
            or config.scale_factor != GRID // TOKENS_PER_LINE
        ):
            raise UsageError(f"The tower must be a SmolVLM with 64-token tiles of 512 px; {tower} is not.")
        with loading():
            model = load_model(self.card)
        self._tower, self._compress = model.model.vision_model, model.model.connector
        self.word_vectors: Tensor = model.get_input_embeddings().weight
        """The embeddings of the language model that the tower was trained with."""

    @cached_property
    def _sam(self) -> Any:
        from transformers import SamModel

        try:
            with loading():
                model = SamModel.from_pretrained(self.sam_name, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise unloadable(self.sam_name, error) from error
        sam = model.vision_encoder.requires_grad_(False)
        positions = functional.interpolate(sam.pos_embed.permute(0, 3, 1, 2), size=GRID, mode="bicubic")
        sam.pos_embed.data = positions.permute(0, 2, 3, 1)
        sam.patch_embed.image_size = (TILE.height, TILE.width)
        for layer in sam.layers:
            # SAM's own windows of 14 would pad the grid from 32 to 42, which is 70% more work.
            layer.window_size = layer.window_size and GRID // 2
        return sam.to(self.word_vectors)

    def sam_features(self, page: Page) -> Tensor:
        """For each patch, the output of SAM's backbone beside that of its own neck."""
        hidden = self._sam.patch_embed(self._pixels(page, _IMAGENET_MEAN, _IMAGENET_DEVIATION))
        hidden = hidden + self._sam.pos_embed
        for layer in self._sam.layers:
            hidden = layer(hidden)
        return torch.cat([hidden, self._sam.neck(hidden).permute(0, 2, 3, 1)], -1).flatten(0, 2).float()

    def own_patches(self, page: Page) -> Tensor:
        """What the tower's own first layer makes of a page: the neck is fitted to give the same."""
        patches = self._tower.embeddings.patch_embedding(self._pixels(page, (0.5,) * 3, (0.5,) * 3))
        return patches[0].flatten(1).T.float()

    def features(self, page: Page, neck: nn.Module | None) -> Tensor:
        """Tower and neck features side by side, as (lines, tokens, width). No neck means no SAM either."""
        with torch.no_grad():
            patches = neck(self.sam_features(page)) if neck else self.own_patches(page)
            inputs = patches.to(self.word_vectors) + self._tower.embeddings.position_embedding.weight
            hidden = self._tower.encoder(inputs_embeds=inputs[None]).last_hidden_state
            tokens = self._compress(self._tower.post_layernorm(hidden))[0].float()
            pooled = functional.adaptive_avg_pool2d(patches.T.unflatten(1, (GRID, GRID)), TOKENS_PER_LINE)
            fused = torch.cat([tokens, pooled.flatten(1).T], -1)
        return fused.unflatten(0, (-1, TOKENS_PER_LINE))[: len(page.lines)]

    def _pixels(self, page: Page, mean: tuple[float, ...], deviation: tuple[float, ...]) -> Tensor:
        grey = torch.from_numpy(np.array(render(page)))[..., None] / 255
        colour = (grey - torch.tensor(mean)) / torch.tensor(deviation)
        return colour.permute(2, 0, 1)[None].to(self.word_vectors)


@cache
def page_encoder(sam: str, tower: str) -> PageEncoder:
    """The encoder, loaded once for the process."""
    return PageEncoder(sam, tower)
