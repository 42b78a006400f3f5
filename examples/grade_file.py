"""A jury grades the rows of a CSV file. After an edit, only the edited row is asked again."""

import csv
import tempfile
from pathlib import Path

from mapop import Panel
from mapop.batch import Rows, run_file
from mapop.testing import FakeModel

SUBMISSIONS = """\
id,task,response
1,What is 7 x 8?,56
2,What is the capital of Australia?,Sydney
3,Why is the sky blue?,Because of the air
"""
GRADES = {"pass": "Correct and complete", "fail": "Wrong or incomplete"}
PASS, FAIL = "The answer is (A) pass.", "The answer is (B) fail."

# Fakes stand in for models such as "openai:gpt-4.1-mini". They disagree about the vague response.
jurors = [FakeModel({"Sydney": FAIL, "the air": vague, "": PASS}) for vague in (PASS, FAIL, FAIL)]
jury = Panel(jurors, instructions="Grade the response to the task.", min_confidence=0.8)


def grade(source: Path, out: Path) -> None:
    rows = Rows(source, question="Task: {task}\nResponse: {response}", options=GRADES)
    report = run_file(jury, rows, out)
    print(f"Asked {report.asked} rows and reused {report.reused}, in {report.usage.calls} calls.")
    with out.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            print(f"  {row['response']:20}{row['answer'] or 'for a person':14}{row['confidence']}")


with tempfile.TemporaryDirectory() as folder:
    submissions, graded = Path(folder, "submissions.csv"), Path(folder, "graded.csv")
    submissions.write_text(SUBMISSIONS, encoding="utf-8")
    grade(submissions, graded)
    submissions.write_text(SUBMISSIONS.replace("Sydney", "Canberra"), encoding="utf-8")
    grade(submissions, graded)
