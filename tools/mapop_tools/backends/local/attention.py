"""Attention over a token tree, plugged into transformers' attention interface."""

from typing import Any

import numpy as np
import torch
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AttentionInterface, DynamicCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

NAME = "mapop_tree"


def supports_tree_attention(config: Any) -> bool:
    """Whether a model's only memory of earlier tokens is plain or sliding-window attention."""
    model = MODEL_FOR_CAUSAL_LM_MAPPING.get(type(config), None)
    return (
        model is not None
        and model._supports_attention_backend
        and model._supports_sdpa
        and not config.is_encoder_decoder
        and not config.sub_configs
        and not getattr(config, "attn_logit_softcapping", None)
        and set(getattr(config, "layer_types", None) or ()) <= {"full_attention", "sliding_attention"}
        and {type(layer) for layer in DynamicCache(config=config).layers}
        <= {DynamicLayer, DynamicSlidingWindowLayer}
    )


class TreeAttention:
    """Keeps each layer's keys and values by slot, and lets a token see only its ancestors."""

    def __init__(self) -> None:
        self._stores: dict[torch.nn.Module, list[torch.Tensor]] = {}
        self._masks: dict[tuple[int | None, int], torch.Tensor] = {}
        self._visible = np.zeros((0, 0), dtype=bool)
        self._positions: list[int] = []

    def begin(self, visible: np.ndarray, positions: list[int]) -> None:
        """Set up one forward pass over the last slots. `visible` is those slots by all slots."""
        self._visible, self._positions, self._masks = visible, positions, {}

    def keep(self, slots: list[int]) -> None:
        """Move these slots to the front, and free the others."""
        for stores in self._stores.values():
            stores[:] = [store[:, :, slots] for store in stores]

    def attend(
        self,
        layer: torch.nn.Module,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        scale: float | None,
        window: int | None,
    ) -> torch.Tensor:
        """One layer's attention. The tensors are (1, heads, new slots, width)."""
        new, end = self._visible.shape
        stores = self._stores.get(layer) or [key[:, :, :0], value[:, :, :0]]
        if stores[0].shape[2] < end:
            spare = end + max(256, end // 4) - stores[0].shape[2]
            stores = self._stores[layer] = [torch.nn.functional.pad(old, (0, 0, 0, spare)) for old in stores]
        keys, values = stores[0].narrow(2, 0, end), stores[1].narrow(2, 0, end)
        keys.narrow(2, end - new, new).copy_(key)
        values.narrow(2, end - new, new).copy_(value)
        # Query heads that share a key head become extra queries, so that no key is copied for them.
        heads, key_heads = query.shape[1], key.shape[1]
        output = torch.nn.functional.scaled_dot_product_attention(
            query.reshape(1, key_heads, -1, query.shape[3]),
            keys,
            values,
            self._mask(window, heads // key_heads, query),
            scale=scale,
        )
        return output.reshape(1, heads, new, -1).transpose(1, 2).contiguous()

    def _mask(self, window: int | None, repeats: int, like: torch.Tensor) -> torch.Tensor:
        if (window, repeats) not in self._masks:
            visible = self._visible
            if window:
                positions = np.array(self._positions)
                visible = visible & (positions > positions[-len(visible) :, None] - window)
            bias = torch.from_numpy(np.where(visible, np.float32(0), np.float32("-inf")))
            self._masks[window, repeats] = bias.to(like).repeat(repeats, 1)
        return self._masks[window, repeats]


def _attention(
    layer: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    tree_attention: TreeAttention,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    return tree_attention.attend(layer, query, key, value, scaling, sliding_window), None


AttentionInterface.register(NAME, _attention)
