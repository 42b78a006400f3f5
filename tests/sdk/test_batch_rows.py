"""Files as people save them give the same rows."""

import csv
import datetime
import json
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mapop import UsageError
from mapop.batch import Rows

ASKED = [("Largest, by mass?", ["Mars", "Jupiter"]), ("Où?", ["Lyon", "Nice"])]


def read(folder, text, name="q.csv", **how):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return list(Rows(folder / name, **how))


def asked(rows):
    return [row.problem or (row.question, row.options) for row in rows]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        'question,A,B\n"Largest, by mass?",Mars,Jupiter\nOù?,Lyon,Nice',
        '\ufeff"Question";A;B\r\nLargest, by mass?;Mars;Jupiter\r\n;;\r\nOù?;Lyon;Nice\r\n',
        "sep=;\n QUESTION ;a;b;c\nLargest, by mass?;Mars;Jupiter;\nOù?;Lyon;Nice\n",
        "Quiz\t\t\n\nPrompt\tOption 2\tOption 1\nLargest, by mass?\tJupiter\tMars\nOù?\tNice\tLyon\n",
        'question, choice_a, choice_b, N\r"Largest, by mass?", Mars, Jupiter, 1\rOù?, Lyon, Nice, 2\r',
        'text,options\n"Largest, by mass?",Mars | Jupiter\nOù?,"Lyon\nNice"\n',
        ',question,choices\n0,"Largest, by mass?","[\'Mars\', \'Jupiter\']"\n1,Où?,"[""Lyon"", ""Nice""]"\n',
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    assert asked(read(tmp_path, text)) == ASKED


@given(
    st.lists(st.text('ab ,;"\n\t|é', min_size=1).map(lambda text: f"<{text}>"), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_a_csv_writer(tmp_path_factory, questions, delimiter):
    path = tmp_path_factory.mktemp("rows") / "q.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "question"), *enumerate(questions)])
    assert [row.question for row in Rows(path)] == questions


def test_a_bad_row_spoils_only_itself(tmp_path):
    rows = read(
        tmp_path,
        'question,A,B\n"two\nlines",x,y\n"unclosed,x,y\nfine,x,y\nwith, comma,x,y\n'
        ',x,y\none,x,\ntwins,x,x\n"ok",x,y\n',
    )
    assert [row.line for row in rows if not row.problem] == [2, 5, 10]
    problems = {row.line: row.problem for row in rows}
    for line, cause in {4: "quote", 6: "4 cells", 7: "empty", 8: "two options", 9: "Duplicate"}.items():
        assert cause in problems[line]


def test_a_plain_list_keeps_its_commas_and_quotes(tmp_path):
    lines = ["Red, or blue?", '"Hamlet" is by whom?']
    assert [row.question for row in read(tmp_path, "\n".join(["Question", *lines]))] == lines


@pytest.mark.parametrize("cell", ['"red, dark blue"', "['red' 'blue']", "\"['red' 'blue', 'green']\""])
def test_ambiguous_options_are_not_guessed(tmp_path, cell):
    [row] = read(tmp_path, f"question,options\nWhich?,{cell}\n")
    assert "Cannot tell the options apart" in row.problem


def test_a_template_fills_in_cells_as_text(tmp_path):
    text = "Task,Model reply,A,B\nAdd,{task} {0.__class__},1,2\n"
    [row] = read(tmp_path, text, question="{task}: {model_reply}", options=["pass", "fail"])
    assert (row.question, row.options) == ("Add: {task} {0.__class__}", ["pass", "fail"])
    assert row.get("label", "a") == "1"


def test_other_encodings_are_named_not_guessed(tmp_path):
    saved = "question\nOù?\n".encode("cp1252")
    with pytest.raises(UsageError, match="--encoding cp1252"):
        read(tmp_path, saved)
    assert read(tmp_path, saved, encoding="cp1252")[0].question == "Où?"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("q.csv", "", "empty"),
        (
            "q.csv",
            "utterance,label\nIs it on?,question\nHi,greeting\n",
            "no column named 'question'.*utterance",
        ),
        ("q.csv", "question,Question\na,b\n", "more than one column"),
        ("q.csv", "question\n" + "x" * 4_000_001, "Line 2 .* over 4,000,000"),
        ("q.csv", "question" + ",x" * 1_000, "limit is 1,000"),
        ("q.csv", "question,id\n" + 'a","b\n' * 3_000, "too many unclosed quotes"),
        ("q.jsonl", '[\n"a"\n]', "one JSON object on each line"),
        ("q.xlsx", "question\n", "not a workbook"),
        ("q.pdf", "question\n", "must end in"),
    ],
    ids=range(9),
)
def test_an_unusable_file_is_refused_with_the_cause(tmp_path, name, text, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, text, name)


def test_jsonl_takes_chats_and_described_options(tmp_path):
    chat = [{"role": "user", "content": "Hello"}, {"role": "user", "content": "Which?"}]
    lines = [
        json.dumps({"messages": chat, "options": {"a": "first", "b": "second"}}),
        "",
        '{"question": ',
        json.dumps({"Question": "Which?", "choices": {"label": ["A", "B"], "text": ["x", "y"]}}),
        '{"question": "Deep", "extra": ' + "[" * 60 + "]" * 60 + "}",
        json.dumps({"question": {"text": "An object"}}),
    ]
    first, broken, labelled, deep, nested = read(tmp_path, "\ufeff" + "\r\n".join(lines), "q.jsonl")
    assert "User: Hello" in first.question
    assert first.options == {"a": "first", "b": "second"}
    assert (broken.line, "not valid JSON" in broken.problem) == (3, True)
    assert labelled.options == ["x", "y"]
    assert "nested" in deep.problem
    assert "text or a list" in nested.problem


def test_a_workbook_is_read_as_its_user_sees_it(tmp_path):
    data = [
        ["Quiz"],
        [],
        ["Question", "A", "B"],
        ["When?", datetime.datetime(2024, 3, 1), 1999, "a note beside"],
        ["Share?", 0.25, 0],
        ["Never computed?", "=1+1", 3],
        ["#REF!", 1, 2],
    ]
    path = workbook(tmp_path / "q.xlsx", About=[["Read me"]], Data=data, More=[["question"], ["Other?"]])
    book = openpyxl.load_workbook(path)
    book["Data"]["B5"].number_format = "0%"
    book.save(path)
    when, share, formula, error = Rows(path)
    assert (when.line, when.options) == (4, ["2024-03-01", "1999"])
    assert "a note beside" in when.cells.values()
    assert share.options == ["25%", "0"]
    assert "has no result" in formula.problem
    assert "#REF!" in error.problem
    assert asked(Rows(path, sheet="More")) == [("Other?", None)]
    with pytest.raises(UsageError, match="Did you mean 'More'"):
        Rows(path, sheet="Mor")


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path):
    path = workbook(tmp_path / "q.xlsx", Data=[["question"], ["Why?"]])
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/padding.xml", "w") as part,
    ):
        for _ in range(201):
            part.write(bytes(1_000_000))
    with pytest.raises(UsageError, match=r"unpacked.*limit is 200,000,000"):
        Rows(path)
