"""When two open answers count as one."""

from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest

from mapop.scoring import group_answers, same_answer


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("0.5", "\\frac{1}{2}"),
        ("2 1/2", "2.50"),
        ("$1,200", "1200"),
        ("The Hague.", "hague"),
        ("6√2 - 2", "6*sqrt(2) - 2"),
        ("2\\sqrt{2}", "\\sqrt{8}"),
        ("(x+1)^2", "x^2+2x+1"),
        ("1, -2", "-2, 1"),
        ("2**3", "8"),
    ],
)
def test_same(a, b):
    assert same_answer(a, b) and same_answer(b, a)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("-5", "5"),
        ("A", "C"),
        ("C++", "C"),
        ("(1,2)", "(2,1)"),
        ("2^{-100}", "2^{-99}"),
        ("listen", "silent"),
        ("100000000000000000001", "100000000000000000000"),
        ("1/0", "2"),
        ("9^{9^{9^9}}", "1"),
    ],
)
def test_different(a, b):
    assert not same_answer(a, b) and not same_answer(b, a)


def test_groups_do_not_depend_on_order():
    expected = {"1/2": "1/2", "0.5": "1/2", "\\sqrt{1/4}": "1/2", "-0.5": "-0.5"}
    assert all(group_answers(order) == expected for order in permutations([*expected, "1/2"]))


def test_a_formula_that_never_finishes_does_not_stop_the_others_in_any_thread():
    answers = ["10^{99999^{99999}}", "\\sqrt{49}", "7"]
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(group_answers, [answers, answers[::-1]]))
    assert results == [{answers[0]: answers[0], "\\sqrt{49}": "7", "7": "7"}] * 2


def test_an_answer_is_never_run_as_code(tmp_path):
    marker = tmp_path / "ran"
    assert not same_answer(f"1 + open({str(marker)!r}, 'w').write('1')", "2")
    assert not marker.exists()
