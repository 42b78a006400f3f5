import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from planets import OPTIONS, QUESTION, replies, says

from mapop import Decision, Reading, Turn, UsageError, pool

METHODS = st.sampled_from(["pop", "vote", "self-consistency", "linear", "free-mad"])
SAMPLES = st.lists(
    st.lists(st.sampled_from([0, 1, 2, 3, None]), min_size=1, max_size=4), min_size=1, max_size=6
)
WEIGHTS = st.lists(st.floats(0.01, 100), min_size=4, max_size=4)


def transcript(samples, order=range(4)):
    return [
        Turn(
            agent=f"a{agent}",
            sample=sample,
            reading=Reading(answer=None if pick is None else list(order).index(pick)),
        )
        for agent, picks in enumerate(samples)
        for sample, pick in enumerate(picks)
    ]


def scored(*rows):
    return [
        Turn(agent=f"a{place}", reading=Reading(answer=row.index(max(row)), probabilities=row))
        for place, row in enumerate(rows)
    ]


@given(SAMPLES, METHODS, st.permutations(range(4)), st.randoms())
def test_order_never_decides(samples, method, order, random):
    shuffled = transcript(samples, order)
    random.shuffle(shuffled)
    one = pool(QUESTION, transcript(samples), OPTIONS, method=method)
    other = pool(QUESTION, shuffled, [OPTIONS[index] for index in order], method=method)
    assert (other.answer, other.tied, other.reason) == (one.answer, one.tied, one.reason)
    assert other.probabilities == pytest.approx(one.probabilities)


@given(SAMPLES, METHODS, WEIGHTS)
def test_probabilities_sum_to_one_and_round_trip(samples, method, weights):
    decision = pool(
        QUESTION, transcript(samples), OPTIONS, method=method, prior=dict(zip(OPTIONS, weights, strict=True))
    )
    for probabilities in (decision.probabilities, *decision.posteriors.values()):
        assert sum(probabilities.values()) == pytest.approx(1)
    assert Decision.from_json(decision.to_json()) == decision


@given(SAMPLES, METHODS, WEIGHTS, st.sampled_from(OPTIONS), st.floats(1.1, 100))
def test_a_higher_prior_never_lowers_its_option(samples, method, weights, option, factor):
    prior = dict(zip(OPTIONS, weights, strict=True))
    before, after = (
        pool(QUESTION, transcript(samples), OPTIONS, method=method, prior=each).probabilities[option]
        for each in (prior, {**prior, option: prior[option] * factor})
    )
    assert after > before if method == "pop" else after >= before - 1e-12


@given(SAMPLES, METHODS)
def test_a_reply_that_commits_to_nothing_adds_no_evidence(samples, method):
    padded = [*([*picks, None] for picks in samples), [None]]
    before, after = (pool(QUESTION, transcript(each), OPTIONS, method=method) for each in (samples, padded))
    assert after.probabilities == pytest.approx(before.probabilities)


def test_the_prior_is_applied_once():
    flat, tilted = (
        pool(QUESTION, replies("A", "B", "B"), OPTIONS, prior=prior).probabilities
        for prior in (None, {"Mars": 3, "Jupiter": 1, "Venus": 1, "Saturn": 1})
    )
    assert tilted["Mars"] / tilted["Jupiter"] == pytest.approx(3 * flat["Mars"] / flat["Jupiter"])


def test_the_papers_pool_is_the_product_of_its_posteriors():
    rows = [(0.6, 0.2, 0.1, 0.1), (0.3, 0.5, 0.1, 0.1), (0.2, 0.7, 0.05, 0.05)]
    decision = pool(QUESTION, scored(*rows), OPTIONS, method="pop-paper", scorer="stated")
    products = [math.prod(column) for column in zip(*rows, strict=True)]
    assert list(decision.probabilities.values()) == pytest.approx([each / sum(products) for each in products])


