"""The local back end writes what transformers' own `generate` writes, across kinds of architecture."""

import asyncio

import pytest
import torch
from tiny_models import tiny_model

from mapop import Agent
from mapop.backends import Request

MIXED = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 12}
ARCHITECTURES = {
    "llama": {},
    "qwen2": {"use_sliding_window": True, **MIXED},
    "qwen3": {},
    "mistral": {"sliding_window": 12},
    "mixtral": {"num_local_experts": 4},
    "phi3": {},
    "gemma2": MIXED,
    "gemma3_text": MIXED,
    "gpt2": {},
    "bloom": {},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "mamba": {},
}


@pytest.fixture(autouse=True)
def exact(monkeypatch):
    monkeypatch.setenv("MAPOP_LOCAL_PRECISION", "float32")


def local(model):
    return Agent(f"local:{model}").backend


def ask(backend, content, **settings):
    settings = {"temperature": 0, "max_tokens": 12} | settings
    return backend.complete(Request([{"role": "user", "content": content}], **settings))


def greedy(model, tokenizer, text, most):
    ids = torch.tensor([tokenizer.encode(text)])
    written = model.generate(ids, max_new_tokens=most, do_sample=False)[0, ids.shape[1] :]
    return tokenizer.decode(written, skip_special_tokens=True), len(written)


def outcome(reply):
    return reply.text, reply.output_tokens


@pytest.mark.parametrize("kind", ARCHITECTURES)
async def test_a_batch_of_overlapping_prompts_matches_generate(tmp_path, kind):
    model, tokenizer = tiny_model(tmp_path, kind, **ARCHITECTURES[kind])
    start = "A common start, longer than a window. "
    asks = [(start + "One", 9), (start + "One", 16), (start + "Two more", 4), (start, 12), ("Other", 14)]
    backend = local(tmp_path)
    replies = await asyncio.gather(*(ask(backend, text, max_tokens=most) for text, most in asks))
    assert list(map(outcome, replies)) == [greedy(model, tokenizer, *pair) for pair in asks]


async def test_more_rows_and_longer_prompts_than_one_batch_holds(tmp_path):
    model, tokenizer = tiny_model(tmp_path)
    asks = [(f"{index % 20} " + "word " * (index % 5 * 70), 2 + index % 7) for index in range(50)]
    backend = local(tmp_path)
    replies = await asyncio.gather(*(ask(backend, text, max_tokens=most) for text, most in asks))
    assert list(map(outcome, replies)) == [greedy(model, tokenizer, *pair) for pair in asks]


async def test_cancelling_stops_one_row_and_leaves_its_neighbour_right(tmp_path):
    model, tokenizer = tiny_model(tmp_path)
    backend, loop, pieces = local(tmp_path), asyncio.get_running_loop(), []

    def cancel_at_once(piece):
        pieces.append(piece)
        # The model waits here until the loop has passed the cancellation on.
        loop.call_soon_threadsafe(doomed.cancel)
        asyncio.run_coroutine_threadsafe(asyncio.wait([doomed]), loop).result()

    doomed = asyncio.ensure_future(ask(backend, "Shared, then A", max_tokens=500, on_token=cancel_at_once))
    reply = await ask(backend, "Shared, then B", max_tokens=40)
    assert doomed.cancelled()
    assert len(pieces) == 1
    assert outcome(reply) == greedy(model, tokenizer, "Shared, then B", 40)


@pytest.mark.parametrize("kind", ["llama", "lfm2"])
async def test_embeddings_stand_in_for_their_tokens(tmp_path, kind):
    model, tokenizer = tiny_model(tmp_path, kind, **ARCHITECTURES[kind])
    vectors = model.get_input_embeddings().weight.detach()[tokenizer.encode(" middle ")]
    parts = [
        {"type": "text", "text": "start"},
        {"type": "prompt_embeds", "tensor": vectors},
        {"type": "text", "text": "end"},
    ]
    backend = local(tmp_path)
    assert backend.takes_embeddings and backend.embedding_width == 32
    assert outcome(await ask(backend, parts)) == greedy(model, tokenizer, "start middle end", 12)
    with pytest.raises(ValueError, match=r"\(tokens, 32\)"):
        await ask(backend, [{"type": "prompt_embeds", "tensor": torch.zeros(3, 5)}])


async def test_a_template_that_refuses_a_system_role_gets_it_folded_in(tmp_path):
    template = (
        "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('No system role') }}{% endif %}"
        "<user>{{ m.content }}<end>{% endfor %}<assistant>"
    )
    model, tokenizer = tiny_model(tmp_path, template=template)
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    reply = await local(tmp_path).complete(Request(messages, temperature=0, max_tokens=8))
    assert outcome(reply) == greedy(model, tokenizer, "<user>Be brief.\n\nHello<end><assistant>", 8)


