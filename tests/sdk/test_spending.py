import itertools
import math

import numpy
import pytest
import tiktoken
from planets import OPTIONS, QUESTION, says, voters
from simulated import simulated

from mapop import Agent, Budget, Panel, Protocol, UsageError, fit
from mapop.diversity import (
    diagnose,
    effective_sample_size,
    k_star,
    majority_accuracy,
    path_correlation,
    pilot,
)
from mapop.evaluation import evaluate
from mapop.testing import FakeModel, ServerReply

SKILLS = {"a0": 0.8, "a1": 0.6, "a2": 0.3}


@pytest.fixture(scope="module")
def profile():
    return fit(simulated(300, SKILLS, samples=5, spread=0.2))


def cycling(letters):
    """A model whose samples for each prompt run through these letters."""
    cycles = {}
    return FakeModel(lambda prompt: says(next(cycles.setdefault(prompt, itertools.cycle(letters)))))


@pytest.mark.parametrize(
    ("k", "c", "worth"), [(4, 0.604, 1.42), (8, 0.593, 1.55), (16, 0.579, 1.65), (32, 0.586, 1.67)]
)
def test_the_papers_effective_sample_sizes(k, c, worth):
    assert effective_sample_size(k, c) == pytest.approx(worth, abs=0.005)


@pytest.mark.parametrize(
    ("c", "eps", "paths"),
    [
        *((c, 0.025, paths) for c, paths in [(0.60, 6), (0.53, 8), (0.45, 10), (0.61, 6), (0.79, 4)]),
        *[(0.60, 0.01, 10), (0.60, 0.05, 5), (0.60, 0.1, 3), (0.53, 0.01, 13)],
        *[(0.0, 0.025, 32), (1.0, 0.025, 1), (math.nan, 0.025, 32)],
    ],
)
def test_the_papers_k_star(c, eps, paths):
    assert k_star(c, eps) == paths


def test_the_beta_binomial_prediction():
    assert majority_accuracy(0.792, 0.586, 32) == pytest.approx(0.8104, abs=5e-5)
    assert majority_accuracy(0.7, 0.3, 8) == pytest.approx(majority_accuracy(0.7, 0.3, 7))
    assert majority_accuracy(0.7, 0, 3) == pytest.approx(0.784)


def test_path_correlation_recovers_a_known_value():
    random = numpy.random.default_rng(0)
    assert path_correlation(random.random((20_000, 4)) < random.beta(2, 1, (20_000, 1))) == pytest.approx(
        0.25, abs=0.01
    )
    with pytest.raises(UsageError, match="two or more paths"):
        path_correlation([[1], [0]])


def test_adaptive_k_runs_a_pilot_and_then_k_star_paths():
    model = FakeModel(lambda prompt: says("B" if "even" in prompt else "A"))
    questions = [
        {"question": f"{n} is {'odd' if n % 2 else 'even'}", "options": OPTIONS, "answer": 1}
        for n in range(20)
    ]
    fitted = pilot({"m": model}, questions)
    assert (len(model.prompts), fitted.correlation) == (80, 1)
    assert (
        Panel({"m": model}, protocol="adaptive-k", profile=fitted).decide(QUESTION, OPTIONS).usage.calls == 1
    )
    given = Protocol("adaptive-k", sampling={"name": "adaptive-k", "c": 0.6})
    assert Panel([model], protocol=given).decide(QUESTION, OPTIONS).usage.calls == 6
    with pytest.raises(UsageError, match="needs a pilot"):
        Panel([model], protocol="adaptive-k")


def test_templates_ask_each_sample_differently():
    agents = voters("B")
    Panel(agents, protocol=Protocol(sampling="templates"), samples=8).decide(QUESTION, OPTIONS)
    assert len(set(agents["a0"].prompts)) == 8


@pytest.mark.parametrize(
    ("sampling", "letters", "calls"),
    [
        ("beta", "B", 4),
        ("beta", "ABBBBBB", 7),
        ("beta", "AB", 40),
        ("esc", "B", 5),
        ("esc", "A" + "B" * 9, 10),
        ("lead", "ABBBB", 5),
    ],
)
def test_counting_rules_stop_where_published(sampling, letters, calls):
    panel = Panel([cycling(letters)], protocol=Protocol(sampling=sampling), samples=40)
    assert panel.decide(QUESTION, OPTIONS).usage.calls == calls


def test_adaptive_sampling_saves_calls_and_stays_calibrated(profile):
    results = evaluate(
        simulated(800, SKILLS, seed=1, samples=5, spread=0.2), ["pop", "adaptive"], profile=profile
    )
    adaptive = results["adaptive"]
    assert adaptive.usage.calls < results["pop"].usage.calls / 3
    assert max(decision.usage.waves for decision in adaptive.decisions) <= 3
    assert adaptive.accuracy > results["pop"].accuracy - 0.02
    assert adaptive.ece < adaptive.ece_floor + 0.02


def test_adaptive_sampling_asks_the_best_agent_first_and_more_when_it_wavers(profile):
    clear = Panel(voters("BBB"), protocol="adaptive", profile=profile).decide(QUESTION, OPTIONS)
    close = Panel({**voters("BBB"), "a0": cycling("ACB")}, protocol="adaptive", profile=profile).decide(
        QUESTION, OPTIONS
    )
    assert {turn.agent for turn in clear.transcript} == {"a0"}
    assert close.usage.calls > clear.usage.calls


