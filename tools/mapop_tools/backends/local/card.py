"""What is known of a model without its weights: configuration, tokenizer and image processor."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from mapop_tools.errors import UsageError
from mapop_tools.loading import loading


class Card:
    """A model's small files. Each is read on first use, and none may run code."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._image_tokens: dict[tuple[int, int], int] = {}

    @cached_property
    def config(self) -> Any:
        """The model's configuration."""
        return self._read("AutoConfig")

    @cached_property
    def text_config(self) -> Any:
        """The configuration of the part that writes text."""
        return self.config.get_text_config(decoder=True)

    @cached_property
    def tokenizer(self) -> Any:
        """The tokenizer. Its chat template is not used for a vision model, whose processor has its own."""
        return self.processor.tokenizer if self.sees_images else self._read("AutoTokenizer")

    @cached_property
    def processor(self) -> Any:
        """A vision model's processor."""
        if not self.sees_images:
            raise UsageError(f"local:{self.name} cannot see images. Use a vision model, or a text history.")
        return self._read("AutoProcessor")

    @property
    def sees_images(self) -> bool:
        """Whether the model has a vision tower."""
        return getattr(self.config, "vision_config", None) is not None

    @property
    def context(self) -> int | None:
        """The most tokens that the model can hold, or None if it has no fixed limit."""
        return getattr(self.text_config, "max_position_embeddings", None)

    def decode(self, tokens: Sequence[int]) -> str:
        """Tokens as the text of a reply."""
        return self.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)

    def process(self, text: str, images: list[Any]) -> Any:
        """A vision model's input. Images that fit one tile are not blown up into many."""
        tiling = getattr(self.processor.image_processor, "max_image_size", None)
        small = tiling and all(max(image.size) <= tiling["longest_edge"] for image in images)
        options = {"do_image_splitting": False, "size": tiling} if small else {}
        return self.processor(
            text=text, images=images, add_special_tokens=False, return_tensors="pt", **options
        )

    def image_tokens(self, width: int, height: int) -> int:
        """Counted by showing the processor a blank image, because each model tiles in its own way."""
        if (width, height) not in self._image_tokens:
            from PIL import Image

            blank = Image.new("RGB", (width, height))
            inputs = self.process(self.processor.image_token, [blank])
            self._image_tokens[width, height] = len(inputs["input_ids"][0])
        return self._image_tokens[width, height]

    def _read(self, loader: str) -> Any:
        try:
            with loading():
                import transformers

                return getattr(transformers, loader).from_pretrained(self.name, trust_remote_code=False)
        except (OSError, ValueError, ImportError) as error:
            raise unloadable(self.name, error) from error


def canonical(name: str) -> str:
    """One spelling for each model, so that two paths to one folder share its weights."""
    folder = Path(name).expanduser()
    if name and (folder / "config.json").is_file():
        return str(folder.resolve())
    if not name.strip() or name.startswith((".", "~")) or folder.is_absolute() or name.count("/") > 1:
        raise UsageError(
            f"local:{name} is neither a Hugging Face name, such as HuggingFaceTB/SmolLM2-360M-Instruct, "
            "nor a folder that holds config.json."
        )
    return name


def unloadable(name: str, error: Exception) -> UsageError:
    """The error for a model that cannot be found or used."""
    cause = str(error).strip().split("\n")[0]
    return UsageError(
        f"Cannot load local:{name}. It must be a Hugging Face name or a folder, of a model that writes "
        f"text, with safetensors weights and no code of its own. Cause: {cause}"
    )
