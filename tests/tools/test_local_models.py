"""Real small models behind `local:`."""

import asyncio
import base64
import io
import subprocess
import sys

import pytest
from PIL import Image

from mapop import Agent, Panel, UsageError
from mapop.backends import Request
from mapop.events import TokenEvent

CHAT = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def ask(model, content, **settings):
    return Agent(model).backend.complete(Request([{"role": "user", "content": content}], **settings))


def test_a_seed_repeats_a_panels_distinct_samples_and_streams_them():
    panel = Panel([Agent(CHAT, max_tokens=12)], samples=4, seed=3)
    *events, last = panel.events("Invent a name for a boat.")
    turns = last.decision.transcript
    assert len({turn.text for turn in turns}) > 2
    for turn in turns:
        pieces = [
            event.text for event in events if isinstance(event, TokenEvent) and event.sample == turn.sample
        ]
        assert "".join(pieces).strip() == turn.text.strip()
        assert 0 < turn.usage.output_tokens <= 12 < turn.usage.input_tokens and not turn.usage.estimated
    assert [turn.text for turn in panel.decide("Invent a name for a boat.").transcript] == [
        turn.text for turn in turns
    ]


async def test_finish_reasons_and_a_failing_listener():
    def broken(piece):
        raise OSError("the screen is gone")

    question = "What is the capital of France?"
    whole, cut, failed = await asyncio.gather(
        ask(CHAT, question, temperature=0),
        ask(CHAT, question, temperature=0, max_tokens=2),
        ask(CHAT, question, on_token=broken),
        return_exceptions=True,
    )
    assert "Paris" in whole.text and whole.finish_reason == "stop"
    assert whole.text.startswith(cut.text) and (cut.finish_reason, cut.output_tokens) == ("length", 2)
    assert isinstance(failed, OSError)


async def test_a_seq2seq_model():
    model, prompt = "local:google/flan-t5-small", "Translate to German: The house is small."
    short, whole, long = await asyncio.gather(
        ask(model, prompt, temperature=0, max_tokens=2),
        ask(model, prompt, temperature=0),
        ask(model, "word " * 5000),
        return_exceptions=True,
    )
    assert "Haus" in whole.text and whole.finish_reason == "stop" and short.output_tokens == 2
    assert "maximum context length" in str(long)
    assert not Agent(model).backend.takes_embeddings


async def test_a_vision_model_sees_each_image():
    model = "local:HuggingFaceTB/SmolVLM-256M-Instruct"
    backend, question = Agent(model).backend, {"type": "text", "text": "What colour is this <image>?"}

    def picture(colour):
        Image.new("RGB", (512, 512), colour).save(file := io.BytesIO(), "PNG")
        url = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
        return {"type": "image_url", "image_url": {"url": url}}

    # The prompts of one batch differ only in their pixels, and the second batch finds a tile cached.
    for colours in (("red", "blue"), ("green", "red")):
        calls = (ask(model, [picture(colour), question], temperature=0, max_tokens=8) for colour in colours)
        for colour, reply in zip(colours, await asyncio.gather(*calls), strict=True):
            assert colour in reply.text.lower()
    assert backend.sees_images and 64 <= backend.image_tokens(512, 512) < reply.input_tokens < 100
    with pytest.raises(UsageError, match="cannot see images"):
        await ask(CHAT, [picture("red"), question])
    with pytest.raises(UsageError, match="data URLs only"):
        await ask(model, [{"type": "image_url", "image_url": {"url": "page.png"}}])


def test_an_unknown_model_is_refused_before_any_call(tmp_path):
    with pytest.raises(UsageError, match="folder that holds config"):
        Panel([f"local:{tmp_path}/missing"])
    (tmp_path / "config.json").write_text('{"model_type": "no-such-kind"}')
    calls = []
    with pytest.raises(UsageError, match="Cannot load local:"):
        Panel({"local": f"local:{tmp_path}", "other": calls.append}).decide("Which?", ["one", "two"])
    assert not calls


def test_a_thread_that_outlives_the_main_one_still_gets_its_reply():
    program = f"""
import threading
from mapop import Agent, Panel
panel = Panel([Agent({CHAT!r}, max_tokens=3, temperature=0)], samples=1)
panel.warmup()
def ask():
    threading.main_thread().join()
    print(panel.decide("Count to ten.", ["yes", "no"]).usage.output_tokens)
threading.Thread(target=ask).start()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=120).strip() == "3"


def test_the_default_panel_is_built_without_torch():
    program = "import sys, mapop, mapop.reasoning; print(len(mapop.Panel().agents), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["2", "False"]
