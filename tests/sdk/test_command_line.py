import json
import os
import subprocess
import sys

import pytest
from planets import OPTIONS, QUESTION, says
from simulated import simulated

from mapop import Decision, Panel, Profile, UsageError
from mapop.testing import ServerReply

ASK = ["ask", QUESTION, *(part for option in OPTIONS for part in ("-o", option))]


@pytest.fixture
def mapop(tmp_path):
    def run(*arguments, status=0):
        command = [sys.executable, "-m", "mapop", *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env={**os.environ, "COLUMNS": "200"}
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + (done.stderr if status else "")

    return run


def panel_file(folder, server, rest=""):
    agents = "".join(
        f'  {name}: {{model: "vllm:{name}", base_url: "{server.url}"}}\n' for name in ("a0", "a1")
    )
    (folder / "panel.yaml").write_text(f"agents:\n{agents}{rest}")
    return folder / "panel.yaml"


def test_help_loads_no_model_library():
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mapop", "--help"], capture_output=True, text=True
    )
    modules = {line.rpartition("|")[2].strip() for line in loaded.stderr.splitlines()}
    assert "typer" in modules
    assert not modules & {"torch", "transformers", "langgraph", "langchain_core", "numpy"}


def test_ask_prints_bars_or_json(mapop, serve, tmp_path):
    file = panel_file(tmp_path, serve(says("B")), "samples: 2\n")
    shown = mapop(*ASK, "--panel", file)
    assert shown.startswith("Jupiter  (confidence")
    assert "█" in shown
    decision = Decision.from_json(mapop(*ASK, "--panel", file, "--json", "--samples", 3))
    assert (decision.answer, decision.usage.calls) == ("Jupiter", 6)


def test_ask_runs_a_real_local_model(mapop):
    decision = json.loads(mapop(*ASK, "-a", "local:google/flan-t5-small", "--samples", 3, "--json"))
    assert [turn["error"] for turn in decision["transcript"]] == [None] * 3
    assert decision["confidence"] > 0


def test_a_failure_is_shown_as_plain_text(mapop, serve, tmp_path):
    server = serve(ServerReply(raw=b"", status=401, content="[bold]no"))
    shown = mapop(
        "ask", "Why?", "-o", "\x1b[2J[/red]", "-o", "b", "--panel", panel_file(tmp_path, server), status=1
    )
    assert "HTTP 401" in shown
    assert "[bold]no" in shown
    assert "\x1b" not in shown


def test_bad_input_is_one_line(mapop):
    assert mapop("ask", QUESTION, "-o", "Mars", status=2).startswith("Error: Give at least two options")


def test_fit_diagnose_and_eval_on_recorded_replies(mapop, serve, tmp_path):
    (tmp_path / "r.jsonl").write_text("\n".join(map(json.dumps, simulated(90, {"a0": 0.9, "a1": 0.3}))))
    mapop("fit", "r.jsonl", "--out", "profile.json")
    assert Profile.load(tmp_path / "profile.json").labels == 90
    server = serve(models={"a0": says("A"), "a1": says("B")})
    assert (
        Panel.load(panel_file(tmp_path, server, "profile: profile.json\n")).decide(QUESTION, OPTIONS).answer
        == "Mars"
    )
    assert "Redundant agents: a1" in mapop("diagnose", "r.jsonl")
    figures = json.loads(mapop("eval", "r.jsonl", "--fit-on", 40, "--json", "--report", "report.html"))
    assert figures["pop"]["accuracy"][0] > figures["vote"]["accuracy"][0]
    assert {"report.html", "diagnosis.png"} <= {path.name for path in tmp_path.iterdir()}


def test_a_live_eval_pays_once_for_replies_that_methods_share(mapop, serve, tmp_path):
    server = serve(says("B"))
    (tmp_path / "q.csv").write_text("question,A,B,answer\nOne?,x,y,B\nTwo?,x,y,A\n")
    arguments = ["eval", "q.csv", "--panel", panel_file(tmp_path, server, "samples: 1\n")]
    assert "50.0" in mapop(*arguments, "-m", "vote", "-m", "pop")
    assert len(server.requests) == 4
    assert json.loads(mapop(*arguments, "-m", "sparse", "--json"))["sparse"]["calls"] == 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agent: []", "Did you mean 'agents'"),
        (
            "agents:\n  a: {model: 'vllm:m', base_ulr: x}",
            "field 'agents.a': Unknown field 'base_ulr'. Did you mean 'base_url'",
        ),
        ("agents:\n  a: {base_url: x}", "needs `model"),
        ("agents:\n  a: {model: 'vllm:m', api_key_env: NO_SUCH_VARIABLE}", "is not set"),
        ("agents:\n  a: {model: 'vllm:m', timeout: soon}", "timeout must be"),
        (
            "agents: [{model: 'vllm:m', base_url: 'http://127.0.0.1:1'}]\nprotocol: {topology: {m: [n]}}",
            "field 'topology'",
        ),
        ("agents: [{model: 'vllm:m', base_url: 'http://127.0.0.1:1'}]\nprofile: gone.json", "Cannot read"),
        ("agents: 3", "field 'agents'"),
        ("min_confidence:\nsamples: 2", "field 'min_confidence': It has no value"),
    ],
)
def test_a_bad_panel_file_names_the_file_and_field(tmp_path, text, message):
    (tmp_path / "panel.yaml").write_text(text)
    with pytest.raises(UsageError, match=rf"panel\.yaml.*{message}"):
        Panel.load(tmp_path / "panel.yaml")
