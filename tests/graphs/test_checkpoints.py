import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from planets import IN_DEBATE, OPTIONS, QUESTION, says, voters

from mapop import Agent, Decision, Panel, Protocol, UsageError
from mapop.graphs import builder
from mapop.testing import FakeModel, ServerReply

KEY = "very-secret-key-123"
DEBATE = """
import sys
from mapop import Agent, Panel
agents = {name: Agent(f"vllm:{name}", base_url=sys.argv[1]) for name in ("a", "b", "judge")}
panel = Panel(agents, protocol="judge", samples=2, seed=1, checkpointer=sys.argv[2])
for event in panel.events("Which planet?", ["Mars", "Jupiter"], thread_id="job", tokens=False):
    print(event.decision.to_json() if event.type == "decision" else event.type, flush=True)
"""


@pytest.fixture
def postgres():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        if os.environ.get("CI"):
            pytest.fail("PostgreSQL is not installed")
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start")
        yield f"postgresql://test@127.0.0.1:{port}/postgres"
        run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def sqlite(tmp_path):
    return str(tmp_path / "runs.db")


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_killed_debate_resumes_in_a_new_process_and_repeats_no_finished_call(serve, store, request):
    stalled = []

    def stall_one_sample(prompt):
        if IN_DEBATE in prompt and not stalled:
            stalled.append(prompt)
            return ServerReply(says("B"), delay=120)
        return says("B")

    server = serve(models={"a": says("B"), "b": stall_one_sample, "judge": says("B")})
    command = [sys.executable, "-c", DEBATE, server.url, request.getfixturevalue(store)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
        turns = (line for line in first.stdout if line == "turn\n")
        assert len([next(turns) for _ in range(7)]) == 7
        time.sleep(2)  # A turn is reported just before it is saved.
        first.kill()
    decision = Decision.from_json(subprocess.check_output(command, text=True).splitlines()[-1])
    assert (decision.answer, len(decision.transcript), decision.failures) == ("Jupiter", 10, {})
    assert sorted(Counter(request["seed"] for request in server.requests).values()) == [1] * 9 + [2]


def test_a_thread_returns_its_finished_decision_and_forgets_it_for_a_new_question():
    agents = voters("BB")
    panel = Panel(agents, samples=1, checkpointer=InMemorySaver())
    first = panel.decide(QUESTION, OPTIONS, thread_id="chat")
    assert panel.decide(QUESTION, OPTIONS, thread_id="chat") == first
    second = panel.decide("Is it far?", ["yes", "no"], thread_id="chat")
    assert (second.answer, len(second.transcript), len(agents["a0"].prompts)) == ("no", 2, 2)
    bare = panel.graph.invoke({"question": "How far?"}, {"configurable": {"thread_id": "chat"}})["decision"]
    assert (bare["options"], len(bare["transcript"])) == (None, 2)


def test_a_stored_decision_is_not_reused_under_other_settings(sqlite):
    assert not Panel(voters("BBA"), checkpointer=sqlite).decide(QUESTION, OPTIONS, thread_id="t").abstained
    assert (
        Panel(voters("BBA"), checkpointer=sqlite, min_confidence=0.99)
        .decide(QUESTION, OPTIONS, thread_id="t")
        .abstained
    )


async def test_sync_and_async_savers_both_work_with_numpy_input(sqlite):
    prior = dict.fromkeys(OPTIONS, numpy.float64(0.25))
    with SqliteSaver.from_conn_string(sqlite) as saver:
        first = await Panel(voters("B"), checkpointer=saver).adecide(
            QUESTION, OPTIONS, prior=prior, thread_id="t"
        )
    async with AsyncSqliteSaver.from_conn_string(sqlite) as saver:
        agents = voters("B")
        panel = Panel(agents, checkpointer=saver)
        assert await panel.adecide(QUESTION, OPTIONS, prior=prior, thread_id="t") == first
        assert not agents["a0"].prompts
        with pytest.raises(UsageError, match="adecide"):
            panel.decide(QUESTION, OPTIONS)


def test_an_interrupted_graph_reports_no_decision_and_then_finishes():
    agents = voters("BBB")
    graph = builder(Panel(agents, protocol="judge")).compile(InMemorySaver(), interrupt_after=["history"])
    config = {"configurable": {"thread_id": "t"}}
    results = [graph.invoke({"question": QUESTION, "options": OPTIONS}, config)]
    results += [graph.invoke(None, config), graph.invoke(None, config)]
    assert [bool(result["decision"]) for result in results] == [False, False, True]
    assert [len(model.prompts) for model in agents.values()] == [2, 2, 1]


def test_no_key_is_stored(serve, tmp_path):
    server = serve(models={"a": says("B"), "b": ServerReply(f"Bad key {KEY}", status=401)})
    agents = [
        Agent(model, base_url=server.url, api_key=KEY)
        for model in ("vllm:a", "openai:a", "vllm:b", "openai:b")
    ]
    with Panel(
        agents, protocol="sparse", checkpointer=tmp_path / "runs.db", cache=tmp_path / "cache.db"
    ) as panel:
        panel.decide(QUESTION, OPTIONS)
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"Bad key" in stored
    assert KEY.encode() not in stored


def test_checkpoint_size_is_linear_in_the_rounds(tmp_path):
    def stored_bytes(rounds):
        agents = [FakeModel("Much reasoning. " * 60 + says("B")) for _ in range(5)]
        with Panel(
            agents, protocol=Protocol(rounds=rounds, history="full"), checkpointer=tmp_path / f"{rounds}.db"
        ) as panel:
            panel.decide(QUESTION, OPTIONS)
        sizes = "SELECT sum(length(checkpoint)) + (SELECT sum(length(value)) FROM writes) FROM checkpoints"
        return sqlite3.connect(tmp_path / f"{rounds}.db").execute(sizes).fetchone()[0]

    assert stored_bytes(30) < 11 * stored_bytes(3)
