"""How far the local back end's rounding moves a model's next-token probabilities from float32.

python -m benchmarks.local_precision DATA

No public call returns whole distributions, so this one reaches for the back end's loader.
"""

import json
import os
import sys
from pathlib import Path

import torch

from benchmarks.common import print_table
from mapop_tools.backends.local.card import Card
from mapop_tools.backends.local.weights import load_model

CARD = Card("HuggingFaceTB/SmolLM2-1.7B-Instruct")


@torch.inference_mode()
def log_probabilities(precision: str, rows: list[dict[str, str]]) -> torch.Tensor:
    """The model's prediction of each token of these worked solutions."""
    os.environ["MAPOP_LOCAL_PRECISION"] = precision
    model, parts = load_model(CARD), []
    for row in rows:
        chat = [{"role": "user", "content": row["question"]}]
        asked = CARD.tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
        solution = CARD.tokenizer.encode(row["answer"])
        tokens = torch.tensor([asked + solution], device=model.device)
        parts.append(model(tokens, logits_to_keep=len(solution)).logits[0].float().log_softmax(-1))
    return torch.cat(parts)


def main() -> None:
    """Run the benchmark."""
    lines = Path(sys.argv[1], "benchmarks/gsm8k/test.jsonl").read_text(encoding="utf-8").splitlines()
    rows = list(map(json.loads, lines[1000:1004]))
    exact, table = log_probabilities("float32", rows), []
    for precision in ("bfloat16", "auto"):
        rounded = log_probabilities(precision, rows)
        divergence = (exact.exp() * (exact - rounded)).sum(-1).mean()
        same = (exact.argmax(-1) == rounded.argmax(-1)).float().mean()
        table.append([precision, f"{divergence:.4f}", f"{same:.1%}"])
    print_table([f"Precision ({len(exact)} tokens)", "KL divergence, nats", "Same likeliest token"], table)


if __name__ == "__main__":
    main()
