"""Tree search, path ranking and steering, which read a local model's hidden states."""

import asyncio
from pathlib import Path
from random import Random

import pytest
import torch
from tiny_models import tiny_model

from mapop import Agent, Panel, Protocol, UsageError, pool
from mapop.backends import Request
from mapop.reasoning import PathRanker, Steering, TreeSearch
from mapop.testing import FakeModel

CHAT = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLE = Path(__file__).parents[1] / "formats" / "ranker-1.safetensors"


def labelled(count, signal=True):
    """Questions whose right replies are in small letters and whose wrong ones are in digits, or in either."""
    random = Random(0)

    def reply(right):
        letters = "abcdefgh" if (right if signal else random.random() < 0.5) else "01234567"
        return (
            "".join(random.choices(letters, k=random.randint(60, 90)))
            + f". The answer is {gold + (not right)}."
        )

    for index in range(count):
        gold = random.randrange(9)
        yield {
            "question": f"Q{index}?",
            "answer": str(gold),
            "responses": {"a": [reply(at < 2) for at in range(5)]},
        }


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A model's name, the same model in transformers, its tokenizer and a ranker for it."""
    folder = tmp_path_factory.mktemp("model")
    template = "{% for m in messages %}<user>{{ m.content }}<end>{% endfor %}<assistant>"
    model, tokenizer = tiny_model(folder, template=template)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAPOP_LOCAL_PRECISION", "float32")
        ranker = PathRanker.fit(f"local:{folder}", labelled(12))
    return f"local:{folder}", model, tokenizer, ranker


def test_a_ranker_overturns_a_wrong_majority(tiny, tmp_path):
    *_, ranker = tiny
    assert ranker.info.questions == 12 and ranker.info.auroc > 0.95
    ranker.save(tmp_path / "ranker.safetensors")
    saved = {"name": "pair", "ranker": str(tmp_path / "ranker.safetensors")}
    for record in list(labelled(16))[12:]:
        asked = record["question"], record["responses"]
        assert pool(*asked).answer != record["answer"]
        assert pool(*asked, scorer=ranker).answer == pool(*asked, scorer=saved).answer == record["answer"]
        best = pool(*asked, scorer=saved | {"best_of_n": True})
        assert best.answer == record["answer"]
        assert sorted(turn.reading.weight for turn in best.transcript) == [0, 0, 0, 0, 5]


def test_a_ranker_that_learns_nothing_says_so_and_leaves_the_vote_alone(tiny):
    ranker = PathRanker.fit(tiny[0], labelled(30, signal=False))
    assert ranker.info.auroc < 0.65
    for record in list(labelled(34, signal=False))[30:]:
        assert pool(record["question"], record["responses"], scorer=ranker).answer != record["answer"]


def test_scores_come_from_the_models_own_states(tiny):
    _, model, tokenizer, ranker = tiny
    prompts = []
    Panel([lambda prompt: prompts.append(prompt) or "1"], samples=1).decide("Why?")
    start, texts = (
        tokenizer.encode(f"<user>{prompts[0]}<end><assistant>"),
        ["abcdabcd", "abcd0123", "x" * 600],
    )
    expected = []
    for text in texts:
        with torch.no_grad():
            states = model(
                torch.tensor([start + tokenizer.encode(text)]), output_hidden_states=True
            ).hidden_states
        phases = states[ranker.info.layer + 1][0, len(start) :].view(4, -1, 32).mean(1).numpy()
        expected.append((phases * ranker.directions.weights).sum())
    centred = [score - sum(expected) / 3 for score in expected]
    assert ranker.scores("Why?", [*texts, "", "y" * 3000]) == pytest.approx([*centred, 0, 0], abs=1e-2)


