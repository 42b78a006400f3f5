"""The servers, through the real OpenAI and MCP clients."""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
from enum import Enum
from typing import Literal

import httpx
import openai
import pytest
import uvicorn
from fastapi import FastAPI
from mcp import Client, StdioServerParameters
from planets import OPTIONS, QUESTION, says, voters
from pydantic import BaseModel

from mapop import Agent, Budget, Panel, UsageError
from mapop.serving import mcp_server, openai_app
from mapop.testing import FakeModel

ASK = {"model": "mapop", "messages": [{"role": "user", "content": QUESTION}]}
TOKEN = "a-token-for-these-tests"


@pytest.fixture
async def host():
    """Runs an app on loopback, and gives an OpenAI client for it."""
    running = []

    async def start(app, key="unused", prefix=""):
        server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="warning", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        while not server.started:
            await asyncio.sleep(0.01)
        url = f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}{prefix}/v1"
        running.append((server, thread, openai.AsyncOpenAI(base_url=url, api_key=key)))
        return running[-1][-1]

    yield start
    for server, thread, client in running:
        await client.close()
        server.should_exit = True
        thread.join()


def app_of(letters="BBB", *arguments, **settings):
    return openai_app(Panel(voters(letters), samples=1), *arguments, **settings)


async def post(app, peer="127.0.0.1", path="/v1/chat/completions", **request):
    """A request straight to the app, with no socket."""
    transport = httpx.ASGITransport(app, client=(peer, 1))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost:8400") as client:
        return await client.post(path, **request)


async def test_a_chat_gets_the_answer_and_the_decision(host):
    agents = voters("BBA")
    client = await host(openai_app(Panel(agents, samples=1), name="jury"))
    messages = [
        {"role": "developer", "content": "Be exact."},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "tool_call_id": "1", "content": "A table of masses"},
        {"role": "user", "content": [{"type": "text", "text": QUESTION}]},
    ]
    reply = await client.chat.completions.create(
        model="x", messages=messages, extra_body={"options": OPTIONS}
    )
    assert reply.choices[0].message.content == reply.decision["answer"] == "Jupiter"
    assert sum(reply.decision["probabilities"].values()) == pytest.approx(1)
    assert reply.usage.total_tokens > reply.usage.completion_tokens > 0
    assert all(text in agents["a0"].prompts[0] for text in ("Be exact.", "A table of masses", QUESTION))
    assert [model.id async for model in client.models.list()] == [(await client.models.retrieve("jury")).id]


async def test_a_stream_shows_votes_before_the_slow_agent_has_replied(host):
    seen = threading.Event()
    agents = {"quick": FakeModel(says("B")), "slow": lambda prompt: says("B") if seen.wait(30) else says("A")}
    client = await host(openai_app(Panel(agents, samples=1), OPTIONS))
    votes = []
    async with client.chat.completions.stream(**ASK, stream_options={"include_usage": True}) as stream:
        async for event in stream:
            if event.type == "chunk" and event.chunk.choices:
                votes += event.chunk.choices[0].delta.model_extra.values()
                if votes:
                    seen.set()
        final = await stream.get_final_completion()
    assert votes == ["quick: (B) Jupiter\n", "slow: (B) Jupiter\n"]
    assert (final.choices[0].message.content, final.choices[0].finish_reason) == ("Jupiter", "stop")
    assert final.usage.total_tokens > 0


class Planet(Enum):
    MARS = "Mars"
    JUPITER = "Jupiter"


class Pick(BaseModel):
    planet: Planet
    confidence: float


class Verdict(BaseModel):
    passed: bool


class Stars(BaseModel):
    stars: Literal[1, 2, 3] | None


async def test_a_response_format_gives_the_options(host):
    async def parsed(client, schema):
        return (await client.chat.completions.parse(**ASK, response_format=schema)).choices[0].message

    sure, tied = await host(app_of("BBB")), await host(app_of("AB"))
    pick = (await parsed(sure, Pick)).parsed
    assert (pick.planet, 0.5 < pick.confidence < 1) == (Planet.JUPITER, True)
    assert (await parsed(sure, Verdict)).parsed.passed is False
    assert (await parsed(sure, Stars)).parsed.stars == 2
    assert (await parsed(tied, Stars)).parsed.stars is None
    assert "not sure" in (await parsed(tied, Pick)).refusal
    reply = await sure.chat.completions.create(
        **ASK, response_format={"type": "json_object"}, extra_body={"options": OPTIONS}
    )
    assert json.loads(reply.choices[0].message.content)["answer"] == "Jupiter"