def test_other_agents_stand_in_for_one_that_fails(profile):
    agents = {**voters("BBB"), "a0": FakeModel(RuntimeError("down"))}
    decision = Panel(agents, protocol="adaptive", profile=profile).decide(QUESTION, OPTIONS)
    assert (decision.answer, list(decision.failures)) == ("Jupiter", ["a0"])


def test_adaptive_sampling_needs_a_profile_and_no_guarantee(profile):
    with pytest.raises(UsageError, match="needs a profile"):
        Panel(voters("B"), protocol="adaptive")
    with pytest.raises(UsageError, match="stops early"):
        Panel(voters("BBB"), protocol="adaptive", profile=profile, max_error=0.2)


def test_a_diagnosis_finds_the_agents_that_add_nothing(tmp_path):
    found = diagnose(simulated(300, {"a0": 0.8, "a1": 0.75, "guesser": 0.25}, samples=4, spread=0.2))
    assert found.redundant == ["guesser"]
    assert found.adaptive_calls < sum(found.recommended.values()) < 12
    assert 0 < found.agents["a0"].correlation < 0.3
    found.save_plot(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_spent_budget_gives_the_decision_so_far():
    agents = voters("BBA")
    decision = Panel(agents, protocol=Protocol(rounds=5), budget=Budget(calls=8)).decide(QUESTION, OPTIONS)
    assert (decision.answer, decision.stopped, decision.usage.calls) == ("Jupiter", "budget", 6)


@pytest.mark.parametrize("budget", [{"calls": 14}, {"tokens": 500}, {"cost": 0.001}])
@pytest.mark.parametrize("scope", ["budget", "run_budget"])
def test_a_budget_too_small_for_one_wave_is_refused(budget, scope):
    model = FakeModel(says("B"))
    with pytest.raises(UsageError, match="too small for one wave"):
        Panel([Agent(model, price=(1, 2))] * 3, **{scope: budget}).decide(QUESTION, OPTIONS)
    assert not model.prompts


def test_a_token_budget_holds_while_the_history_grows(serve):
    server = serve("Much reasoning. " * 20 + says("B"))
    agents = [Agent(f"vllm:{name}", base_url=server.url, max_tokens=100) for name in "abc"]
    decision = Panel(agents, protocol=Protocol(rounds=20, history="full"), budget={"tokens": 6000}).decide(
        QUESTION, OPTIONS
    )
    assert (decision.answer, decision.stopped) == ("Jupiter", "budget")
    assert 3000 < decision.usage.tokens <= 6000


def test_a_budget_on_tokens_caps_replies_and_one_on_cost_needs_prices(serve):
    server = serve(says("B"))
    Panel([Agent("vllm:m", base_url=server.url)], samples=1, budget={"tokens": 5000}).decide(
        QUESTION, OPTIONS
    )
    assert server.requests[0]["max_tokens"] == 1024
    with pytest.raises(UsageError, match="price"):
        Panel([Agent("vllm:m", base_url=server.url)], budget={"cost": 1})


def test_an_openai_models_prompt_is_counted_with_its_vocabulary(monkeypatch):
    by_byte = {bytes([byte]): byte for byte in range(256)}
    vocabulary = tiktoken.Encoding(
        "bytes", pat_str=r"[\s\S]", mergeable_ranks=by_byte, special_tokens={"<|end|>": 256}
    )
    monkeypatch.setattr(tiktoken, "get_encoding", lambda name: vocabulary)

    def decide(model):
        agent = Agent(FakeModel(says("B"), model_name=model), max_tokens=10)
        return Panel([agent], samples=1, budget={"tokens": 1000}).decide("<|end|>" + "x" * 1000, OPTIONS)

    assert decide("other").answer == "Jupiter"
    with pytest.raises(UsageError, match="too small"):
        decide("gpt-4o-2099")


def test_retries_count_against_a_budget(serve):
    server = serve(ServerReply("busy", status=503, headers={"Retry-After": "0"}))
    decision = Panel(
        [Agent("vllm:m", base_url=server.url, retries=9)], samples=1, budget={"calls": 2}
    ).decide(QUESTION, OPTIONS)
    assert len(server.requests) == 2
    assert "503" in decision.failures["m"]


def test_a_run_budget_holds_across_concurrent_decisions_and_spends_on_whole_waves():
    agents = {name: FakeModel(says("B"), latency=0.01) for name in "abc"}
    panel = Panel(agents, samples=2, run_budget=Budget(calls=20))
    decisions = panel.batch([{"question": f"Question {number}?", "options": OPTIONS} for number in range(10)])
    assert sum(len(model.prompts) for model in agents.values()) == 18
    assert sorted(decision.usage.calls for decision in decisions) == [0] * 7 + [6] * 3
    assert all(
        (each.stopped, each.abstained) == ("budget", True) for each in decisions if not each.usage.calls
    )


def test_the_cache_keeps_samples_distinct(tmp_path):
    def run(**settings):
        model = cycling("ABB")
        decision = Panel({"m": Agent(model, **settings)}, samples=3, cache=tmp_path / "cache.db").decide(
            QUESTION, OPTIONS
        )
        return [turn.answer for turn in decision.transcript], len(model.prompts), decision.usage.calls

    first, second = run(), run()
    assert sorted(first[0]) == [0, 1, 1]
    assert second == (first[0], 0, 0)
    assert run(temperature=0.5)[1] == 3


def test_a_failure_is_not_cached(tmp_path):
    for script, answer in ((RuntimeError("down"), None), (says("B"), "Jupiter")):
        assert (
            Panel({"m": FakeModel(script)}, cache=tmp_path / "cache.db").decide(QUESTION, OPTIONS).answer
            == answer
        )
