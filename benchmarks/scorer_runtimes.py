"""The NLI model in bfloat16, int8 and ONNX: python -m benchmarks.scorer_runtimes DATA_FOLDER

Needs `pip install onnx onnxruntime`, which mapop itself does not.
"""

import argparse
import copy
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.common import print_table
from benchmarks.scored_replies import free_form, question_of, turn_of
from mapop.scoring import NliScorer

INPUTS = ["input_ids", "attention_mask"]
REPLIES = 150

Runtime = Callable[[Any], np.ndarray]


def in_torch(model: Any) -> Runtime:
    return torch.inference_mode()(
        lambda batch: model(*(batch[name] for name in INPUTS)).logits.float().numpy()
    )


def in_onnx(path: Path) -> Runtime:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, settings)
    return lambda batch: session.run(None, {name: batch[name].numpy() for name in INPUTS})[0]


def runtimes(model: Any, example: Any, folder: Path) -> Iterator[tuple[str, Runtime]]:
    """Each way to run the model, float32 first."""
    yield "torch float32", in_torch(model)
    yield "torch bfloat16", in_torch(copy.deepcopy(model).bfloat16())
    yield "torch int8", in_torch(torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}))
    exported, quantised = folder / "float32.onnx", folder / "int8.onnx"
    axes = {name: {0: "pairs", 1: "tokens"} for name in INPUTS}
    arguments = tuple(example[name] for name in INPUTS)
    torch.onnx.export(model, arguments, exported, input_names=INPUTS, dynamic_axes=axes, dynamo=False)
    yield "ONNX float32", in_onnx(exported)
    quantize_dynamic(exported, quantised, per_channel=True, op_types_to_quantize=["MatMul"])
    yield "ONNX int8", in_onnx(quantised)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    scorer = NliScorer()
    tokenizer = AutoTokenizer.from_pretrained(scorer.model)
    model = AutoModelForSequenceClassification.from_pretrained(scorer.model, dtype=torch.float32).eval()
    batches = [
        tokenizer(
            scorer.pairs(question_of(row), turn_of(row, row["response"])), padding=True, return_tensors="pt"
        )
        for row in free_form(parser.parse_args().data)[0][:REPLIES]
    ]
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, run in runtimes(model, batches[0], Path(folder)):
            run(batches[0])
            start = time.perf_counter()
            chosen = [run(batch)[:, model.config.label2id["entailment"]].argmax() for batch in batches]
            results[name] = time.perf_counter() - start, np.array(chosen)
    reference_time, reference = results["torch float32"]
    print_table(
        ["Runtime", "Speed against float32", f"Same best option, of {REPLIES}"],
        (
            [name, f"{reference_time / took:.2f}x", (chosen == reference).sum()]
            for name, (took, chosen) in results.items()
        ),
    )


if __name__ == "__main__":
    main()
