"""vLLM in process. A stand-in takes the engine's place: this tests our side of the calls, not vLLM's."""

import asyncio
import gc
import sys
from types import SimpleNamespace

import pytest
from planets import OPTIONS, QUESTION

from mapop import Agent, MissingExtraError, Panel, UsageError


class StandInEngine:
    def __init__(self, settings):
        if settings.model == "too-big":
            raise MemoryError("out of memory")
        self.settings, self.sampled, self.stopped = settings, [], False
        self.renderer = self.model_config = self

    def get_diff_sampling_param(self):
        return {"temperature": 0.6, "top_k": 20}

    async def render_chat_async(self, conversations, params):
        assert params.chat_template_kwargs["add_generation_prompt"]
        return conversations, [{"prompt_token_ids": [1, 2, 3]}]

    async def generate(self, prompt, sampling, request_id):
        self.sampled.append(sampling)
        pieces = [["The ", "answer "], ["is ", "(B)."]]
        for words in pieces if sampling.output_kind == "delta" else [pieces[0] + pieces[1]]:
            await asyncio.sleep(0)
            reason = ("abort" if self.settings.model == "aborts" else "stop") if "(B)." in words else None
            sample = SimpleNamespace(text="".join(words), token_ids=[0] * len(words), finish_reason=reason)
            yield SimpleNamespace(outputs=[sample], **prompt)

    def shutdown(self):
        self.stopped = True


@pytest.fixture
def engines(monkeypatch):
    started = []

    def start(settings):
        started.append(StandInEngine(settings))
        return started[-1]

    modules = {
        "vllm": {
            "AsyncEngineArgs": SimpleNamespace,
            "AsyncLLMEngine": SimpleNamespace(from_engine_args=start),
        },
        "vllm.renderers": {"ChatParams": SimpleNamespace},
        "vllm.sampling_params": {
            "SamplingParams": SimpleNamespace,
            "RequestOutputKind": SimpleNamespace(DELTA="delta", FINAL_ONLY="final"),
        },
    }
    for name, members in modules.items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(**members))
    gc.collect()
    return started


def test_without_vllm_the_error_names_both_fixes(monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(MissingExtraError, match=r"base_url=.*\[vllm\]"):
        Panel(["vllm:some/model"])


def test_agents_share_an_engine_and_engines_share_the_gpu(engines):
    with Panel(["vllm:one", Agent("vllm:one", temperature=0.1), "vllm:two"], samples=1) as panel:
        assert engines == []
        decision = panel.decide(QUESTION, OPTIONS)
        assert (decision.answer, decision.usage.input_tokens, decision.usage.output_tokens) == (
            "Jupiter",
            9,
            12,
        )
        assert [(each.settings.model, len(each.sampled)) for each in engines] == [("one", 2), ("two", 1)]
        assert sum(each.settings.gpu_memory_utilization for each in engines) <= 0.9
        assert (0.1, 20) in [(each.temperature, each.top_k) for each in engines[0].sampled]
        with Panel(["vllm:one"], samples=1) as other:
            other.decide(QUESTION, OPTIONS)
        assert not engines[0].stopped
    assert [each.stopped for each in engines] == [True, True]


def test_tokens_stream(engines):
    with Panel(["vllm:streams"], samples=1) as panel:
        *events, last = panel.events(QUESTION, OPTIONS)
    assert [event.text for event in events if event.type == "token"] == ["The answer ", "is (B)."]
    assert (last.decision.usage.input_tokens, last.decision.usage.output_tokens) == (3, 4)


def test_failures_keep_their_cause(engines):
    with Panel(["vllm:too-big"]) as panel, pytest.raises(UsageError, match=r"vllm serve.*out of memory"):
        panel.decide(QUESTION, OPTIONS)
    with Panel(["vllm:aborts"], samples=1) as panel:
        assert "early: abort" in panel.decide(QUESTION, OPTIONS).failures["aborts"]
