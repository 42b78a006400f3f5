import asyncio
import gc
import itertools
import json
import random
import re

import pytest
from langchain_core.messages import AIMessage
from planets import OPTIONS, QUESTION, says, voters

from mapop import Agent, Panel, Protocol, UsageError
from mapop.testing import FakeModel, ServerReply

KEY = "very-secret-key-123"
BOTH_CLIENTS = pytest.mark.parametrize("provider", ["vllm", "openai"])


def remote(server, name="m", provider="vllm", **settings):
    return Agent(f"{provider}:{name}", base_url=server.url, api_key=KEY, **settings)


@BOTH_CLIENTS
def test_each_sample_is_a_request_with_only_the_settings_asked_for(serve, provider):
    server = serve(says("B"))
    decision = Panel([remote(server, provider=provider)], samples=4).decide(QUESTION, OPTIONS)
    assert (decision.answer, decision.usage.calls, len(server.requests)) == ("Jupiter", 4, 4)
    assert decision.usage.input_tokens > 0
    assert not decision.usage.estimated
    assert not {"n", "temperature", "seed"} & server.requests[0].keys()
    assert server.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"


@BOTH_CLIENTS
def test_settings_and_distinct_seeds_are_sent(serve, provider):
    server = serve(says("B"))
    panel = Panel(
        [remote(server, provider=provider, temperature=0.3)], protocol=Protocol(top_p=0.9), samples=3, seed=1
    )
    panel.decide(QUESTION, OPTIONS)
    assert {(request["temperature"], request["top_p"]) for request in server.requests} == {(0.3, 0.9)}
    assert len({request["seed"] for request in server.requests}) == 3


@BOTH_CLIENTS
def test_one_panel_serves_many_event_loops(serve, provider):
    panel = Panel([remote(serve(says("B")), provider=provider, retries=0)], samples=2)
    decisions = [asyncio.run(panel.adecide(QUESTION, OPTIONS)) for _ in range(2)] + [
        panel.decide(QUESTION, OPTIONS)
    ]
    assert [decision.failures for decision in decisions] == [{}, {}, {}]


def test_missing_usage_is_estimated_and_priced(serve):
    agent = remote(serve(says("B"), usage=False), price=(1e6, 2e6))
    usage = Panel([agent], samples=1).decide(QUESTION, OPTIONS).usage
    assert usage.estimated
    assert usage.cost == usage.input_tokens + 2 * usage.output_tokens > 0


def test_a_persona_and_peers_make_one_user_message(serve):
    server = serve(says("B"))
    Panel(
        [remote(server, name, instructions="You are terse.") for name in "abc"], protocol="decentralized"
    ).decide(QUESTION, OPTIONS)
    assert {tuple(message["role"] for message in request["messages"]) for request in server.requests} == {
        ("user",)
    }


@BOTH_CLIENTS
def test_a_lone_survivor_is_no_verdict_and_no_key_is_kept(serve, provider):
    refused = ServerReply(f"Incorrect key {KEY}", status=401)
    server = serve(models={"a": refused, "b": refused, "c": says("B")})
    agents = [remote(server, name, provider) for name in "abc"]
    decision = Panel(agents, samples=1).decide(QUESTION, OPTIONS)
    assert (decision.answer, decision.reason, decision.unanimous) == (None, "no-quorum", False)
    assert "1 of 3" in decision.explanation
    assert "401" in decision.failures["a"]
    assert len(server.requests) == 3
    assert KEY not in decision.to_json() + repr(agents)
    assert Panel(agents, samples=1, quorum=1).decide(QUESTION, OPTIONS).answer == "Jupiter"


@BOTH_CLIENTS
def test_retries_do_not_multiply(serve, provider):
    server = serve(ServerReply("slow down", status=429, headers={"Retry-After": "0"}))
    decision = Panel([remote(server, provider=provider, retries=2)], samples=1).decide(QUESTION, OPTIONS)
    assert len(server.requests) == 3
    assert "429" in decision.failures["m"]


def test_a_passing_fault_is_retried(serve):
    seen = set()

    def fail_once(prompt):
        reply = says("B") if prompt in seen else ServerReply(says("A"), cut=True)
        seen.add(prompt)
        return reply

    decision = Panel([remote(serve(fail_once))], samples=1).decide(QUESTION, OPTIONS)
    assert (decision.answer, decision.failures) == ("Jupiter", {})


@pytest.mark.parametrize("finish_reason", ["stop", "length"])
@pytest.mark.parametrize("content", ["", None])
def test_a_reply_that_is_all_reasoning_is_a_named_failure(serve, content, finish_reason):
    reply = ServerReply(
        content, finish_reason=finish_reason, message={"reasoning_content": "The answer is D"}
    )
    decision = Panel([remote(serve(reply))], samples=1).decide(QUESTION, OPTIONS)
    assert decision.abstained
    assert "Empty reply" in decision.failures["m"]
    assert decision.usage.input_tokens > 0
    assert decision.transcript[0].reading.truncated == (finish_reason == "length")


def test_agents_on_one_endpoint_share_its_limit(serve):
    server = serve(says("B"), latency=0.02)
    panel = Panel([remote(server, "a", concurrency=3), remote(server, "b")])
    panel.batch([{"question": QUESTION, "options": OPTIONS}] * 3)
    assert (server.most_in_flight, len(server.requests)) == (3, 30)


