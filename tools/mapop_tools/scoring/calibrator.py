"""The Deep Sets head that turns the scores of 2 to 100 options into probabilities."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from mapop_tools.errors import UsageError
from mapop_tools.limits import MAX_PROFILE_BYTES, check_size

_FORMAT = {"format": "mapop-calibrator/1"}
_SHIPPED = Path(__file__).parent / "weights"


class DeepSets:
    """A permutation-equivariant network: reordering the options only reorders its output.

    Each hidden layer is `relu(x @ own + mean(x) @ mean + max(x) @ max + bias)`, pooling over the options.
    The output adds a linear function of the inputs, so that different scores never tie.
    """

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = {name: np.asarray(values, dtype=np.float32) for name, values in weights.items()}

    @classmethod
    def load(cls, path: str | Path) -> "DeepSets":
        """Read a safetensors file written by `save`."""
        try:
            check_size(str(path), Path(path).stat().st_size, MAX_PROFILE_BYTES, "bytes")
            with safe_open(path, framework="numpy") as file:
                if file.metadata() != _FORMAT:
                    raise ValueError(f"its format is not {_FORMAT['format']}")
                head = cls({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
            if not np.isfinite(head.logits(np.ones((2, head.channels)))).all():
                raise ValueError("its weights are not finite")
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise UsageError(f"{path} is not a calibrator saved by DeepSets.save: {error}") from error
        return head

    def save(self, path: str | Path) -> None:
        """Write the weights as safetensors."""
        save_file(self.weights, path, metadata=_FORMAT)

    @property
    def channels(self) -> int:
        """How many numbers describe one option."""
        return len(self.weights["linear"])

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """One logit for each option, from scores shaped (options, channels)."""
        hidden = scores = np.asarray(scores, dtype=float)
        for layer in ("first", "second"):
            own, mean, most, bias = (
                self.weights[f"{layer}.{part}"] for part in ("own", "mean", "max", "bias")
            )
            # Summing in sorted order gives the same rounding for every order of the options.
            context = np.sort(hidden, axis=0).mean(axis=0) @ mean + hidden.max(axis=0) @ most + bias
            hidden = np.maximum(_rowwise(hidden, own) + context, 0)
        return _rowwise(hidden, self.weights["output"]) + _rowwise(scores, self.weights["linear"])


@cache
def shipped(name: str) -> DeepSets:
    """One of the heads that come with the package."""
    return DeepSets.load(_SHIPPED / f"{name}.safetensors")


def softmax(logits: np.ndarray) -> np.ndarray:
    """Probabilities in proportion to the exponentials of the logits."""
    odds = np.exp(logits - logits.max())
    return odds / np.sort(odds).sum()


def _rowwise(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A matrix product that rounds equal rows equally, which BLAS does not promise."""
    return np.einsum("oi,i...->o...", rows, weights)
