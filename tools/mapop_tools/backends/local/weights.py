"""Loading a model in the form that this hardware runs fastest."""

from functools import cached_property
from typing import Any

import torch
import transformers
from torch import nn

from mapop_tools.backends.local.card import Card, unloadable


def load_model(card: Card) -> Any:
    """The model, ready to run: on CUDA if there is one, and otherwise with its matrices prepacked."""
    if card.sees_images:
        loader = transformers.AutoModelForImageTextToText
    elif card.config.is_encoder_decoder:
        loader = transformers.AutoModelForSeq2SeqLM
    else:
        loader = transformers.AutoModelForCausalLM
    try:
        model = loader.from_pretrained(
            card.name, dtype=fastest_dtype(), use_safetensors=True, trust_remote_code=False
        )
    except (OSError, ValueError, ImportError) as error:
        raise unloadable(card.name, error) from error
    model.requires_grad_(False)
    if torch.cuda.is_available():
        return model.cuda()
    if torch.backends.mkldnn.is_available():
        _prepack(model)
    return model


def fastest_dtype() -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively. Elsewhere it is emulated, and float32 wins."""
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


class PrepackedLinear(nn.Module):
    """A linear layer whose matrix is laid out for oneDNN once, where `nn.Linear` does that on every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.in_features, self.out_features = linear.in_features, linear.out_features
        self._packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.data, 8)
        self.bias = None if linear.bias is None else linear.bias.data

    @cached_property
    def weight(self) -> torch.Tensor:
        """The plain matrix, rebuilt only for the few models that read it themselves."""
        return self._packed.to_dense()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """The same product as `nn.Linear`."""
        return torch.ops.mkldnn._linear_pointwise.default(inputs, self._packed, self.bias, "none", [], "")


def _prepack(model: nn.Module) -> None:
    for parent in [module for module in model.modules() if type(module) is not nn.Linear]:
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(parent, name, PrepackedLinear(child))
