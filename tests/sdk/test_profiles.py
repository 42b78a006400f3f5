import itertools
import json
import math
from pathlib import Path

import pytest
from planets import OPTIONS, QUESTION, replies, says, voters
from simulated import simulated

from mapop import Agent, Panel, Profile, Reading, Turn, UsageError, fit, pool
from mapop.evaluation import AgentProfile, evaluate
from mapop.testing import FakeModel

SKILLS = {"a0": 0.85, "a1": 0.5, "a2": 0.5}


@pytest.fixture(scope="module")
def profile():
    return fit(simulated(1000, SKILLS, spread=0.15))


@pytest.fixture(scope="module")
def unseen():
    return simulated(1500, SKILLS, seed=1, spread=0.15)


def test_a_profile_trusts_the_better_agent_and_is_calibrated(profile, unseen):
    assert pool(QUESTION, replies("A", "B", "B"), OPTIONS, profile=profile).answer == "Mars"
    results = evaluate(unseen, ["vote", "pop"], profile=profile)
    gain, margin = results["pop"].gain_over(results["vote"])
    assert gain > margin > 0
    assert results["pop"].ece < min(0.05, results["vote"].ece)
    assert results["pop"].brier < results["vote"].brier


@pytest.mark.parametrize("labels", [True, False])
def test_copies_do_not_outvote_independent_agents(labels):
    records = simulated(400, {"a0": 0.6, "a1": 0.7, "a2": 0.7}, copies={"a3": "a0", "a4": "a0"})
    decision = pool(QUESTION, replies("A", "B", "B", "A", "A"), OPTIONS, profile=fit(records, labels=labels))
    assert decision.answer == "Jupiter"


def test_without_labels_a_guessing_agent_is_found_out():
    records = [
        {**record, "answer": None} for record in simulated(400, {"a0": 0.8, "a1": 0.8, "a2": 0.8, "a3": 0.25})
    ]
    profile = fit(records)
    assert profile.labels == 0
    assert pool(QUESTION, {"a0": says("A"), "a3": says("B")}, OPTIONS, profile=profile).answer == "Mars"


def test_experts_are_learnt_by_subject():
    records = [
        {**record, "subject": subject}
        for seed, (subject, skills) in enumerate({"law": (0.9, 0.4), "maths": (0.4, 0.9)}.items())
        for record in simulated(150, dict(zip(("a0", "a1"), skills, strict=True)), seed=seed)
    ]
    profile = fit(records)
    answers = [
        pool(QUESTION, replies("A", "B"), OPTIONS, profile=profile, subject=each).answer
        for each in ("law", "maths")
    ]
    assert answers == ["Mars", "Jupiter"]


def test_hedged_reasoning_is_learnt_to_count_for_less():
    records = simulated(300, {"a0": 0.6, "a1": 0.6})
    for record in records:
        for agent, [text] in record["responses"].items():
            if text != says("ABCD"[record["answer"]]):
                record["responses"][agent] = [f"I will take the closest. {text}"]
    responses = {"a0": f"I will take the closest. {says('A')}", "a1": says("B")}
    assert pool(QUESTION, responses, OPTIONS, profile=fit(records)).probabilities["Jupiter"] > 0.8
    assert pool(QUESTION, responses, OPTIONS, profile=fit(records, clues=())).probabilities["Jupiter"] < 0.6


def test_order_decides_nothing_in_a_fit_or_its_use():
    records = simulated(80, SKILLS)
    profile = fit(records)
    assert (
        fit(
            [{**record, "responses": dict(reversed(record["responses"].items()))} for record in records[::-1]]
        ).whole
        == profile.whole
    )
    forward = pool(QUESTION, replies("A", "B", "B"), OPTIONS, profile=profile).probabilities
    assert pool(
        QUESTION, replies("D", "C", "C"), OPTIONS[::-1], profile=profile
    ).probabilities == pytest.approx(forward)


def test_a_missing_agent_lowers_the_confidence(profile):
    whole, alone = (
        pool(QUESTION, each, OPTIONS, profile=profile) for each in (replies("B", "B", "B"), {"a1": says("B")})
    )
    assert 0.35 < alone.confidence < 0.65 < 0.9 < whole.confidence


def test_open_answers_leave_room_for_what_nobody_said():
    records = [
        {
            "question": f"Sum {n}?",
            "answer": "7",
            "responses": dict.fromkeys("ab", f"The answer is {7 if n % 4 else 8}."),
        }
        for n in range(120)
    ]
    decision = pool("Sum?", dict.fromkeys("ab", "The answer is 9."), profile=fit(records))
    assert (decision.answer, decision.confidence) == ("9", pytest.approx(0.75, abs=0.05))


def test_the_error_bound_and_the_answer_sets_hold_on_new_questions(profile, unseen):
    result = evaluate(unseen, ["pop"], profile=profile, max_error=0.1, coverage=0.95)["pop"]
    assert 0.4 < result.coverage < 1
    assert result.error <= 0.1
    covered = [
        truth in decision.answer_set for decision, truth in zip(result.decisions, result.truths, strict=True)
    ]
    assert sum(covered) / len(covered) > 0.93
    assert sum(len(decision.answer_set) for decision in result.decisions) < 2.5 * len(covered)


def test_a_bound_that_the_panel_cannot_keep_gives_no_answer():
    profile = fit(simulated(300, {"a0": 0.5}))
    assert pool(QUESTION, replies("A"), OPTIONS, profile=profile, max_error=0.1).abstained
    with pytest.raises(UsageError, match="would never answer"):
        Panel(voters("A"), profile=profile, max_error=0.1)


