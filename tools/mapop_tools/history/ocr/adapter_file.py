"""An adapter on disk: safetensors whose header says what it is for and how well it is read."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import SafetensorError, safe_open

from mapop_tools.errors import UsageError, first_problem
from mapop_tools.files import write_file
from mapop_tools.history.store import stored_path
from mapop_tools.limits import check_size

if TYPE_CHECKING:
    from mapop_tools.history.ocr.adapter import Adapter

VERSION = "1"
SAM = "facebook/sam-vit-base"
TOWER = "HuggingFaceTB/SmolVLM-256M-Instruct"
MAX_ADAPTER_BYTES = 500_000_000
MARKS = 3
"""The learnt vectors that open and close each page."""
TOKENS_PER_LINE = 8

Width = Annotated[int, Field(gt=0, le=32_768)]


class AdapterInfo(BaseModel):
    """What an adapter joins, and how it did on pages that it was not trained on."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    reader: str
    sam: str
    tower: str
    sam_width: Width
    patch_width: Width
    tower_width: Width
    reader_width: Width
    hidden_width: Width
    steps: int = 0
    test_pages: int = 0
    """0 if the training was cut short. The figures below then say nothing of these weights."""
    right_page_loss: float = 0.0
    """Nats for each token of a page's text, when the reader is shown that page."""
    wrong_page_loss: float = 0.0
    """The same when it is shown another page."""
    right_page_wins: int = 0
    read_back: float = Field(default=0.0, ge=0, le=1)
    on_task: float = Field(default=0.0, ge=0, le=1)
    """The share of debate prompts that the reader answers, where the alternative is to copy the page out."""
    compression: float = 0.0
    """Text tokens for each vision token."""

    def shapes(self) -> dict[str, list[int]]:
        """The tensors that the file must hold."""
        return {
            "neck.weight": [self.patch_width, self.sam_width],
            "neck.bias": [self.patch_width],
            "direct.weight": [self.reader_width, self.tower_width],
            "up.weight": [self.hidden_width, self.tower_width + self.patch_width],
            "up.bias": [self.hidden_width],
            "down.weight": [self.reader_width, self.hidden_width],
            "down.bias": [self.reader_width],
            "marks": [MARKS, self.reader_width],
        }


def default_path(reader: str) -> Path:
    """Where `mapop train-adapter` saves a reader's adapter, and where `"debate-ocr"` looks for it."""
    return stored_path("adapters", reader, ".safetensors")


def adapter_info(path: str | Path) -> AdapterInfo:
    """Read and check an adapter's header, without its weights."""
    fix = "Make one with `mapop train-adapter`."
    try:
        check_size(f"The adapter {path}", Path(path).stat().st_size, MAX_ADAPTER_BYTES, "bytes")
        with safe_open(path, "numpy") as file:
            header, names = file.metadata() or {}, file.keys()
            shapes = {name: file.get_slice(name).get_shape() for name in names}
    except (OSError, SafetensorError) as error:
        raise UsageError(f"Cannot read the adapter {path}: {error}. {fix}") from error
    if "mapop_adapter" not in header:
        raise UsageError(f"{path} is not a mapop adapter. {fix}")
    if header["mapop_adapter"] != VERSION:
        raise UsageError(
            f"The adapter {path} has version {header['mapop_adapter'][:20]!r}, and this mapop reads "
            f"version {VERSION}. Upgrade mapop, or train it again."
        )
    try:
        info = AdapterInfo.model_validate_json(header.get("info", ""))
    except ValidationError as error:
        raise UsageError(f"The adapter {path} is damaged ({first_problem(error)}). {fix}") from error
    if shapes != info.shapes():
        raise UsageError(f"The adapter {path} is damaged: its tensors do not match its header. {fix}")
    return info


def load_adapter(path: Path) -> "Adapter":
    """An adapter's weights."""
    from safetensors.torch import load_file

    from mapop_tools.history.ocr.adapter import Adapter

    adapter = Adapter(adapter_info(path))
    adapter.load_state_dict(load_file(path))
    return adapter


def save_adapter(adapter: "Adapter", path: Path) -> None:
    """Write an adapter with its header."""
    from safetensors.torch import save

    tensors = {name: tensor.cpu().contiguous() for name, tensor in adapter.state_dict().items()}
    write_file(path, save(tensors, {"mapop_adapter": VERSION, "info": adapter.info.model_dump_json()}))