def schema(of):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": of}}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "user", "content": " "}]}, "empty"),
        ({"messages": [{"role": "king", "content": "Hi"}]}, "messages.0.role"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "no images"),
        ({"options": ["only"]}, "at least two"),
        ({"options": "a,b"}, "must be a list"),
        ({"options": [["a"], "b"]}, "must be text"),
        ({"options": OPTIONS, "prior": {"Pluto": 1}}, "Pluto"),
        ({"n": 2}, "n: "),
        ({"tool_choice": "required"}, "tools"),
        ({"response_format": {"type": "xml"}}, "response_format must"),
        (schema({"properties": {"essay": {"type": "string"}}}), "'essay' is not an enum"),
        (schema({"properties": {"a": {"type": "boolean"}, "b": {"type": "boolean"}}}), "2 properties"),
        (schema({"$ref": "#"}), "refers to nothing"),
        ({**schema({"enum": ["a", "b"]}), "options": ["a", "c"]}, "same choices"),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
async def test_a_bad_request_names_its_cause_and_costs_nothing(change, cause, stream):
    agents = voters("B")
    response = await post(openai_app(Panel(agents)), json={**ASK, "stream": stream, **change})
    assert (response.status_code, agents["a0"].prompts) == (400, [])
    assert cause in response.json()["error"]["message"]


JSON = {"content-type": "application/json"}


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"content": "{", "headers": JSON}, 400),
        ({"content": '{"options": ' + "[" * 100_000, "headers": JSON}, 400),
        ({"content": " " * 4_000_001, "headers": JSON}, 413),
        ({"content": json.dumps(ASK), "headers": {"content-type": "text/plain"}}, 415),
        ({"json": ASK, "headers": {"origin": "https://pages.example"}}, 403),
        ({"json": ASK, "headers": {"origin": "http://localhost:3000"}}, 403),
        ({"json": ASK, "headers": {"origin": "null"}}, 403),
        ({"json": ASK, "headers": {"host": "localhost.pages.example:8400"}}, 403),
        ({"json": ASK, "peer": "192.0.2.1"}, 403),
        ({"json": ASK, "path": "/v1/responses"}, 404),
        ({"json": ASK, "path": "/v1/models"}, 405),
    ],
    ids=range(11),
)
async def test_the_guards_refuse_in_openais_shape(request_, status):
    agents = voters("B")
    response = await post(openai_app(Panel(agents)), **request_)
    assert (response.status_code, agents["a0"].prompts) == (status, [])
    assert set(response.json()["error"]) == {"message", "type", "param", "code"}


async def test_a_token_guards_a_mounted_app(host):
    site = FastAPI()
    site.mount("/panel", app_of("B", OPTIONS, token=TOKEN))
    client = await host(site, TOKEN, "/panel")
    assert (await client.chat.completions.create(**ASK)).choices[0].message.content == "Jupiter"
    stranger = client.with_options(api_key=TOKEN[:-1])
    with pytest.raises(openai.AuthenticationError):
        await stranger.chat.completions.create(**ASK)
    with pytest.raises(openai.AuthenticationError):
        await stranger.models.list()
    with pytest.raises(UsageError, match="16 or more"):
        app_of(token="")


@pytest.mark.parametrize("stream", [False, True])
async def test_no_reply_is_a_5xx_that_the_client_does_not_multiply(host, stream):
    model = FakeModel(RuntimeError("bad key sk-abcdefghijklmnop"))
    client = await host(openai_app(Panel([model], samples=1)))
    with pytest.raises(openai.InternalServerError, match="bad key") as raised:
        await client.chat.completions.create(**ASK, stream=stream)
    assert (raised.value.status_code, len(model.prompts)) == (502, 1)
    assert "sk-abc" not in str(raised.value)


async def test_a_failure_after_the_first_vote_is_raised_from_the_stream(host):
    agents = [FakeModel(says("B")), FakeModel(RuntimeError("down"))]
    client = await host(openai_app(Panel(agents, samples=1), OPTIONS))
    with pytest.raises(openai.APIError, match="1 of 2 agents"):
        [chunk async for chunk in await client.chat.completions.create(**ASK, stream=True)]


async def test_a_spent_budget_is_a_429():
    app = openai_app(Panel(voters("B"), samples=1, run_budget=Budget(calls=1)), OPTIONS)
    assert [(await post(app, json=ASK)).status_code for _ in range(2)] == [200, 429]


