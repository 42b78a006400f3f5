"""The NLI cross-encoders and sentence embedders, each loaded once in a process."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from mapop_tools.compute import computed
from mapop_tools.errors import UsageError
from mapop_tools.loading import fastest_dtype, loading

SMALL_NLI = "cross-encoder/nli-deberta-v3-small"
LARGE_NLI = "cross-encoder/nli-deberta-v3-large"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"

Pair = tuple[str, str]
"""A premise and a hypothesis."""

_WINDOW = 512
_BATCH_TOKENS = 1024
_CHARS_PER_TOKEN_AT_MOST = 16
_loading = threading.Lock()


class NliModel:
    """A cross-encoder that never loses the end of a premise or any part of a hypothesis."""

    def __init__(self, name: str) -> None:
        from sentence_transformers import CrossEncoder

        encoder = _open(CrossEncoder, name, model_kwargs={"dtype": fastest_dtype()})
        self._network = encoder.model.eval()
        self._tokenizer = encoder.tokenizer
        self._tokenizer.truncation_side = "left"
        config = self._network.config
        self._entailment = _entailment_index(name, config.id2label)
        positions = getattr(config, "max_position_embeddings", _WINDOW)
        self._window = min(_WINDOW, self._tokenizer.model_max_length, positions)
        # A fast tokenizer cannot be used from two threads at once.
        self._lock = threading.Lock()

    def entailment(self, pairs: Sequence[Pair]) -> np.ndarray:
        """The entailment logit of each pair."""
        return self._logits(pairs)[:, self._entailment]

    def log_odds(self, pairs: Sequence[Pair]) -> np.ndarray:
        """The log odds of entailment against the other labels, which are comparable between models."""
        logits = self._logits(pairs)
        others = np.delete(logits, self._entailment, axis=1)
        return logits[:, self._entailment] - np.logaddexp.reduce(others, axis=1)

    def ending_with(self, text: str, conclusion: str) -> str:
        """The text, with its conclusion repeated at the end if truncation could otherwise drop it."""
        start = max(text.rfind(conclusion), 0)
        with self._lock:
            at_risk = len(self._tokenizer.tokenize(self._tail(text[start:]))) > self._window // 2
        return f"{text}\n{conclusion}" if at_risk else text

    def _tail(self, text: str) -> str:
        return text[-self._window * _CHARS_PER_TOKEN_AT_MOST :]

    def _logits(self, pairs: Sequence[Pair]) -> np.ndarray:
        with self._lock:
            pieces = {hypothesis: self._pieces(hypothesis) for hypothesis in {pair[1] for pair in pairs}}
            parts = [[(self._tail(text), piece) for piece in pieces[claim]] for text, claim in pairs]
            # Sorting makes the batches, and so their rounding, independent of the caller's order.
            distinct = sorted({pair for part in parts for pair in part})
            logits = dict(zip(distinct, self._run(distinct), strict=True))
        return np.array([np.mean([logits[pair] for pair in part], axis=0) for part in parts], dtype=float)

    def _pieces(self, hypothesis: str) -> list[str]:
        """A hypothesis in pieces that each leave about half of the window to the premise."""
        if len(hypothesis) < 2 or len(self._tokenizer.tokenize(hypothesis)) <= self._window // 2 - 4:
            return [hypothesis]
        half = len(hypothesis) // 2
        return self._pieces(hypothesis[:half]) + self._pieces(hypothesis[half:])

    def _run(self, pairs: Sequence[Pair]) -> np.ndarray:
        premises, hypotheses = map(list, zip(*pairs, strict=True))
        encoded = self._tokenizer(premises, hypotheses, truncation="only_first", max_length=self._window)
        logits = np.empty((len(pairs), self._network.config.num_labels))
        for batch in _batches([len(ids) for ids in encoded["input_ids"]]):
            rows = {key: [values[index] for index in batch] for key, values in encoded.items()}
            inputs = self._tokenizer.pad(rows, return_tensors="pt", verbose=False).to(self._network.device)
            logits[batch] = computed(self._forward, inputs)
        return logits

    def _forward(self, inputs: Any) -> np.ndarray:
        import torch

        with torch.inference_mode():
            return self._network(**inputs).logits.float().cpu().numpy()


class Embedder:
    """A sentence embedder that keeps the end of a long text."""

    def __init__(self, name: str) -> None:
        from sentence_transformers import SentenceTransformer

        self._network = _open(SentenceTransformer, name)
        self._network.tokenizer.truncation_side = "left"

    def cosine(self, pairs: Sequence[Pair]) -> np.ndarray:
        """The cosine similarity of each pair."""
        texts = sorted({text for pair in pairs for text in pair})
        tails = [text[-_WINDOW * _CHARS_PER_TOKEN_AT_MOST :] for text in texts]
        vectors = computed(
            lambda: self._network.encode(tails, normalize_embeddings=True, show_progress_bar=False)
        )
        vector = dict(zip(texts, vectors, strict=True))
        return np.array([vector[left] @ vector[right] for left, right in pairs], dtype=float)


def load_nli(name: str) -> NliModel:
    """The NLI model with this Hugging Face name or in this folder."""
    with _loading:
        return _once(NliModel, name)


def load_embedder(name: str) -> Embedder:
    """The embedder with this Hugging Face name or in this folder."""
    with _loading:
        return _once(Embedder, name)


@cache
def _once(kind: type, name: str) -> Any:
    return kind(name)


def _open(loader: Callable[..., Any], name: str, **settings: Any) -> Any:
    try:
        with loading():
            return loader(name, **settings)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Cannot load the scoring model {name!r}. Give a Hugging Face name or a folder. ({error})"
        ) from error


def _entailment_index(name: str, labels: dict[int, str]) -> int:
    found = [int(index) for index, text in labels.items() if text.lower().startswith("entail")]
    if len(found) != 1 or len(labels) < 2:
        raise UsageError(
            f"{name!r} has the labels {list(labels.values())}, so its entailment output is unknown. "
            "Use an NLI model, or name one label 'entailment' under id2label in its config.json."
        )
    return found[0]


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Indices in batches of similar length, so that little time goes on padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > _BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(index)
    yield batch
