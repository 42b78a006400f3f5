"""Linear layers for decoding on a CPU, where the time goes on reading the weights."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import nn

BLOCK = 64


class PrepackedLinear(nn.Module):
    """Lays its matrix out for oneDNN once, where `nn.Linear` does that on every call."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        self.bias = bias
        self._dtype = weight.dtype
        self._packed = self._pack(weight)

    @cached_property
    def weight(self) -> torch.Tensor:
        """The plain matrix, rebuilt only for the few models that read it themselves."""
        return self._multiply(torch.eye(self.in_features, dtype=self._dtype), None).T

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """The product that `nn.Linear` gives."""
        return self._multiply(inputs, self.bias)

    def _pack(self, weight: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(weight, 8)

    def _multiply(self, inputs: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise.default(inputs, self._packed, bias, "none", [], "")


class Int8Linear(PrepackedLinear):
    """Multiplies in eight bits, with a scale for each token and each output.

    A few channels of a transformer are hundreds of times larger than the rest, and would take the whole
    range. So inputs and weights are first turned by one orthogonal matrix, which spreads those channels out
    and leaves the product as it was.
    """

    def _pack(self, weight: torch.Tensor) -> torch.Tensor:
        # A few rows at a time stay in the processor's cache.
        parts = [_levels(rows) for rows in weight.split(128)]
        self._scales = torch.cat([scales for _, scales in parts]).flatten()
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        return torch.ops.onednn.qlinear_prepack(torch.cat([levels for levels, _ in parts]), None)

    def _multiply(self, inputs: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        levels, scales = _levels(inputs)
        # oneDNN is fast only on unsigned inputs, and flipping the sign bit adds 128.
        unsigned = levels.view(torch.uint8).bitwise_xor_(128)
        weights = self._packed, self._scales, self._zeros
        product = torch.ops.onednn.qlinear_pointwise.default(
            unsigned, 1.0, 128, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(scales)
        return (product if bias is None else product.add_(bias)).to(self._dtype)


class SharedProduct:
    """Several layers that are given the same input, multiplied as one: each call has a fixed cost."""

    def __init__(self, joined: PrepackedLinear, widths: list[int]) -> None:
        self.joined, self.widths = joined, widths
        self._inputs: torch.Tensor | None = None
        self._parts: Sequence[torch.Tensor] = ()

    def part(self, index: int, inputs: torch.Tensor) -> torch.Tensor:
        """One layer's output. The first to ask computes them all, and the last frees them."""
        if inputs is not self._inputs:
            self._inputs, self._parts = inputs, self.joined.forward(inputs).split_with_sizes(self.widths, -1)
        part = self._parts[index]
        if index == len(self.widths) - 1:
            self._inputs, self._parts = None, ()
        return part


class SharedLinear(nn.Module):
    """One of the layers of a shared product."""

    def __init__(self, shared: SharedProduct, index: int) -> None:
        super().__init__()
        self._shared, self._index = shared, index

    @property
    def weight(self) -> torch.Tensor:
        """The plain matrix."""
        return self._shared.joined.weight.split_with_sizes(self._shared.widths)[self._index]

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """The product that `nn.Linear` gives."""
        return self._shared.part(self._index, inputs)


def _hadamard() -> torch.Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < BLOCK:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return matrix / BLOCK**0.5


_ROTATION = _hadamard()


def _levels(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row, turned, as whole numbers from -127 to 127 and their scale."""
    turned = (rows.reshape(-1, BLOCK).float() @ _ROTATION).view(rows.shape)
    scales = turned.abs().amax(-1, keepdim=True).div_(127).clamp_min_(1e-30)
    return turned.div_(scales).round_().to(torch.int8), scales