class Stuck:
    """An agent that never replies, and notes when it is cancelled."""

    def __init__(self):
        self.asked, self.cancelled = threading.Event(), threading.Event()
        self.panel = Panel([self.reply], samples=1)

    async def reply(self, prompt):
        self.asked.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.cancelled.set()

    async def abandon(self, request):
        request.cancel()
        await asyncio.wait([request])
        assert await asyncio.to_thread(self.cancelled.wait, 30)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_client_that_leaves_cancels_its_decision(host, stream):
    stuck = Stuck()
    client = await host(openai_app(stuck.panel, max_requests=1))
    request = asyncio.create_task(client.chat.completions.create(**ASK, stream=stream))
    assert await asyncio.to_thread(stuck.asked.wait, 30)
    with pytest.raises(openai.RateLimitError):
        await client.with_options(max_retries=0).chat.completions.create(**ASK)
    await stuck.abandon(request)


async def test_200_clients_at_once_each_get_their_own_answer(host):
    everyone = asyncio.Barrier(200)

    async def echo(prompt):
        await everyone.wait()
        return f"The answer is {re.search(r'Say ([0-9]+)', prompt)[1]}."

    panel = Panel([Agent(echo, concurrency=200)], samples=1)
    client = (await host(openai_app(panel))).with_options(max_retries=0)

    async def ask(number):
        chat = {"model": "mapop", "messages": [{"role": "user", "content": f"Say {number}"}]}
        if number % 2:
            return (await client.chat.completions.create(**chat)).choices[0].message.content
        chunks = await client.chat.completions.create(**chat, stream=True)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in chunks])

    assert await asyncio.gather(*map(ask, range(200))) == list(map(str, range(200)))


@pytest.fixture
def panel_file(serve, tmp_path):
    path = tmp_path / "panel.yaml"
    path.write_text(f"samples: 1\nagents:\n  a: {{model: 'vllm:a', base_url: '{serve(says('B')).url}'}}\n")
    return str(path)


def test_the_serve_command(panel_file):
    command = [sys.executable, "-m", "mapop", "serve", "--panel", panel_file, "--port", "0"]
    without_token = {name: value for name, value in os.environ.items() if name != "MAPOP_TOKEN"}
    refused = subprocess.run(
        [*command, "--host", "0.0.0.0"], env=without_token, capture_output=True, text=True
    )
    assert (refused.returncode, "MAPOP_TOKEN" in refused.stderr) == (2, True)

    environment = {**os.environ, "MAPOP_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            banner = next(line for line in server.stderr if "Serving" in line)
            with openai.OpenAI(
                base_url=re.search(r"http://127.0.0.1:\S+", banner)[0], api_key=TOKEN
            ) as client:
                reply = client.chat.completions.create(**ASK, extra_body={"options": OPTIONS})
        finally:
            server.terminate()
        assert TOKEN not in banner + server.stderr.read()
    assert reply.choices[0].message.content == "Jupiter"


async def test_the_mcp_command(panel_file):
    heard = []

    async def on_progress(progress, total, message):
        heard.append(message)

    command = StdioServerParameters(
        command=sys.executable, args=["-m", "mapop", "mcp", "--panel", panel_file]
    )
    async with Client(command) as client:
        [tool] = (await client.list_tools()).tools
        asked = {"question": QUESTION, "options": OPTIONS}
        result = await client.call_tool(tool.name, asked, progress_callback=on_progress)
        refused = await client.call_tool(tool.name, {**asked, "options": ["only"]})
    assert set(tool.input_schema["properties"]) == {"question", "options"}
    assert result.structured_content["answer"] == json.loads(result.content[0].text)["answer"] == "Jupiter"
    assert heard == ["Heard from a"]
    assert (refused.is_error, "at least two" in refused.content[0].text) == (True, True)


async def test_an_mcp_tool_with_fixed_options_tells_failure_from_doubt():
    agents = [FakeModel({"tie": says(letter), "": RuntimeError("down")}) for letter in "AB"]
    async with Client(mcp_server(Panel(agents, samples=1), Planet, name="route")) as client:
        [tool] = (await client.list_tools()).tools
        tied = await client.call_tool("route", {"question": "A tie?"})
        failed = await client.call_tool("route", {"question": "Up?"})
    assert (list(tool.input_schema["properties"]), "Mars, Jupiter" in tool.description) == (
        ["question"],
        True,
    )
    assert (tied.is_error, tied.structured_content["answer"]) == (False, None)
    assert (failed.is_error, "down" in failed.content[0].text) == (True, True)


async def test_a_cancelled_mcp_call_cancels_its_decision():
    stuck = Stuck()
    async with Client(mcp_server(stuck.panel)) as client:
        request = asyncio.create_task(client.call_tool("ask_panel", {"question": QUESTION}))
        assert await asyncio.to_thread(stuck.asked.wait, 30)
        await stuck.abandon(request)
