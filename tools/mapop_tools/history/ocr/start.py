"""A new adapter that the reader can already half read, fitted in closed form."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mapop_tools.errors import UsageError
from mapop_tools.history.ocr.adapter import Adapter
from mapop_tools.history.ocr.adapter_file import AdapterInfo
from mapop_tools.history.ocr.encoder import PageEncoder
from mapop_tools.history.ocr.reader import Reader
from mapop_tools.history.pages.layout import Page

HIDDEN_WIDTH = 1024
_RIDGE = 1e-4
_TILE_MARKS = ["<fake_token_around_image>", "<global-img>", "<fake_token_around_image>"]


@torch.no_grad()
def new_adapter(encoder: PageEncoder, reader: Reader, pages: Sequence[Page]) -> Adapter:
    """Fit the neck on these pages, and start the projection from the words that both models know."""
    neck = _least_squares(
        torch.cat([encoder.sam_features(page) for page in pages]),
        torch.cat([encoder.own_patches(page) for page in pages]),
    )
    rotation = _rotation(encoder, reader)
    info = AdapterInfo(
        reader=reader.card.name,
        sam=encoder.sam_name,
        tower=encoder.card.name,
        sam_width=len(neck) - 1,
        patch_width=neck.shape[1],
        tower_width=rotation.shape[0],
        reader_width=rotation.shape[1],
        hidden_width=HIDDEN_WIDTH,
    )
    adapter = Adapter(info).to(rotation.device)
    adapter.neck.weight.copy_(neck[:-1].T)
    adapter.neck.bias.copy_(neck[-1])
    adapter.direct.weight.copy_(rotation.T)
    marks = encoder.word_vectors[encoder.card.tokenizer.convert_tokens_to_ids(_TILE_MARKS)]
    adapter.marks.copy_(marks.float() @ rotation)
    return adapter


def _least_squares(inputs: Tensor, targets: Tensor) -> Tensor:
    """The weights of a ridge regression, with the bias as the last row."""
    inputs = torch.nn.functional.pad(inputs, (0, 1), value=1.0)
    gram = (inputs.T @ inputs).double()
    gram.diagonal().add_(_RIDGE * gram.diagonal().mean())
    return torch.linalg.solve(gram, (inputs.T @ targets).double()).float()


def _rotation(encoder: PageEncoder, reader: Reader) -> Tensor:
    """The scaled rotation that best takes the tower's word vectors to the reader's (Procrustes)."""
    ours, theirs = encoder.card.tokenizer.get_vocab(), reader.card.tokenizer.get_vocab()
    words = sorted(ours.keys() & theirs.keys())
    if not words:
        raise UsageError(f"{reader.card.name} shares no token with {encoder.card.name}. Use another reader.")
    source = encoder.word_vectors[[ours[word] for word in words]].float()
    target = reader.embed([theirs[word] for word in words]).float()
    left, _, right = torch.linalg.svd(source.T @ target, full_matrices=False)
    return left @ right * target.norm() / source.norm()
