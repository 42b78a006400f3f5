"""One sample while it is being written."""

from random import Random
from typing import Any

import numpy as np
import torch

from mapop_tools.backends.base import Reply
from mapop_tools.backends.local.card import Card
from mapop_tools.backends.local.choice import choose
from mapop_tools.backends.local.job import Guide, Job, Trace, settle
from mapop_tools.backends.local.prompt import Prompt

DEFAULT_MAX_TOKENS = 512


class Row:
    """Takes a decoder's scores, a token at a time, and settles its job when the reply ends."""

    def __init__(self, job: Job, prompt: Prompt, card: Card, defaults: Any) -> None:
        request = job.request
        self.job = job
        self.prompt = prompt
        self.guide = job.guide or Guide()
        self.tokens: list[int] = []
        self.states: list[torch.Tensor] = []
        self.first_wanted = len(prompt.tokens) - max(1, prompt.opening * self.guide.read_opening)
        """The first position that must be computed for this row, even if it was for an earlier one."""
        self._log_probabilities: list[float] = []
        self._card = card
        self._temperature = _first(request.temperature, defaults.temperature, 1.0)
        self._top_p = _first(request.top_p, defaults.top_p, 1.0)
        self._most = _first(request.max_tokens, defaults.max_new_tokens, DEFAULT_MAX_TOKENS)
        if card.context is not None:
            taken = 1 if card.config.is_encoder_decoder else len(prompt.tokens)
            self._most = min(self._most, card.context - taken)
        ends = defaults.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), card.tokenizer.eos_token_id}
        self._random = Random(request.seed)
        self._streamed = (0, 0)

    @property
    def done(self) -> bool:
        """Whether the reply has ended, failed or been cancelled."""
        return self.job.future.done()

    @property
    def repeatable(self) -> bool:
        """Whether the caller expects the same reply every time."""
        return self.job.request.seed is not None or self._temperature == 0

    @property
    def shift(self) -> np.ndarray | None:
        """What steering adds at the newest token."""
        shifts = self.guide.shifts
        return shifts[min(len(self.tokens), len(shifts)) - 1] if shifts and self.tokens else None

    def advance(self, logits: torch.Tensor) -> None:
        """Choose the next token. A failure here, as in the caller's `on_token`, ends this row alone."""
        try:
            token = choose(logits, self._temperature, self._top_p, self._random)
            if self.job.guide:
                self._log_probabilities.append(float(logits[token] - logits.logsumexp(0)))
            self._write(token)
        except Exception as error:
            settle(self.job.future, error)

    def _write(self, token: int) -> None:
        self.tokens.append(token)
        if token in self._ends:
            return self._finish("stop")
        self._stream()
        if len(self.tokens) >= self._most:
            self._finish("length")
        elif self.guide.pause and self.guide.pause.search(self._decode(self.tokens)):
            self._finish("pause")

    def _stream(self, last: bool = False) -> None:
        """Send the new text. A token is decoded after the piece before it, which decides its spacing."""
        if on_token := self.job.request.on_token:
            start, end = self._streamed
            piece = self._decode(self.tokens[start:])[len(self._decode(self.tokens[start:end])) :]
            if piece and (last or not piece.endswith("\N{REPLACEMENT CHARACTER}")):
                self._streamed = (end, len(self.tokens))
                on_token(piece)

    def _decode(self, tokens: list[int]) -> str:
        written = [token for token in tokens if token not in self._ends]
        return self._card.decode(written)

    def _finish(self, reason: str) -> None:
        self._stream(last=True)
        text = self._decode(self.tokens)
        reply = Reply(
            text,
            finish_reason=reason,
            input_tokens=len(self.prompt.tokens),
            output_tokens=len(self.tokens),
            message={"role": "assistant", "content": text},
        )
        if self.job.guide:
            count = len(self.tokens) - (reason == "stop")
            reply = Trace(
                **vars(reply),
                tokens=self.tokens[:count],
                log_probabilities=self._log_probabilities[:count],
                room=self._most - len(self.tokens),
                states=torch.cat(self.states).numpy() if self.states else np.empty((0, 0)),
            )
        settle(self.job.future, reply)


def _first(*values: Any) -> Any:
    return next(value for value in values if value is not None)
