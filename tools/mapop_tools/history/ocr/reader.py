"""The frozen language model that an adapter is trained for."""

from collections.abc import Sequence

import torch
import transformers
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from mapop_tools.backends.local.card import Card, unloadable
from mapop_tools.backends.local.prompt import Encoder, embed
from mapop_tools.errors import UsageError
from mapop_tools.history.pages.reading import reading_test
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

    def loss(self, pages: Sequence[Tensor], texts: Sequence[str]) -> Tensor:
        """For each page, the mean cross-entropy of a reply that gives its text and then stops."""
        targets = [torch.tensor([*self.tokens_of(text), self._stop], device=self.device) for text in texts]
        rows = [
            torch.cat([self._prompt(page), self.embed(target[:-1].tolist())])
            for page, target in zip(pages, targets, strict=True)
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

    def write_out(self, pages: Sequence[Tensor], max_tokens: int) -> list[str]:
        """What the model says that each page says."""
        rows = [self._prompt(page) for page in pages]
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

    def _prompt(self, page: Tensor) -> Tensor:
        prompt = self._templater.encode(reading_test({"type": "prompt_embeds", "tensor": page}))
        return embed(self._model, prompt.tokens)["inputs_embeds"][0]
