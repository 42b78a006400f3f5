"""Loading a model in the form that this hardware runs fastest."""

import os
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from torch import nn

from mapop_tools.backends.local.attention import supports_tree_attention
from mapop_tools.backends.local.card import Card, unloadable
from mapop_tools.backends.local.linear import BLOCK, Int8Linear, PrepackedLinear, SharedLinear, SharedProduct
from mapop_tools.errors import named
from mapop_tools.loading import fastest_dtype

INT8_FROM = 2048 * 2048
"""In a smaller matrix, rounding the inputs takes the time that eight bits save."""
_SAME_INPUT = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))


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
    head, ordinary = model.get_output_embeddings(), supports_tree_attention(model.config)
    for parent in [module for module in model.modules() if type(module) is not nn.Linear]:
        linears = {name: child for name, child in parent.named_children() if type(child) is nn.Linear}
        for names in _SAME_INPUT if ordinary else ():
            kinds = {(each.in_features, each.bias is None) for name, each in linears.items() if name in names}
            if linears.keys() >= set(names) and len(kinds) == 1:
                group = [linears.pop(name) for name in names]
                shared = SharedProduct(_packed(group, int8), [each.out_features for each in group])
                for index, name in enumerate(names):
                    setattr(parent, name, SharedLinear(shared, index))
        for name, linear in linears.items():
            setattr(parent, name, _packed([linear], int8 and linear is not head))


def _packed(group: list[nn.Linear], int8: bool) -> PrepackedLinear:
    first = group[0]
    large = first.weight.numel() >= INT8_FROM and first.in_features % BLOCK == 0
    weight = torch.cat([each.weight.data for each in group]) if group[1:] else first.weight.data
    bias = None if first.bias is None else torch.cat([each.bias.data for each in group])
    return (Int8Linear if int8 and large else PrepackedLinear)(weight, bias)
