"""Five samples from a local model: mapop beside transformers' `generate` and llama.cpp.

python -m benchmarks.local_sampling DATA [--model 135M|360M|1.7B] [--llama-server PATH] [--quick]

All get the same prompts and settings. Every sample runs to the token limit, so that all do the same work.
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.common import print_table
from mapop import Agent
from mapop.backends import Request

SAMPLES = 5
SETTINGS: dict[str, Any] = {"temperature": 1.0, "top_p": 0.9}

Sampler = Callable[[str, int], int]
"""Draws the samples for a prompt, each up to a limit, and returns how many tokens it wrote."""


def chat(prompt: str) -> list[dict[str, str]]:
    """A prompt as messages."""
    return [{"role": "user", "content": prompt}]


def with_mapop(name: str) -> Sampler:
    """Concurrent calls, as a panel makes them. The seeds keep it from reusing an earlier prompt."""
    backend = Agent(f"local:{name}").backend

    async def draw(prompt: str, most: int) -> int:
        requests = [Request(chat(prompt), max_tokens=most, seed=seed, **SETTINGS) for seed in range(SAMPLES)]
        replies = await asyncio.gather(*map(backend.complete, requests))
        return sum(reply.output_tokens or 0 for reply in replies)

    return lambda prompt, most: asyncio.run(draw(prompt, most))


def with_generate(model: Any, tokenizer: Any, batch: int) -> Sampler:
    """`generate`, on a model that was loaded with transformers' defaults."""

    def draw(prompt: str, most: int) -> int:
        inputs = tokenizer.apply_chat_template(chat(prompt), add_generation_prompt=True, return_tensors="pt")
        settings = {"max_new_tokens": most, "min_new_tokens": most, "do_sample": True, **SETTINGS}
        calls = [
            model.generate(**inputs, num_return_sequences=batch, **settings) for _ in range(SAMPLES // batch)
        ]
        return sum(output[:, inputs["input_ids"].shape[1] :].numel() for output in calls)

    return draw


def with_llama_cpp(model: Any, tokenizer: Any, program: Path, stack: ExitStack) -> Sampler:
    """One request for five completions, which llama-server batches over a shared prompt."""
    from benchmarks.llama_cpp import llama_server, write_gguf

    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "model.gguf")
    write_gguf(model, tokenizer, path)
    complete = stack.enter_context(llama_server(program, path, SAMPLES))
    if (
        "Paris"
        not in complete({"prompt": "The capital of France is", "n_predict": 8, "temperature": 0})["content"]
    ):
        raise RuntimeError("The GGUF file does not behave as the model does.")

    def draw(prompt: str, most: int) -> int:
        text = tokenizer.apply_chat_template(chat(prompt), add_generation_prompt=True, tokenize=False)
        body = {
            "prompt": text,
            "n_cmpl": SAMPLES,
            "n_predict": most,
            "ignore_eos": True,
            "cache_prompt": False,
        }
        return sum(each["tokens_predicted"] for each in complete(body | SETTINGS))

    return draw


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="1.7B", choices=["135M", "360M", "1.7B"])
    parser.add_argument("--llama-server", type=Path)
    parser.add_argument("--quick", action="store_true", help="one prompt and 40 tokens, not three and 64")
    arguments = parser.parse_args()
    count, most = (1, 40) if arguments.quick else (3, 64)
    lines = (arguments.data / "benchmarks/gsm8k/test.jsonl").read_text(encoding="utf-8").splitlines()
    prompts = [f"{json.loads(line)['question']}\n\nExplain every step at length." for line in lines[:count]]
    name = f"HuggingFaceTB/SmolLM2-{arguments.model}-Instruct"
    model, tokenizer = AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    with ExitStack() as stack:
        samplers = {
            "mapop": with_mapop(name),
            "five `generate` calls": with_generate(model, tokenizer, 1),
            "one batched `generate`": with_generate(model, tokenizer, SAMPLES),
        }
        if arguments.llama_server:
            samplers["llama.cpp, Q8_0"] = with_llama_cpp(model, tokenizer, arguments.llama_server, stack)
        for sampler in samplers.values():
            sampler("Warm up.", 2)
        spent, written = dict.fromkeys(samplers, 0.0), dict.fromkeys(samplers, 0)
        for prompt in prompts:
            for label, sampler in samplers.items():
                start = time.perf_counter()
                written[label] += sampler(prompt, most)
                spent[label] += time.perf_counter() - start
    rates = {label: written[label] / spent[label] for label in samplers}
    print_table(
        [f"SmolLM2-{arguments.model}", "Tokens", "Seconds", "Tokens a second", "mapop's speed over it"],
        (
            [label, written[label], f"{spent[label]:.1f}", f"{rate:.1f}", f"{rates['mapop'] / rate:.2f}x"]
            for label, rate in rates.items()
        ),
    )


if __name__ == "__main__":
    main()
