"""The trained part: a neck from SAM to the tower, and a projection from the tower to the reader."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mapop_tools.history.ocr.adapter_file import MARKS, AdapterInfo


class Adapter(nn.Module):
    """The paper's two-layer perceptron, beside a linear path that starts from what the tower knows."""

    def __init__(self, info: AdapterInfo) -> None:
        super().__init__()
        self.info = info
        self.neck = nn.Linear(info.sam_width, info.patch_width).requires_grad_(False)
        self.direct = nn.Linear(info.tower_width, info.reader_width, bias=False)
        self.up = nn.Linear(info.tower_width + info.patch_width, info.hidden_width)
        self.down = nn.Linear(info.hidden_width, info.reader_width)
        self.marks = nn.Parameter(torch.zeros(MARKS, info.reader_width))
        """Learnt vectors that open and close a page."""
        nn.init.zeros_(self.down.weight)
        nn.init.zeros_(self.down.bias)

    def forward(self, features: Tensor) -> Tensor:
        """One page's features as the reader's embeddings, (tokens, width)."""
        tower, neck = features.flatten(0, 1).tensor_split([self.direct.in_features], -1)
        normal = torch.cat([functional.layer_norm(half, half.shape[-1:]) for half in (tower, neck)], -1)
        tokens = self.direct(tower) + self.down(functional.gelu(self.up(normal)))
        return torch.cat([self.marks[:-1], tokens, self.marks[-1:]])
