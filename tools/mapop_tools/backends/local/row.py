"""One sample while it is being written."""

from random import Random
from typing import Any

import torch

from mapop_tools.backends.base import Reply
from mapop_tools.backends.local.card import Card
from mapop_tools.backends.local.choice import choose
from mapop_tools.backends.local.job import Job, settle
from mapop_tools.backends.local.prompt import Prompt

DEFAULT_MAX_TOKENS = 512


class Row:
    """Takes a decoder's scores, a token at a time, and settles its job when the reply ends."""

    def __init__(self, job: Job, prompt: Prompt, card: Card, defaults: Any) -> None:
        request = job.request
        self.job = job
        self.prompt = prompt
        self.tokens: list[int] = []
        self._tokenizer = card.tokenizer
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

    def advance(self, logits: torch.Tensor) -> None:
        """Choose the next token. A failure here, as in the caller's `on_token`, ends this row alone."""
        try:
            self._write(choose(logits, self._temperature, self._top_p, self._random))
        except Exception as error:
            settle(self.job.future, error)

    def _write(self, token: int) -> None:
        self.tokens.append(token)
        if token in self._ends:
            return self._finish("stop")
        self._stream()
        if len(self.tokens) >= self._most:
            self._finish("length")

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
        return self._tokenizer.decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False)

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
        settle(self.job.future, reply)


def _first(*values: Any) -> Any:
    return next(value for value in values if value is not None)