async def test_steering_adds_each_phases_gap_to_its_own_rows_alone(tiny):
    name, model, tokenizer, ranker = tiny
    agent, length = Agent(name), ranker.info.typical_tokens
    request = Request([{"role": "user", "content": "Hi"}], temperature=0, max_tokens=length + 5)
    [steered], plain = await asyncio.gather(
        Steering(ranker, 3).draw(agent, None, [request]), agent.backend.complete(request)
    )

    def generate(strength):
        ids, written = torch.tensor([tokenizer.encode("<user>Hi<end><assistant>")]), iter(range(-1, 999))

        def push(block, inputs, output):
            if (at := next(written)) >= 0:
                output += strength * torch.tensor(ranker.directions.gaps[min(4 * at // length, 3)])

        with model.model.layers[ranker.info.layer].register_forward_hook(push):
            output = model.generate(ids, max_new_tokens=length + 5, do_sample=False)
        return tokenizer.decode(output[0, ids.shape[1] :], skip_special_tokens=True)

    assert steered.text == generate(3) != generate(0) == plain.text


def test_a_search_with_no_randomness_finds_the_greedy_path(tiny):
    agent = Agent(tiny[0], temperature=0, max_tokens=60)
    [plain] = Panel([agent], samples=1).decide("Why?").transcript
    step_end = max(sorted(set(plain.text) - set("\ufffd")), key=plain.text.count)
    searched = Panel([agent], protocol=Protocol(sampling=TreeSearch(width=2, step_end=step_end)), samples=2)
    decision = searched.decide("Why?")
    assert [(turn.text, turn.finish_reason) for turn in decision.transcript] == [
        (plain.text, plain.finish_reason)
    ] * 2
    assert decision.usage.output_tokens > 3 * plain.usage.output_tokens


def test_a_search_on_a_real_model_is_repeatable_and_diversity_separates_its_paths():
    def search(diversity):
        sampling = {"name": "tree-search", "width": 3, "depth": 4, "diversity": diversity, "step_end": " "}
        panel = Panel([Agent(CHAT, max_tokens=14)], protocol=Protocol(sampling=sampling), samples=3, seed=0)
        decision = panel.decide("Name any animal.")
        assert not decision.failures
        return [turn.text for turn in decision.transcript]

    varied, sure = search(1), search(0)
    assert varied == search(1) != sure
    assert len(set(varied)) == 3


@pytest.mark.parametrize("axis", ["search", "ranker", "steering"])
def test_an_agent_without_hidden_states_is_refused_at_construction(tiny, axis):
    ranker = tiny[3]
    choice = {
        "search": {"sampling": "tree-search"},
        "ranker": {"scorer": ranker},
        "steering": {"sampling": Steering(ranker)},
    }
    with pytest.raises(UsageError, match="hidden states, and 'remote' returns only text"):
        Panel({"remote": FakeModel({})}, protocol=Protocol(**choice[axis]))
    with pytest.raises(UsageError, match="text-only causal model"):
        Panel(["local:google/flan-t5-small"], protocol=Protocol(**choice[axis]))


def test_bad_settings_and_records_are_refused(tiny, tmp_path):
    name, *_, ranker = tiny
    with pytest.raises(UsageError, match="Fit one for that model"):
        Panel([CHAT], protocol=Protocol(scorer=ranker))
    with pytest.raises(UsageError, match="from 0 to 1, not 2"):
        Panel([name], protocol=Protocol(sampling=TreeSearch(layer=2)))
    with pytest.raises(UsageError, match="diversity"):
        TreeSearch(diversity=1.5)
    with pytest.raises(UsageError, match="at least 3 questions"):
        PathRanker.fit(name, labelled(2))
    with pytest.raises(UsageError, match="right 'answer'"):
        PathRanker.fit(name, [{"question": "Why?", "responses": {"a": ["So."]}}])
    (tmp_path / "bad").write_text("not a ranker")
    with pytest.raises(UsageError, match="Cannot read the ranker"):
        PathRanker.load(tmp_path / "bad")


def test_a_stored_ranker_still_opens():
    ranker = PathRanker.load(SAMPLE)
    assert f"local:{ranker.info.model}" == CHAT
    first, second = ranker.scores(
        "What is 2 plus 2?", ["2 plus 2 is 4. The answer is 4.", "The answer is 22."]
    )
    assert first == pytest.approx(-second) and first != 0