def test_the_guarantee_lapses_when_an_agent_is_missing_or_changed():
    def agents(**changed):
        return {name: FakeModel(says("B"), model_name=name) for name in "abc"} | changed

    panel = Panel(agents(), samples=1)
    profile = fit([panel.decide(f"Question {number}?", OPTIONS).to_record("Jupiter") for number in range(60)])
    assert Panel(agents(), profile=profile, max_error=0.2).decide(QUESTION, OPTIONS).answer == "Jupiter"
    for changed, samples, cause in [
        ({"c": FakeModel(RuntimeError("down"), model_name="c")}, None, "'c' is missing"),
        ({"c": FakeModel(says("B"), model_name="other")}, None, "changed its model"),
        (
            {"c": Agent(FakeModel(says("B"), model_name="c"), instructions="Guess.")},
            None,
            "changed its instructions",
        ),
        ({}, 2, "gave 2 samples"),
    ]:
        decision = Panel(
            agents(**changed), samples=samples, profile=profile, max_error=0.2, coverage=0.9
        ).decide(QUESTION, OPTIONS)
        assert (decision.answer, decision.reason, decision.answer_set) == (None, "guarantee-lapsed", OPTIONS)
        assert cause in decision.explanation


def test_a_judged_debate_can_be_fitted_from_its_own_records():
    panel = Panel(voters("ABB"), protocol={"extends": "judge", "aggregate": "pop"})
    records = [
        json.loads(json.dumps(panel.decide(f"Question {n}?", OPTIONS).to_record("Jupiter")))
        for n in range(25)
    ]
    fitted = Panel(voters("ABB"), protocol=panel.protocol, profile=fit(records))
    decision = fitted.decide(QUESTION, OPTIONS)
    assert (decision.answer, decision.confidence) == ("Jupiter", panel.decide(QUESTION, OPTIONS).confidence)


@pytest.mark.parametrize(("width", "expected"), [(2, [85.00, 90.20, 91.20]), (4, [92.37, 94.36, 94.69])])
def test_majority_isp_and_ow_match_their_exact_accuracies(width, expected):
    skills, options = dict(zip("abcd", (0.6, 0.7, 0.8, 0.9), strict=True)), list("wxyz"[:width])
    profile = Profile(
        agents={
            name: AgentProfile(
                accuracy=x,
                agreement={other: x * y + (1 - x) * (1 - y) / (width - 1) for other, y in skills.items()},
            )
            for name, x in skills.items()
        }
    )
    for method, percent in zip(("vote", "isp", "ow"), expected, strict=True):
        accuracy = 0
        for picks in itertools.product(range(width), repeat=4):
            chance = math.prod(
                (1 - x) / (width - 1) if pick else x for pick, x in zip(picks, skills.values(), strict=True)
            )
            turns = [
                Turn(agent=name, reading=Reading(answer=pick))
                for name, pick in zip(skills, picks, strict=True)
            ]
            decision = pool(QUESTION, turns, options, method=method, profile=profile)
            top = decision.tied or [decision.answer]
            accuracy += chance * ("w" in top) / len(top)
        assert 100 * accuracy == pytest.approx(percent, abs=0.006)


@pytest.mark.parametrize("method", ["log-linear", "ow", "best-agent"])
def test_the_weighted_rivals_follow_the_better_agent(profile, method):
    assert pool(QUESTION, replies("A", "B", "C"), OPTIONS, method=method, profile=profile).answer == "Mars"
    with pytest.raises(UsageError, match="needs a profile"):
        pool(QUESTION, replies("A"), OPTIONS, method=method)


def test_a_profile_round_trips_and_holds_no_question(profile, tmp_path):
    profile.save(tmp_path / "profile.json")
    assert Profile.load(tmp_path / "profile.json").model_dump() == profile.model_dump()
    assert "Question 0-" not in (tmp_path / "profile.json").read_text()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:200], "corrupt: it is not JSON"),
        (lambda text: "", "no version"),
        (lambda text: "[" * 100_000, "corrupt"),
        (lambda text: text.replace('"version":1', '"version":2'), "Upgrade mapop"),
        (lambda text: text.replace('"skill":[', '"skill":[1,'), "do not match"),
        (lambda text: text.replace('"votes":', '"votes":NaN,"x":'), "finite"),
        (lambda text: text.replace('"width":4', '"width":1'), "do not match"),
    ],
)
def test_a_corrupt_profile_is_named(profile, tmp_path, spoil, message):
    Path(tmp_path / "p.json").write_text(spoil(profile.model_dump_json()))
    with pytest.raises(UsageError, match=message):
        Profile.load(tmp_path / "p.json")


def test_misuse_of_a_profile_is_refused(profile):
    with pytest.raises(UsageError, match="Too few labels: 5"):
        fit(simulated(5, SKILLS))
    with pytest.raises(UsageError, match="Record 2: answer is 4"):
        fit([{**record, "answer": 4 * number} for number, record in enumerate(simulated(30, SKILLS))])
    with pytest.raises(UsageError, match="fitted for other agents"):
        Panel({"gpt": FakeModel("")}, profile=profile)
    with pytest.raises(UsageError, match=r"Too few labels for max_error=0\.001"):
        Panel(voters("BBB"), profile=profile, max_error=0.001)
    with pytest.raises(UsageError, match="Too few labels"):
        Panel(voters("BBB"), profile=fit(simulated(30, SKILLS)), max_error=0.2)
    with pytest.raises(UsageError, match="A prior voids"):
        Panel(voters("BBB"), profile=profile, max_error=0.2).decide(
            QUESTION, OPTIONS, prior=dict.fromkeys(OPTIONS, 1)
        )
