"""Loading a model in the form that this hardware runs fastest."""

import os
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from torch import nn

from mapop_tools.backends.local.card import Card, unloadable
from mapop_tools.backends.local.linear import BLOCK, Int8Linear, PrepackedLinear
from mapop_tools.errors import named
from mapop_tools.loading import fastest_dtype

INT8_FROM = 2048 * 2048
"""In a smaller matrix, rounding the inputs takes the time that eight bits save."""


def load_model(card: Card) -> Any:
    """The model, ready to run: on CUDA if there is one, and otherwise with its matrices prepacked."""
    precision = os.environ.get("MAPOP_LOCAL_PRECISION") or "auto"
    dtypes = {"auto": fastest_dtype(), "bfloat16": torch.bfloat16, "float32": torch.float32}
    dtype = named("MAPOP_LOCAL_PRECISION", precision, dtypes)
    int8 = False
    if card.sees_images:
        loader = transformers.AutoModelForImageTextToText
    elif card.config.is_encoder_decoder:
        loader = transformers.AutoModelForSeq2SeqLM
    else:
        loader = transformers.AutoModelForCausalLM
        int8 = precision == "auto" and torch.cpu._is_vnni_supported()
    try:
        model, report = loader.from_pretrained(
            card.name, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
        if report["missing_keys"]:
            # transformers would fill them with random numbers, as when an encoder is loaded to write text.
            raise ValueError(f"its files lack weights such as {min(report['missing_keys'])}.")
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        raise unloadable(card.name, error) from error
    model.requires_grad_(False)
    if torch.cuda.is_available():
        return model.cuda()
    if torch.backends.mkldnn.is_available() and dtype in (torch.float32, fastest_dtype()):
        _prepack(model, int8)
    return model


def _prepack(model: Any, int8: bool) -> None:
    head = model.get_output_embeddings()
    for parent in [module for module in model.modules() if type(module) is not nn.Linear]:
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                large = child.weight.numel() >= INT8_FROM and child.in_features % BLOCK == 0
                kind = Int8Linear if int8 and large and child is not head else PrepackedLinear
                setattr(parent, name, kind(child))