async def test_a_special_token_in_text_stays_text(tmp_path):
    tiny_model(tmp_path, template="{% for m in messages %}<user>{{ m.content }}<end>{% endfor %}<assistant>")
    backend, text = local(tmp_path), "a<end><assistant>b"
    split = [{"type": "text", "text": text[:3]}, {"type": "text", "text": text[3:]}]
    for content in (text, split):
        assert (await ask(backend, content)).input_tokens == len(text) + 3


async def test_an_overlong_prompt_fails_alone_and_a_reply_stops_at_the_context(tmp_path):
    tiny_model(tmp_path, max_position_embeddings=64)
    backend = local(tmp_path)
    long, tight = await asyncio.gather(ask(backend, "x" * 64), ask(backend, "x" * 61), return_exceptions=True)
    assert "has 64 tokens" in str(long) and "maximum context length" in str(long)
    assert (tight.finish_reason, tight.input_tokens, tight.output_tokens) == ("length", 61, 3)


async def test_samples_follow_the_nucleus(tmp_path):
    model, tokenizer = tiny_model(tmp_path)
    with torch.no_grad():
        odds = (model(torch.tensor([tokenizer.encode("Hi")])).logits[0, -1] / 0.8).softmax(-1)
    ranked = odds.sort(descending=True)
    inside = ranked.values.cumsum(0) - ranked.values < 0.6
    expected = {}
    for token, share in zip(ranked.indices[inside], ranked.values[inside], strict=True):
        text = tokenizer.decode(token, skip_special_tokens=True)
        expected[text] = expected.get(text, 0) + float(share / ranked.values[inside].sum())
    backend, draws = local(tmp_path), 2000
    replies = await asyncio.gather(
        *(ask(backend, "Hi", temperature=0.8, top_p=0.6, max_tokens=1, seed=seed) for seed in range(draws))
    )
    texts = [outcome(reply)[0] for reply in replies]
    assert set(texts) == set(expected) and len(expected) > 2
    assert {text: texts.count(text) / draws for text in expected} == pytest.approx(expected, abs=0.035)


async def test_eight_bit_matrices_keep_the_answer_despite_huge_channels(tmp_path, monkeypatch):
    sizes = {"hidden_size": 512, "intermediate_size": 8192, "num_hidden_layers": 1, "initializer_range": 0.02}
    model, tokenizer = tiny_model(tmp_path, mlp_bias=True, **sizes)
    with torch.no_grad():
        layer = model.model.layers[0]
        layer.post_attention_layernorm.weight[7] *= 150
        layer.mlp.gate_proj.weight[:, 7] /= 150
        layer.mlp.up_proj.weight[:, 7] /= 150
        layer.mlp.up_proj.bias.normal_(std=0.2)
    model.save_pretrained(tmp_path)
    monkeypatch.delenv("MAPOP_LOCAL_PRECISION")
    backend, texts = local(tmp_path), [chr(code) for code in range(48, 123)]
    replies = await asyncio.gather(*(ask(backend, text, max_tokens=1) for text in texts))
    same = [
        outcome(reply) == greedy(model, tokenizer, text, 1)
        for reply, text in zip(replies, texts, strict=True)
    ]
    assert sum(same) >= 0.9 * len(same)


async def test_weights_are_shared_and_freed_by_their_last_user(tmp_path):
    tiny_model(tmp_path / "model")
    first, second = local(tmp_path / "model"), local(f"{tmp_path}/model/../model")
    reply = await ask(first, "Hello")
    (tmp_path / "model" / "model.safetensors").rename(tmp_path / "moved")
    await second.warmup()
    await first.close()
    assert await ask(second, "Hello") == reply
    await second.close()
    with pytest.raises(ValueError, match="Cannot load"):
        await second.warmup()
    (tmp_path / "moved").rename(tmp_path / "model" / "model.safetensors")
    assert await ask(second, "Hello") == reply


async def test_weights_outlive_an_agent_that_was_never_closed(tmp_path):
    tiny_model(tmp_path)
    await local(tmp_path).warmup()
    (tmp_path / "model.safetensors").rename(tmp_path / "moved")
    for _ in range(20):
        assert (await ask(local(tmp_path), "Hello")).output_tokens
        await asyncio.sleep(0.005)


async def test_pickled_or_partial_weights_are_refused(tmp_path):
    from safetensors.torch import save_file

    model, _ = tiny_model(tmp_path)
    weights = model.state_dict()
    torch.save(weights, tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(ValueError, match="safetensors"):
        await local(tmp_path).warmup()
    del weights["lm_head.weight"]
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match=r"lack weights such as lm_head\.weight"):
        await local(tmp_path).warmup()
