"""From chat messages to what a model reads."""

import base64
import io
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from jinja2 import TemplateError
from PIL import Image

from mapop_tools.backends.base import Message, Part
from mapop_tools.backends.local.card import Card
from mapop_tools.errors import UsageError

Token = int | torch.Tensor
"""A token's id, or an embedding that stands in for one."""

# Marks that pass through the chat template and are then taken out. No text can guess them.
_NONCE = secrets.token_hex(8)
_CUT, _EMBEDS = f"{_NONCE}c", f"{_NONCE}e"
_MARKS = re.compile(f"({_CUT}|{_EMBEDS})")

# Relative positions set no limit of their own, but the encoder's memory grows with the square of the length.
LONGEST_UNBOUNDED_PROMPT = 4096


@dataclass(frozen=True, eq=False)
class Prompt:
    """A model's input. Requests with the same messages share one."""

    tokens: Sequence[Token]
    opening: int = 0
    """How many of the last tokens are the start of the reply."""
    extras: Mapping[str, torch.Tensor] = field(default_factory=dict)
    """The pixels, and whatever else a vision model's processor made."""


def embed(model: Any, tokens: Sequence[Token]) -> dict[str, torch.Tensor]:
    """The keyword argument that feeds these tokens to a model, as a batch of one."""
    ids = torch.tensor([token if isinstance(token, int) else 0 for token in tokens], device=model.device)
    given = [(index, token) for index, token in enumerate(tokens) if not isinstance(token, int)]
    if not given:
        return {"input_ids": ids[None]}
    vectors = model.get_input_embeddings()(ids)
    vectors[[index for index, _ in given]] = torch.stack([vector for _, vector in given]).to(vectors)
    return {"inputs_embeds": vectors[None]}


class Encoder:
    """Applies a model's chat template, so that only the template can write a special token."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._tokenizer = card.tokenizer
        self._templater = card.processor if card.sees_images else card.tokenizer
        added = self._tokenizer.added_tokens_decoder.values()
        special = [token.content for token in added if token.special and len(token.content) > 1]
        self._special_start = re.compile(f"(?={'|'.join(map(re.escape, special)) or '(?!)'}).", re.DOTALL)

    def encode(self, messages: Sequence[Message]) -> Prompt:
        """The prompt for the next reply."""
        images: list[Image.Image] = []
        embeds: list[torch.Tensor] = []
        chat = [
            {"role": message["role"], "content": self._content(message["content"], images, embeds)}
            for message in messages
        ]
        text = self._render(chat)
        if images and embeds:
            raise UsageError("One prompt cannot hold both images and embeddings.")
        prompt = (
            self._with_images(text, images) if images else Prompt(self._wrapped(self._tokens(text, embeds)))
        )
        self._check_length(len(prompt.tokens))
        return prompt

    def continued(self, prompt: Prompt, opening: Sequence[int | str]) -> Prompt:
        """The prompt for the rest of a reply that has begun."""
        tokens = list(prompt.tokens)
        for part in opening:
            tokens += self._tokens(self._defuse(part), []) if isinstance(part, str) else [part]
        self._check_length(len(tokens))
        return Prompt(tokens, len(tokens) - len(prompt.tokens))

    def _defuse(self, text: str) -> str:
        """Mark a cut inside each special token. Its halves are tokenized apart, and so stay text."""
        return self._special_start.sub(rf"\g<0>{_CUT}", text)

    def _content(
        self, content: str | list[Part], images: list[Image.Image], embeds: list[torch.Tensor]
    ) -> str | list[Part]:
        texts = [""]  # The runs of text around the images.
        given: list[Part] = [{"type": "text", "text": content}] if isinstance(content, str) else content
        for part in given:
            if part["type"] == "text":
                texts[-1] += part["text"]
            elif part["type"] == "prompt_embeds":
                embeds.append(self._checked(part["tensor"]))
                texts[-1] += _EMBEDS
            elif part["type"] == "image_url":
                images.append(_image(part["image_url"]["url"]))
                texts.append("")
            else:
                raise UsageError(f"A local model cannot read a part of type {part['type']!r}.")
        if not self._card.sees_images:
            return self._defuse("".join(texts))
        parts: list[Part] = []
        for text in texts:
            parts += [{"type": "text", "text": self._defuse(text)}, {"type": "image"}]
        return [part for part in parts[:-1] if part.get("text") != ""] or parts[:1]

    def _checked(self, tensor: Any) -> torch.Tensor:
        if self._card.config.is_encoder_decoder:
            raise UsageError(f"local:{self._card.name} is an encoder-decoder model and takes no embeddings.")
        vectors, width = torch.as_tensor(tensor), self._card.text_config.hidden_size
        if vectors.ndim != 2 or vectors.shape[1] != width:
            raise UsageError(f"Embeddings must have the shape (tokens, {width}), not {tuple(vectors.shape)}.")
        if not vectors.isfinite().all():
            raise UsageError("Embeddings must be finite numbers.")
        return vectors

    def _render(self, chat: list[dict[str, Any]]) -> str:
        if not self._templater.chat_template:
            if self._card.sees_images:
                raise UsageError(f"local:{self._card.name} is a vision model with no chat template.")
            return "\n\n".join(message["content"] for message in chat)
        try:
            return self._templater.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        except TemplateError:
            if len(chat) < 2 or chat[0]["role"] != "system":
                raise
        # Some templates refuse a system role, so its words open the next message.
        system, first, *rest = chat
        gap = [{"type": "text", "text": "\n\n"}] if self._card.sees_images else "\n\n"
        return self._render([{**first, "content": system["content"] + gap + first["content"]}, *rest])

    def _tokens(self, text: str, embeds: list[torch.Tensor]) -> list[Token]:
        tokens: list[Token] = []
        waiting = iter(embeds)
        for piece in _MARKS.split(text):
            if piece == _EMBEDS:
                tokens += next(waiting).unbind()
            elif piece != _CUT:
                tokens += self._tokenizer.encode(piece, add_special_tokens=False, verbose=False)
        return tokens

    def _wrapped(self, tokens: list[Token]) -> list[Token]:
        """With no template, the tokenizer's own start and end tokens go around the text."""
        if self._templater.chat_template:
            return tokens
        sample = self._tokenizer("a", return_special_tokens_mask=True)
        plain = [index for index, special in enumerate(sample["special_tokens_mask"]) if not special]
        return [*sample["input_ids"][: plain[0]], *tokens, *sample["input_ids"][plain[-1] + 1 :]]

    def _with_images(self, text: str, images: list[Image.Image]) -> Prompt:
        # A processor tokenizes the text whole, so here a space makes the cut.
        inputs = self._card.process(text.replace(_CUT, " "), images)
        extras = {
            name: value for name, value in inputs.items() if name not in ("input_ids", "attention_mask")
        }
        return Prompt(inputs["input_ids"][0].tolist(), extras=extras)

    def _check_length(self, length: int) -> None:
        card = self._card
        most = card.context or (LONGEST_UNBOUNDED_PROMPT if card.config.is_encoder_decoder else None)
        if not length:
            raise UsageError("The prompt is empty.")
        if most is not None and length >= most:
            raise UsageError(
                f"The prompt has {length:,} tokens, but the maximum context length of local:{card.name} is "
                f"{most:,}, reply included. Shorten the question or the history."
            )


def _image(url: str) -> Image.Image:
    if not url.startswith("data:"):
        raise UsageError("A local model takes images as data URLs only; it fetches nothing.")
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB")
