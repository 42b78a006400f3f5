"""Files that a released version wrote. They must keep opening, so never write them again; add new ones."""

import shutil
from pathlib import Path

import pytest
from planets import OPTIONS, QUESTION, replies, voters

from mapop import Decision, Panel, Profile, pool
from mapop.evaluation import evaluate, load_records

FORMATS = Path(__file__).parent / "formats"


def test_a_version_1_profile_gives_the_same_probabilities():
    profile = Profile.load(FORMATS / "profile-v1.json")
    stored = Decision.from_json((FORMATS / "decision-v1.json").read_text())
    again = pool(QUESTION, replies("A", "B"), OPTIONS, profile=profile, coverage=0.9)
    assert again.probabilities == pytest.approx(stored.probabilities)
    assert (again.answer_set, again.transcript) == (stored.answer_set, stored.transcript)
    assert (
        Panel(voters("BB"), protocol="adaptive", profile=profile).decide(QUESTION, OPTIONS).answer
        == "Jupiter"
    )


def test_a_version_1_checkpoint_resumes_after_its_first_round(tmp_path):
    agents = voters("BBB")
    with Panel(
        agents, protocol="judge", checkpointer=shutil.copy(FORMATS / "checkpoint-v1.db", tmp_path)
    ) as panel:
        decision = panel.decide(QUESTION, OPTIONS, thread_id="sample")
    assert (decision.answer, len(decision.transcript)) == ("Jupiter", 5)
    assert [len(model.prompts) for model in agents.values()] == [1, 1, 1]


def test_a_version_1_cache_answers_without_a_call(tmp_path):
    panel = Panel(voters("A"), samples=2, cache=shutil.copy(FORMATS / "cache-v1.db", tmp_path))
    decision = panel.decide(QUESTION, OPTIONS)
    assert (decision.answer, decision.usage.calls) == ("Jupiter", 0)


def test_version_1_records_replay():
    assert evaluate(load_records(FORMATS / "records-v1.jsonl"), ["vote"])["vote"].accuracy == 1
