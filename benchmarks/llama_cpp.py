"""llama.cpp as a peer: a Llama-shaped model as a GGUF file, and a server for it."""

import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gguf
import torch


def write_gguf(model: Any, tokenizer: Any, path: Path) -> None:
    """Save a SmolLM2 model in llama.cpp's eight-bit format, Q8_0."""
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(float(config.rope_parameters["rope_theta"]))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    ids, special = range(config.vocab_size), tokenizer.added_tokens_decoder
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    writer.add_token_types([gguf.TokenType.CONTROL if at in special else gguf.TokenType.NORMAL for at in ids])
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        values, target = weight.detach().float(), names.get_name(name, try_suffixes=(".weight",))
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring channels, where transformers rotates a head's two halves.
            values = values.view(-1, 2, config.head_dim // 2, values.shape[1]).transpose(1, 2).flatten(0, 2)
        if values.ndim == 1:
            writer.add_tensor(target, values.numpy())
        else:
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(target, gguf.quants.quantize(values.numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def llama_server(program: Path, model: Path, slots: int) -> Iterator[Callable[[dict[str, Any]], Any]]:
    """Run llama-server on a free loopback port. Yields a function that posts a completion request."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {"-m": model, "--host": "127.0.0.1", "--port": port, "-np": slots, "-c": 1024 * slots}
    settings |= {"-t": torch.get_num_threads(), "--cache-ram": 0}
    command = [str(program), *(str(word) for pair in settings.items() for word in pair)]

    def complete(body: dict[str, Any]) -> Any:
        url = f"http://127.0.0.1:{port}/completion"
        with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
            return json.load(response)

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError):
                    complete({"prompt": "Hello", "n_predict": 1})
                    break
                time.sleep(0.2)
            yield complete
        finally:
            server.terminate()
