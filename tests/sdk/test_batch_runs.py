"""Runs over files: the output, resuming, and what is never lost."""

import csv
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest
from planets import says

from mapop import Budget, Panel, UsageError
from mapop.batch import Rows, run_file, run_file_on_ray, stored_decisions
from mapop.testing import FakeModel, ServerReply

FORMATS = Path(__file__).parents[1] / "formats"


def numbers(prompts):
    return sorted({int(number) for prompt in prompts for number in re.findall(r"Is (\d+)", prompt)})


def parity(prompt):
    return says("AB"[numbers([prompt])[0] % 2])


def questions(path, numbers_):
    path.write_text("id,question,A,B\n" + "".join(f"{n},Is {n} even or odd?,even,odd\n" for n in numbers_))
    return path


def table(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def assert_right(path, numbers_):
    expected = [(str(n), ("even", "odd")[n % 2]) for n in numbers_]
    assert [(row["id"], row["answer"]) for row in table(path)] == expected


def jury(script=parity, **settings):
    model = FakeModel(script)
    return Panel({"a": model}, **{"samples": 1, **settings}), model.prompts


def panel_file(path, server, more=""):
    path.write_text(f"samples: 1\n{more}agents:\n  a: {{model: 'vllm:a', base_url: '{server.url}'}}\n")
    return path


def asked_of(server):
    return numbers(request["messages"][-1]["content"] for request in server.requests)


def command(*arguments):
    return [sys.executable, "-m", "mapop", "run", *map(str, arguments)]


@pytest.fixture
def source(tmp_path):
    return questions(tmp_path / "q.csv", range(6))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.csv"


def test_the_output_keeps_columns_order_and_dialect(source, out):
    source.write_text("\ufeffid;Question;A;B;answer\n2;Is 2?;even;odd;A\n9;;even;odd;B\n1;Is 1?;even;odd;B\n")
    report = run_file(jury()[0], source, out)
    first, bad, last = table(out, delimiter=";")
    assert out.read_bytes().startswith("\ufeffid;Question;A;B;answer;panel_answer;confidence".encode())
    assert (first["answer"], first["panel_answer"], last["panel_answer"]) == ("A", "even", "odd")
    assert 0.5 < float(first["confidence"]) <= 1
    assert (bad["id"], bad["status"], bad["note"]) == ("9", "bad row", "Line 3: The question is empty.")
    assert report.problems == [(3, "The question is empty.")]
    assert not report.complete


def test_resume_goes_by_content(source, out):
    panel, _ = jury(lambda prompt: RuntimeError("down") if "Is 4" in prompt else parity(prompt))
    assert run_file(panel, source, out).statuses == {"answered": 5, "failed": 1}
    assert "down" in table(out)[4]["note"]

    edited = [7, 5, 4, 30, 1, 0, 7]
    panel, prompts = jury()
    report = run_file(panel, questions(source, edited), out)
    assert (numbers(prompts), len(prompts), report.reused, report.complete) == ([4, 7, 30], 3, 4, True)
    assert_right(out, edited)
    # Rows that left the file are still in the journal.
    assert run_file(panel, questions(source, range(6)), out).usage.calls == 0


def test_another_panel_asks_again_and_keeps_the_first_panels_work(source, out):
    run_file(jury()[0], source, out)
    assert run_file(jury(instructions="Be brief.")[0], source, out).asked == 6
    assert run_file(jury()[0], source, out).asked == 0


def test_rows_with_a_failed_agent_are_retried_only_on_request(source, out):
    def trio(third, others=parity):
        return Panel({"a": FakeModel(others), "b": FakeModel(others), "c": FakeModel(third)}, samples=1)

    down = RuntimeError("down")
    assert run_file(trio(down), source, out).partial == 6
    assert run_file(trio(parity), source, out).asked == 0
    run_file(trio(down, down), source, out, retry_partial=True)
    assert_right(out, range(6))
    assert "c failed" in table(out)[0]["note"]
    run_file(trio(parity), source, out, retry_partial=True)
    assert table(out)[0]["note"] == ""


def test_a_runs_budget_holds_and_is_spent_on_whole_rows(source, out):
    questions(source, range(40))
    finished = 0
    for _ in range(2):
        agents = {"a": FakeModel(parity), "b": FakeModel(parity)}
        panel = Panel(agents, samples=1, protocol={"rounds": 2, "stop": None}, run_budget=Budget(calls=42))
        report = run_file(panel, source, out)
        assert sum(len(model.prompts) for model in agents.values()) <= 42
        finished += 10
        assert (report.stopped, report.statuses["answered"]) == ("budget", finished)
        assert report.statuses["unfinished"] == finished // 10


def test_a_row_stopped_by_its_own_budget_is_finished(source, out):
    limits = {"budget": Budget(calls=1), "run_budget": Budget(calls=100)}
    panel, _ = jury(protocol={"rounds": 2, "stop": None}, **limits)
    assert run_file(panel, source, out).complete
    assert table(out)[0]["note"] == "Stopped by the budget."
    assert run_file(panel, source, out).asked == 0


def test_a_run_stops_when_every_row_fails_and_new_rows_go_first_next_time(source, out):
    questions(source, range(130))
    panel, _ = jury(lambda prompt: parity(prompt) if numbers([prompt])[0] >= 120 else ValueError("refused"))
    first = run_file(panel, source, out, concurrency=1)
    assert (first.stopped, first.statuses) == ("failures", {"failed": 100, "not run": 30})
    assert run_file(panel, source, out, concurrency=1).statuses["answered"] == 10


def test_nothing_of_the_users_is_overwritten_by_mistake(source, out, tmp_path):
    panel, prompts = jury()
    (tmp_path / "link.csv").symlink_to(source)
    out.write_text("precious")
    for target, cause in (
        (source, "is the input"),
        (tmp_path / "link.csv", "is the input"),
        (out, "no earlier"),
    ):
        with pytest.raises(UsageError, match=cause):
            run_file(panel, source, target, overwrite=target != out)
    with pytest.raises(UsageError, match="folder that exists"):
        run_file(panel, source, tmp_path / "missing" / "out.csv")
    assert (out.read_text(), prompts) == ("precious", [])

    run_file(panel, source, out, overwrite=True)
    with pytest.raises(UsageError, match="another file"):
        run_file(panel, questions(tmp_path / "other.csv", [50]), out)
    out.write_text(corrected := out.read_text().replace("answered", "checked"))
    with pytest.raises(UsageError, match="has changed"):
        run_file(panel, source, out)
    assert (out.read_text(), len(prompts)) == (corrected, 6)


def test_an_output_saved_during_the_run_is_kept_and_so_are_the_decisions(source, out):
    panel, _ = jury()
    with pytest.raises(UsageError, match="has changed"):
        run_file(panel, source, out, on_progress=lambda report: out.write_text("saved meanwhile"))
    assert out.read_text() == "saved meanwhile"
    assert run_file(panel, source, out, overwrite=True).reused == 6


def test_an_interrupt_writes_the_rows_so_far(source, out):
    def interrupt(report):
        if report.asked == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_file(jury()[0], source, out, concurrency=1, on_progress=interrupt)
    assert [row["status"] for row in table(out)] == ["answered"] * 2 + ["not run"] * 4


def test_a_killed_run_loses_no_finished_row_and_a_second_run_is_refused(source, out, tmp_path, serve):
    stuck = threading.Event()

    def script(prompt):
        if "Is 4" in prompt and not stuck.is_set():
            stuck.set()
            return ServerReply(delay=300)
        return parity(prompt)

    server = serve(script)
    arguments = command(source, "--out", out, "--panel", panel_file(tmp_path / "p.yaml", server))
    with subprocess.Popen([*arguments, "--concurrency", "1"]) as first:
        try:
            assert stuck.wait(120)
            with pytest.raises(UsageError, match="Another run"):
                run_file(jury()[0], source, out)
        finally:
            first.kill()
    # Half a write, in the journal's log and in the output's draft.
    with (tmp_path / "out.csv.journal-wal").open("ab") as log:
        log.write(b"torn" * 300)
    (tmp_path / ".out.csv.draft").write_text("id,quest")
    server.requests.clear()
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert asked_of(server) == [4, 5]
    assert "6 answered. Reused 4; 2 calls" in done.stdout
    assert_right(out, range(6))
    assert {path.name for path in tmp_path.iterdir()} == {"q.csv", "p.yaml", "out.csv", "out.csv.journal"}


def test_the_command_reports_bad_rows_by_line_and_exits_with_one(source, out, tmp_path, serve):
    source.write_text("ticket\nIs 1?\n#REF!\n")
    panel = panel_file(tmp_path / "p.yaml", serve(parity))
    arguments = command(source, "--out", out, "--panel", panel, "--question", "ticket", "-o", "e", "-o", "o")
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert (done.returncode, table(out)[0]["answer"]) == (1, "o")
    assert "Line 3: A cell holds the spreadsheet error" in done.stderr


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=A1", "\r\n=A1", "-1-cmd|x"]


def test_no_cell_becomes_a_formula_and_numbers_stay_numbers(tmp_path, out):
    source, texts = tmp_path / "q.jsonl", [*FORMULAS, "-5", "-0.25", "007", "bell\x07"]
    rows = ({"question": f"Is 0? {text}", "options": [text, "no"], "=head": text} for text in texts)
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    for name in ("out.csv", "out.xlsx", "out.jsonl"):
        assert run_file(jury()[0], source, tmp_path / name).complete

    escaped = [f"'{text}" if text in FORMULAS else text for text in texts]
    assert [row["'=head"] for row in table(out)] == escaped
    assert [row["answer"] for row in table(out)][::7] == ["'=1+1", "-5"]
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert not [cell for row in sheet for cell in row if cell.data_type == "f"]
    assert [cell.value for cell in sheet["D"][-5:]] == ["-1-cmd|x", -5, -0.25, "007", "bell\ufffd"]
    written = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [row["=head"] for row in written] == texts


def test_stored_decisions_give_transcripts_for_fitting(source, out):
    run_file(jury()[0], source, out)
    records = [decision.to_record(row.get("A")) for row, decision in stored_decisions(source, out)]
    assert [record["responses"] for record in records[:2]] == [{"a": [says("A")]}, {"a": [says("B")]}]


def test_the_first_journal_format_opens_and_a_later_one_is_refused(source, out, tmp_path):
    journal = shutil.copy(FORMATS / "batch-v1.journal", tmp_path / "out.csv.journal")
    assert [decision.answer for _, decision in stored_decisions(Rows(source), out)] == ["even", "odd"]
    with closing(sqlite3.connect(journal)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(UsageError, match="not a journal of version 1"):
        run_file(jury()[0], source, out)


def test_a_file_in_the_journals_place_is_left_alone(source, out, tmp_path):
    (diary := tmp_path / "out.csv.journal").write_text("Dear diary, " * 100)
    with pytest.raises(UsageError, match="Cannot use the journal"):
        run_file(jury()[0], source, out)
    assert diary.read_text() == "Dear diary, " * 100


def test_ray_goes_on_from_a_local_run_and_saves_each_row_as_it_finishes(source, out, tmp_path, serve):
    stuck = set()

    def script(prompt):
        # The last row of each worker's block, the first time that it is asked.
        if (number := numbers([prompt])[0]) in {13, 21} - stuck:
            stuck.add(number)
            return ServerReply(delay=300)
        return parity(prompt)

    server = serve(script)
    panel = panel_file(tmp_path / "p.yaml", server)
    run_file(Panel.load(panel), source, out)
    questions(source, range(22))
    code = """
from mapop.batch import run_file_on_ray
def stop(report):
    if report.asked == 14:
        raise KeyboardInterrupt
try:
    run_file_on_ray("p.yaml", "q.csv", "out.csv", concurrency=2, on_progress=stop)
except KeyboardInterrupt:
    print("interrupted")
"""
    stopped = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (stopped.returncode, "interrupted" in stopped.stdout) == (0, True), stopped.stderr
    assert [row["id"] for row in table(out) if row["status"] == "not run"] == ["13", "21"]
    stuck.update({13, 21})
    server.requests.clear()

    done = subprocess.run(command(source, "--out", out, "--panel", panel, "--ray", 2), capture_output=True)
    assert done.returncode == 0, done.stderr
    assert (asked_of(server), len(server.requests)) == ([13, 21], 2)
    assert_right(out, range(22))


def test_ray_refuses_a_budget_for_the_run(source, out, tmp_path, serve):
    panel = panel_file(tmp_path / "p.yaml", serve(parity), "run_budget: {calls: 5}\n")
    with pytest.raises(UsageError, match="cannot be held across Ray workers"):
        run_file_on_ray(panel, source, out)
