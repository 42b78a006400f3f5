import gzip
import json
import os
import re
import shutil
import subprocess

import pytest
from planets import OPTIONS, QUESTION, says, swayed, voters
from simulated import simulated

from mapop import Panel, UsageError
from mapop.evaluation import evaluate, evaluate_live, load_records, record

SKILLS = {"a0": 0.8, "a1": 0.6, "a2": 0.6}
LETTERED = dict(zip("ABCD", OPTIONS, strict=True))


def test_a_reply_that_cannot_be_read_is_wrong_and_uncovered():
    records = [
        {"question": QUESTION, "options": OPTIONS, "answer": 1, "responses": {"a": says("B")}},
        {"question": "And the reddest?", "options": OPTIONS, "answer": 0, "responses": {"a": "No idea."}},
    ]
    result = evaluate(records, ["vote"])["vote"]
    assert (result.accuracy, result.coverage, result.error, result.brier) == (0.5, 0.5, 0, 0.375)


def test_sweeps_and_fitting_use_separate_questions():
    evaluation = evaluate(
        simulated(120, SKILLS, samples=3), ["pop"], fit_on=40, agents=[1, 3], samples=[1, 3]
    )
    assert (evaluation.fitted_on, len(evaluation.examples)) == (40, 80)
    calls = {name: row["calls"] for name, row in evaluation.figures().items()}
    assert calls == {"pop, a0, x1": 1, "pop, a0, x3": 3, "pop, 3 agents, x1": 3, "pop, 3 agents, x3": 9}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": ["votes"]}, "Did you mean 'vote'"),
        ({"methods": ["isp"]}, "needs a profile"),
        ({"methods": ["sparse"]}, "Run it live"),
        ({"fit_on": 30}, "leaves none"),
        ({"agents": [["a9"]]}, "Unknown agent"),
    ],
)
def test_an_evaluation_that_cannot_run_says_why(settings, message):
    with pytest.raises(UsageError, match=message):
        evaluate(simulated(30, SKILLS), **settings)


def test_a_live_comparison_resumes_from_its_saved_replies(tmp_path):
    agents = {"a": swayed("A", "B"), "b": swayed("A", "B"), "c": swayed("B", "B")}
    panels = {name: Panel(agents, protocol=name) for name in ("vote", "decentralized")}
    questions = [{"question": f"Question {number}?", "options": OPTIONS, "answer": 1} for number in range(4)]
    first = evaluate_live(panels, questions, save=tmp_path)
    assert [(row["accuracy"][0], row["calls"]) for row in first.figures().values()] == [(0, 3), (1, 9)]
    saved = tmp_path / "vote.jsonl"
    saved.write_bytes(saved.read_bytes()[:-30])
    assert evaluate_live(panels, questions, save=tmp_path).figures() == first.figures()
    assert len(agents["a"].prompts) == 4 * 4 + 1
    assert len(load_records(saved)) == 4


def test_saving_replies_never_spoils_another_file(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes")
    with pytest.raises(UsageError, match="something other than saved replies"):
        record(Panel(voters("B")), [{"question": QUESTION}], save=tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "my notes"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mmlu.csv", f'"{QUESTION}",Mars,Jupiter,Venus,Saturn,B\n'),
        ("own.csv", f"\ufeffQuestion;A;B;C;D;Answer\r\n{QUESTION};Mars;Jupiter;Venus;Saturn;b\r\n"),
        ("own.csv", f"question,A,B,C,D,label\n{QUESTION},Mars,Jupiter,Venus,Saturn,jupiter\n"),
        ("own.jsonl.gz", {"question": QUESTION, "options": OPTIONS, "answer": 1}),
        ("own.json", [{"Question": QUESTION, "Options": OPTIONS, "Answer": "Jupiter"}]),
        ("own.jsonl", {"question": QUESTION, "options": OPTIONS, "answer": "B"}),
        ("hellaswag.jsonl", {"question": QUESTION, "context": "", "choices": LETTERED, "answer": "B"}),
        (
            "medmcqa.json",
            {"question": QUESTION, "cop": 2, **{f"op{key.lower()}": text for key, text in LETTERED.items()}},
        ),
        (
            "csqa.jsonl",
            {
                "answerKey": "B",
                "question": {
                    "stem": QUESTION,
                    "choices": [{"label": key, "text": text} for key, text in LETTERED.items()],
                },
            },
        ),
    ],
)
def test_each_layout_loads_as_the_same_question(tmp_path, name, content):
    data = (content if isinstance(content, str) else json.dumps(content)).encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    [loaded] = record(Panel(voters("B")), load_records(tmp_path / name))
    assert (loaded["question"], loaded["options"], loaded["answer"]) == (QUESTION, OPTIONS, 1)


def test_open_and_preference_layouts_load(tmp_path):
    talk = "\n\nHuman: Hi {}\n\nAssistant: {}"
    rows = [
        {"question": "Sum?", "answer": "600 + 600\n#### 1,200"},
        {"problem": "Half?", "answer": "\\frac12"},
    ]
    rows += [{"chosen": talk.format(n, "Kind."), "rejected": talk.format(n, "Rude.")} for n in range(12)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    gsm, math, *preferences = load_records(tmp_path / "rows.jsonl")
    assert (gsm["answer"], math["question"]) == ("1200", "Half?")
    assert {row["options"][row["answer"]] for row in preferences} == {"Assistant: Kind."}
    assert {row["answer"] for row in preferences} == {0, 1}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.jsonl", '{"question": "a"}\n\n{"question": ', "line 3 is not valid JSON"),
        ("q.jsonl", '{"question": "a"}\n{"question": ""}', "line 2: The question is empty"),
        (
            "q.csv",
            "question,A,B,answer\nWhich?,x,y,1",
            "line 2: The answer '1' must be the text or the letter",
        ),
        ("q.json", "[" * 100_000, "nested too deeply"),
        ("q.jsonl.gz", "not zipped", "Cannot read"),
        ("q.jsonl", "", "no questions"),
    ],
)
def test_a_bad_file_names_the_line(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=message):
        load_records(tmp_path / name)


def test_the_report_shows_hostile_text_as_text_in_a_real_browser(tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    attack = "</pre><script>document.title='owned'</script><img src=x> $\\bad{$"
    records = [
        {**each, "question": each["question"] + attack} for each in simulated(30, {attack: 0.7, "b": 0.7})
    ]
    evaluate(records, {"vote": "vote", attack: "pop"}).save_report(tmp_path / "report.html")
    quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
    quiet += " --disable-component-update --disable-sync"
    command = [browser, "--headless", *quiet.split(), f"--user-data-dir={tmp_path / 'browser'}", "--dump-dom"]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    page = subprocess.run(
        [*command, (tmp_path / "report.html").as_uri()], capture_output=True, text=True, check=True
    ).stdout
    assert "<title>mapop evaluation</title>" in page
    assert len(re.findall("<details>", page)) == 30
    assert len(re.findall('<img src="data:image/svg', page)) == 4
    assert '<img src="x"' not in page
