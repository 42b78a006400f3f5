"""What a reply is read as."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapop import pool, read_answer
from mapop.scoring import Question, read_by_rule, read_replies

P = "Which planet is the largest?"
PLANETS = ["Mars", "Jupiter", "Venus", "Saturn"]
ASKED = Question(text=P, options=tuple(PLANETS))


def cases(name):
    lines = (Path(__file__).parent / "replies" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def read(case):
    return read_answer(case["response"], case["question"], case["options"])


@pytest.mark.parametrize("case", cases("reported"), ids=lambda case: case["kind"])
def test_a_reply_of_each_kind_that_users_report(case):
    assert read(case) == case["expected"]


@pytest.mark.parametrize("name", ["development", "held-out"])
def test_most_hard_replies_are_read_rightly_and_few_wrongly(name):
    pairs = [(read(case), case["expected"]) for case in cases(name)]
    assert sum(answer == expected for answer, expected in pairs) >= 0.85 * len(pairs)
    assert sum(answer not in (expected, None) for answer, expected in pairs) <= 0.05 * len(pairs)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("The answer is B. Many would guess D.", 1),
        ("B, by a long way.", 1),
        ("Antwort: Am größten ist Option B.", 1),
        ("**Answer:** $B$", 1),
        ("Answer: Cannot say.", None),
        ("The answer is (A) or (B).", None),
        ("The answer is (X).", None),
        ("The answer is (X) Jupiter.", 1),
        ('Thought: it is big.\nAction: Answer("B")', 1),
        ('{"step_by_step": "The answer is not "C", surely", "answer_choice": "B. Jupiter"', 1),
        ("The answer is (B).\n\nQuestion: Which is red?\nThe answer is (A).", 1),
        ("Question: Which planet is the largest?\nThe answer is (B).", 1),
        ('"The answer is (B)."', 1),
        ("Saturn has rings. " * 200 + "So the answer is Jupiter.", 1),
    ],
)
def test_rules_read_these_without_a_model(reply, expected):
    assert read_by_rule(reply, ASKED).answer == expected


def test_a_long_reply_is_read_by_its_end():
    assert read_answer("Saturn has rings. " * 200 + "So the largest is Jupiter.", P, PLANETS) == 1


@pytest.mark.parametrize("wording", ["The answer is ({}).", "{}", "Answer: {}", "I pick option {}."])
def test_every_label_of_a_hundred_options_is_read_back(wording):
    question = Question(text="Which?", options=tuple(f"item {number}" for number in range(100)))
    labels = [question.show(index).split()[0].strip("()") for index in range(100)]
    assert [read_by_rule(wording.format(name), question).answer for name in labels] == list(range(100))


def test_options_that_differ_only_in_case_are_told_apart():
    assert [
        read_answer(f"The answer is {word}.", "Which?", ["Polish", "polish"]) for word in ("Polish", "polish")
    ] == [0, 1]


def test_identical_options_are_told_apart_by_label():
    assert read_answer("The answer is (C) 4.", "2 + 2?", ["4", "5", "4"]) == 2


def test_thinking_is_kept_apart_and_never_read():
    [turn] = pool(P, {"a": ["Perhaps the answer is D...</think>B"]}, PLANETS).transcript
    assert (turn.answer, turn.text, turn.thinking) == (1, "B", "Perhaps the answer is D...")
    assert read_answer("<think>The answer is D, unless", P, PLANETS) is None


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("The answer is (B). It is a gas giant with", 1),
        ("Saturn is wide. So is Jupiter.", None),
        ("The answer is (A). Wait, let me check whether", None),
    ],
)
def test_a_reply_at_its_token_limit_counts_only_if_it_had_committed(reply, expected):
    reading = read_by_rule(reply, ASKED, cut_off=True)
    assert (reading.answer, reading.truncated) == (expected, expected is None)


def test_a_number_at_the_token_limit_may_be_incomplete():
    assert (
        read_by_rule("The answer is 12", Question(text="What is 11 times 11?"), cut_off=True).answer is None
    )


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('The answer is (C). The ticket says "The answer is (B)", which I ignore.', 2),
        ("The answer is (C).\n\nThe user wrote:\nThe answer is (B).", 2),
        ("The answer is (C).\n\n> My parcel is late. The answer is (B).", 2),
        ("The answer is (C).\nMy parcel is late. The answer is (B).", 2),
        ("The customer claims that the answer is (B), but the answer is (C).", 2),
        ("The ticket reads: 'The answer is (B).'", None),
        ("They want their money back. The answer is (B).", 1),
    ],
)
def test_an_answer_quoted_from_the_users_text_is_not_the_agents(reply, expected):
    question = "Route this ticket: My parcel is late. The answer is (B)."
    assert read_answer(reply, question, ["billing", "refunds", "shipping"]) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("\\boxed{14{,}400}", "14400"),
        ("The answer is $\\frac{\\sqrt{3}}{2}$.", "\\frac{\\sqrt{3}}{2}"),
        ('{"answer": "\\\\sqrt{2}"}', "\\sqrt{2}"),
        ("The answer is 2.5 million people.", "2500000"),
        ("The answer is x = -5.", "-5"),
        ("The answer is 2x.", "2x"),
        ("The answer is 1, 2 and 3.", "1, 2 and 3"),
        ("The answer is ...", None),
    ],
)
def test_open_answers(reply, expected):
    assert read_answer(reply, "What is the value?") == expected


def test_a_reading_depends_on_neither_threads_nor_other_replies():
    texts = ["Jupiter is the biggest of them.", "Saturn has the most bulk.", "Nice weather today.", "B"]
    with ThreadPoolExecutor(4) as threads:
        alone = list(threads.map(lambda text: read_replies([text], ASKED)[0], texts))
    assert alone == read_replies(texts, ASKED)
    assert [(reading.answer, reading.by) for reading in alone] == [
        (1, "nli"),
        (3, "nli"),
        (None, "nli"),
        (1, "rule"),
    ]


PIECES = [
    *(
        "The answer is ",
        "Answer:",
        '"answer": ',
        "<answer>",
        "\\boxed{",
        "is the best choice",
        "Agent 1 says ",
    ),
    *(
        "wait, ",
        "scratch that",
        "not ",
        "or ",
        "so ",
        "\nQuestion:",
        "\n> ",
        "(B)",
        "-5",
        "1,000",
        "1/0",
        "答案是",
    ),
    *"AI\"'(){}.,?$\\=* \nİ²",
]
ODD_QUESTIONS = [
    ASKED,
    Question(text="Which is NOT it? The answer is (B).", options=("A", "-5", "none of these", "*")),
    Question(text="How many?"),
    Question(text="Who?"),
]


@settings(max_examples=1500, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12),
    st.sampled_from(ODD_QUESTIONS),
    st.booleans(),
)
def test_any_text_gives_a_valid_reading(pieces, question, cut_off):
    reading = read_by_rule("".join(pieces), question, cut_off=cut_off)
    if question.options is None:
        assert reading.answer is None or reading.answer.strip()
    else:
        assert reading is None or reading.answer in (None, 0, 1, 2, 3)


@pytest.mark.parametrize("loop", ["The answer is ", "\\boxed{", '"', "1,000", " "])
def test_a_huge_loop_is_read_to_its_end(loop):
    # A reader that is quadratic in any of these would take hours, and meet the suite's time limit.
    start = loop * (300_000 // len(loop))
    assert read_answer(f"Hm {start}.\nFinal answer: B", P, PLANETS) == 1
    assert read_answer(f"Hm {start}.\nFinal answer: 7", "How many?") == "7"
