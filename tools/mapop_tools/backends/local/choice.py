"""Choosing the next token."""

from random import Random

import numpy as np
import torch


def choose(logits: torch.Tensor, temperature: float, top_p: float, random: Random) -> int:
    """Draw from the nucleus, with no sort of the vocabulary.

    A token is in the nucleus if the likelier tokens together hold less than `top_p`. A draw outside it rules
    out itself and every rarer token, and is repeated, which leaves the odds within the nucleus exact.
    """
    scores = logits.numpy()
    best = int(scores.argmax())
    if not np.isfinite(scores[best]):
        raise FloatingPointError("The model's scores are not finite numbers.")
    if temperature < 1e-6:
        return best
    odds = np.exp((scores - scores[best]) / np.float32(temperature))
    limit = top_p * odds.sum()
    # All the tokens under this floor together hold less than 1 - top_p, so none is in the nucleus.
    tokens = np.flatnonzero(odds >= min(1.0, (odds.sum() - limit) / len(odds)))
    odds = odds[tokens]
    while True:
        cumulative = odds.cumsum(dtype=np.float64)
        drawn = int(cumulative.searchsorted(random.random() * cumulative[-1], side="right"))
        likelier = odds > odds[drawn]
        if top_p >= 1 or not likelier.any() or odds[likelier].sum() < limit:
            return int(tokens[drawn])
        tokens, odds = tokens[likelier], odds[likelier]
