"""The frozen language model that an adapter is trained for."""

from collections.abc import Sequence

import torch
import transformers
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from mapop_tools.backends.base import Message
from mapop_tools.backends.local.card import Card, unloadable
from mapop_tools.backends.local.prompt import Encoder, embed
from mapop_tools.errors import UsageError
from mapop_tools.history.ocr.tasks import UNFINISHED
from mapop_tools.loading import fastest_dtype, loading


class Reader:
    """Scores and writes out pages, prompted as the local back end would prompt it. Gradients pass through."""

    def __init__(self, name: str) -> None:
        self.card = card = Card(name)
        if card.config.is_encoder_decoder:
            raise UsageError(f"{name} is an encoder-decoder model and takes no embeddings. Use a causal one.")
        loader = (
            transformers.AutoModelForImageTextToText
            if card.sees_images
            else transformers.AutoModelForCausalLM
        )
        try:
            with loading():
                model = loader.from_pretrained(
                    name, dtype=fastest_dtype(), use_safetensors=True, trust_remote_code=False
                )
        except (OSError, ValueError) as error:
            raise unloadable(name, error) from error
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._model = model.requires_grad_(False).to(self.device)
        self._templater = Encoder(card)
        stops = model.generation_config.eos_token_id
        self._stop: int = stops if isinstance(stops, int) else card.tokenizer.eos_token_id
        last = self._templater.encode([{"role": "user", "content": "a"}]).tokens[-1]
        self._gap = "" if card.tokenizer.decode(last)[-1:].isspace() else " "

    def embed(self, tokens: list[int]) -> Tensor:
        """The model's own embeddings of some tokens."""
        return self._model.get_input_embeddings()(torch.tensor(tokens, device=self.device))

    def tokens_of(self, text: str) -> list[int]:
        """A text's tokens, as the start of a reply."""
        return self.card.tokenizer.encode(
            self._gap + text, add_special_tokens=False, split_special_tokens=True
        )

    def loss(self, prompts: Sequence[list[Message]], texts: Sequence[str]) -> Tensor:
        """For each prompt, the mean cross-entropy of a reply. One that is `UNFINISHED` need not stop."""
        targets = [torch.tensor(self._target(text), device=self.device) for text in texts]
        rows = [
            torch.cat([self._embedded(messages), self.embed(target[:-1].tolist())])
            for messages, target in zip(prompts, targets, strict=True)
        ]
        # Padding comes last, where causal attention never looks.
        hidden = self._model.base_model(inputs_embeds=pad_sequence(rows, batch_first=True), use_cache=False)[
            0
        ]
        replies = [
            states[len(row) - len(target) : len(row)]
            for states, row, target in zip(hidden, rows, targets, strict=True)
        ]
        logits = self._model.get_output_embeddings()(torch.cat(replies)).float()
        losses = functional.cross_entropy(logits, torch.cat(targets), reduction="none")
        return torch.stack([part.mean() for part in losses.split([len(target) for target in targets])])

    def reply(self, prompts: Sequence[list[Message]], max_tokens: int) -> list[str]:
        """The model's likeliest reply to each prompt."""
        rows = list(map(self._embedded, prompts))
        masks = [torch.ones(len(row), dtype=torch.long, device=row.device) for row in rows]
        written = self._model.generate(
            inputs_embeds=pad_sequence(rows, batch_first=True, padding_side="left"),
            attention_mask=pad_sequence(masks, batch_first=True, padding_side="left"),
            max_new_tokens=max_tokens,
            do_sample=False,
            eos_token_id=self._stop,
            pad_token_id=self._stop,
        )
        return self.card.tokenizer.batch_decode(written, skip_special_tokens=True)

    def _target(self, text: str) -> list[int]:
        tokens = self.tokens_of(text.removesuffix(UNFINISHED))
        return tokens if tokens and text.endswith(UNFINISHED) else [*tokens, self._stop]

    def _embedded(self, messages: list[Message]) -> Tensor:
        tokens = self._templater.encode(messages).tokens
        inputs = embed(self._model, tokens)
        return (
            inputs["inputs_embeds"][0]
            if "inputs_embeds" in inputs
            else self.embed(inputs["input_ids"][0].tolist())
        )
