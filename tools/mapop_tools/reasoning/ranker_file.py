"""A path ranker on disk: safetensors whose header says which model it reads."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from mapop_tools.errors import UsageError, first_problem
from mapop_tools.files import write_file
from mapop_tools.limits import check_size
from mapop_tools.reasoning.phases import Directions

VERSION = "1"
MAX_RANKER_BYTES = 20_000_000


class RankerInfo(BaseModel):
    """What a ranker was fitted on."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    model: str
    layer: int = Field(ge=0)
    questions: int
    """Those that had both right and wrong paths."""
    auroc: float = Field(ge=0, le=1)
    """Within each question, with that question left out of the fit. 0.5 is chance."""
    typical_tokens: int = Field(gt=0, le=100_000)
    """The median length of a path, by which steering tells the phase."""


def save_ranker(path: Path, info: RankerInfo, directions: Directions) -> None:
    """Write a ranker whole or not at all."""
    tensors = {"gaps": directions.gaps.astype(np.float32), "weights": directions.weights.astype(np.float32)}
    write_file(path, save(tensors, {"mapop_ranker": VERSION, "info": info.model_dump_json()}))


def load_ranker(path: Path) -> tuple[RankerInfo, Directions]:
    """Read and check a ranker."""
    try:
        check_size(f"The ranker {path}", path.stat().st_size, MAX_RANKER_BYTES, "bytes")
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if header.get("mapop_ranker") != VERSION:
                raise UsageError(f"{path} is not a path ranker of version {VERSION}, which this mapop reads.")
            gaps, weights = file.get_tensor("gaps"), file.get_tensor("weights")
        info = RankerInfo.model_validate_json(header.get("info", ""))
    except (OSError, SafetensorError, TypeError) as error:
        raise UsageError(f"Cannot read the ranker {path}: {error}. Make one with PathRanker.fit.") from error
    except ValidationError as error:
        raise UsageError(f"The ranker {path} is damaged: {first_problem(error)}") from error
    if not (
        gaps.ndim == 2 and gaps.size and gaps.shape == weights.shape and np.isfinite([gaps, weights]).all()
    ):
        raise UsageError(
            f"The ranker {path} is damaged: its directions are not two finite tables of one shape."
        )
    return info, Directions(gaps, weights, info.auroc)