def test_a_timeout_is_recorded_and_the_rest_decide(serve):
    slow = remote(serve(ServerReply(says("A"), delay=60)), timeout=0.1, retries=0)
    decision = Panel({"slow": slow, **voters("BB")}, samples=1).decide(QUESTION, OPTIONS)
    assert (decision.answer, decision.failures) == (
        "Jupiter",
        {"slow": "TimeoutError: timed out after 0.1 s"},
    )


@pytest.mark.parametrize("steps", [12, 15, 18, 21, 24])
def test_collecting_a_dropped_openai_model_hangs_no_other_call(serve, steps):
    server = serve(says("B"), latency=0.02)
    panel = Panel([remote(server, timeout=5, retries=0)], samples=30)

    async def collect_while_connecting(prompt):
        deciding = asyncio.create_task(panel.adecide(QUESTION, OPTIONS))
        for _ in range(steps):
            await asyncio.sleep(0)
        gc.collect()
        return says("A" if (await deciding).failures else "B")

    gc.disable()
    try:
        Panel([remote(server, provider="openai")], samples=20).decide(QUESTION, OPTIONS)
        assert Panel([collect_while_connecting], samples=1).decide(QUESTION, OPTIONS).answer == "Jupiter"
    finally:
        gc.enable()


def test_a_bad_address_fails_at_construction():
    with pytest.raises(UsageError, match="base_url must look like"):
        Panel([Agent("vllm:m", base_url="localhost:8000")])


def radius(planet: str) -> str:
    """A planet's radius."""
    if planet != "Jupiter":
        raise KeyError(planet)
    return "69,911 km"


@BOTH_CLIENTS
def test_an_agent_calls_its_tools(serve, provider):
    def script(prompt):
        if "69,911" in prompt:
            return says("B")
        arguments = json.dumps({"planet": "Jupiter" if "The tool failed" in prompt else "Vulcan"})
        call = {"id": "1", "type": "function", "function": {"name": "radius", "arguments": arguments}}
        return ServerReply(None, finish_reason="tool_calls", message={"tool_calls": [call]})

    server = serve(script)
    decision = Panel([remote(server, provider=provider, tools=[radius])], samples=1).decide(QUESTION, OPTIONS)
    assert (decision.answer, decision.usage.calls) == ("Jupiter", 3)
    assert server.requests[0]["tools"][0]["function"]["name"] == "radius"


def test_endless_tool_calls_end_as_a_failure():
    model = FakeModel(
        lambda prompt: AIMessage(
            "", tool_calls=[{"id": "1", "name": "radius", "args": {"planet": "Jupiter"}}]
        )
    )
    decision = Panel({"a": Agent(model, tools=[radius])}, samples=1).decide(QUESTION, OPTIONS)
    assert "still calling tools" in decision.failures["a"]
    with pytest.raises(UsageError, match="cannot call"):
        Panel([Agent(print, tools=[radius])])


def test_a_langchain_agent_graph_is_an_agent():
    from langchain.agents import create_agent

    call = AIMessage("", tool_calls=[{"id": "1", "name": "radius", "args": {"planet": "Jupiter"}}])
    agent = create_agent(FakeModel({"69,911": says("B"), "": call}), [radius])
    assert Panel([agent], samples=2).decide(QUESTION, OPTIONS).answer == "Jupiter"


async def test_a_thousand_decisions_against_a_failing_server(serve):
    """Every fault carries a vote for (A), and every sound reply a vote for (B) with its question's number."""
    wrong = says("A")
    faults = [
        ServerReply(wrong, delay=60),
        ServerReply(wrong, status=429, headers={"Retry-After": "0"}),
        ServerReply(wrong, status=500, headers={"Retry-After": "soon"}),
        ServerReply(wrong + " And so on." * 20, cut=True),
        ServerReply(raw=b"<html>" + wrong.encode()),
        ServerReply(raw=b'{"choices": []}'),
        ServerReply(raw=b'{"choices": [{"message": {"content": ["(A)"]}}]}'),
        ServerReply(raw=b"data: [1]\n\n\xff\xfe"),
        ServerReply(raw=b"[" * 100_000),
    ]
    attempts = {}

    def script(prompt):
        number = re.search(r"Number \d+", prompt)[0]
        luck = random.Random(f"{prompt}{next(attempts.setdefault(prompt, itertools.count()))}")
        return luck.choice(faults) if luck.random() < 0.45 else f"{number}. {says('B')}"

    server = serve(script)
    panel = Panel(
        [remote(server, name, instructions=name, timeout=1, retries=1, concurrency=200) for name in "abc"],
        samples=1,
    )
    slots = asyncio.Semaphore(100)

    async def decide(number):
        async with slots:
            events = [
                event async for event in panel.aevents(f"Number {number}", OPTIONS, tokens=number % 2 == 0)
            ]
            return events[-1].decision

    decisions = await asyncio.gather(*map(decide, range(1000)))
    for number, decision in enumerate(decisions):
        sound = [turn for turn in decision.transcript if turn.error is None]
        assert len(decision.transcript) == 3
        assert all(turn.text == f"Number {number}. {says('B')}" for turn in sound)
        assert len(decision.failures) == 3 - len(sound)
        assert decision.answer == ("Jupiter" if len(sound) >= 2 else None)
    assert 20 < sum(decision.abstained for decision in decisions) < 500
