"""The README, the docs and the examples, run as a reader would run them."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [code for kind, code in BLOCK.findall(page.read_text()) if kind == language]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_a_pages_snippets_run_and_print_what_it_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for text in blocks(page, "yaml"):
        if named := re.match(r"# (\S+\.yaml)", text):
            Path(named[1]).write_text(text)
    namespace = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), namespace)
    printed = capsys.readouterr().out
    for shown in blocks(page, "output"):
        assert shown in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_runs(example, tmp_path):
    environment = {**os.environ, "MAPOP_QUICK": "1"}
    done = subprocess.run(
        [sys.executable, example],
        cwd=tmp_path,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip()


def test_langgraph_json_names_a_graph_that_decides(serve, tmp_path, monkeypatch):
    agents = [{"model": "vllm:m", "base_url": serve("The answer is (B).").url}]
    (tmp_path / "panel.yaml").write_text(json.dumps({"agents": agents}))
    monkeypatch.setenv("MAPOP_PANEL", str(tmp_path / "panel.yaml"))
    file, name = json.loads((ROOT / "langgraph.json").read_text())["graphs"]["panel"].split(":")
    graph = runpy.run_path(str(ROOT / file))[name]
    assert "question" in graph.get_input_jsonschema()["properties"]
    assert graph.invoke({"question": "Which?", "options": ["x", "y"]})["decision"]["answer"] == "y"