def test_one_over_sure_agent_has_no_veto():
    decision = pool(QUESTION, scored((0.95, 0.05), (0.95, 0.05), (0.0, 1.0)), ["refunds", "shipping"])
    assert decision.answer == "refunds"


def test_two_hundred_agents_do_not_underflow():
    decision = pool(QUESTION, replies(*"AB" * 99, "B", "B"), OPTIONS)
    assert decision.answer == "Jupiter"
    assert decision.confidence < 0.6


@pytest.mark.parametrize("method", ["pop", "vote"])
def test_a_tie_is_reported_whichever_juror_comes_first(method):
    jurors = {"one": [says("A")], "two": [""], "three": [says("B")]}
    for responses in (jurors, dict(reversed(jurors.items()))):
        decision = pool("Does it pass?", responses, ["pass", "fail"], method=method)
        assert (decision.answer, decision.reason, decision.tied) == (None, "tie", ["fail", "pass"])


def test_the_panel_abstains_if_nothing_commits():
    decision = pool(QUESTION, {"a": [""], "b": ["<think>The answer is D, unless"]}, OPTIONS)
    assert (decision.answer, decision.abstained, decision.reason, decision.confidence) == (
        None,
        True,
        "no-commitment",
        0,
    )


def test_a_vote_counts_agents_and_self_consistency_counts_samples():
    responses = replies("AAAAA", "B", "B")
    assert pool(QUESTION, responses, OPTIONS, method="vote").answer == "Jupiter"
    assert pool(QUESTION, responses, OPTIONS, method="self-consistency").probabilities[
        "Mars"
    ] == pytest.approx(5 / 7)


def test_signs_keep_open_answers_apart():
    responses = {name: f"The answer is {number}." for name, number in zip("abc", (-5, -5, 5), strict=True)}
    assert pool("What is 2 - 7?", responses, method="vote").probabilities == pytest.approx(
        {"-5": 2 / 3, "5": 1 / 3}
    )


def test_free_mad_scores_the_whole_debate():
    paths = ["AA", "AA", "AB", "BB", "CB"]
    turns = [
        Turn(agent=f"a{agent}", round=round_, text=says(letter))
        for agent, path in enumerate(paths)
        for round_, letter in enumerate(path)
    ]
    scores = pool(QUESTION, turns, OPTIONS, method="free-mad").probabilities
    assert list(scores.values()) == pytest.approx([67.5 / 135, 60 / 135, 7.5 / 135, 0])
    assert pool(QUESTION, turns, OPTIONS, method="vote").answer == "Jupiter"


def test_min_confidence_abstains_and_still_reports_the_leader():
    decision = pool(QUESTION, replies("A", "B", "B"), OPTIONS, min_confidence=0.9)
    assert (decision.answer, decision.reason, decision.ranking[0]) == (None, "low-confidence", "Jupiter")
    assert 0.4 < decision.confidence < 0.9


def test_your_own_aggregator():
    def least_popular(evidence):
        counts = sum(evidence.counts.values())
        return {option: 1 / count for option, count in zip(evidence.candidates, counts, strict=True) if count}

    assert pool(QUESTION, replies("A", "B", "B"), OPTIONS, method=least_popular).answer == "Mars"
    with pytest.raises(UsageError, match="a weight, 0 or more"):
        pool(QUESTION, replies("A"), OPTIONS, method=lambda evidence: [1, -1, 0, 0])


@pytest.mark.parametrize(
    ("responses", "settings", "message"),
    [
        ({}, {}, "no responses"),
        (["B", "B"], {}, "list of turns"),
        ({"a": [1]}, {}, "replies of 'a'"),
        ([Turn(agent="a", reading=Reading(answer=7))], {}, "other options"),
        (replies("A"), {"method": "votes"}, "Did you mean 'vote'"),
        (replies("A"), {"voters": ["a1"]}, "Did you mean 'a0'"),
    ],
)
def test_bad_responses_are_refused(responses, settings, message):
    with pytest.raises(UsageError, match=message):
        pool(QUESTION, responses, OPTIONS, **settings)
