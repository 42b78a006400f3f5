"""Reading and shifting a model's hidden states during one forward pass."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

Shifts = Mapping[int, np.ndarray]
"""What to add at each index of the pass."""


@contextmanager
def tapped(model: Any, layers: Mapping[int, Shifts]) -> Iterator[dict[int, torch.Tensor]]:
    """Yields a dict that the pass fills with these blocks' outputs, as (tokens, width)."""
    states: dict[int, torch.Tensor] = {}

    def tap(layer: int, block: Any, inputs: Any, output: Any) -> None:
        hidden = (output[0] if isinstance(output, tuple) else output)[0]
        for index, shift in layers[layer].items():
            hidden[index] += torch.tensor(shift).to(hidden)
        states[layer] = hidden.to("cpu", torch.float32, copy=True)

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(_blocks(model)[layer].register_forward_hook(partial(tap, layer)))
        yield states


def _blocks(model: Any) -> torch.nn.ModuleList:
    lists = (module for module in model.modules() if isinstance(module, torch.nn.ModuleList))
    return next(blocks for blocks in lists if len(blocks) == model.config.num_hidden_layers)
