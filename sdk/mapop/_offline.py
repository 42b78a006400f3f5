"""Reading and pooling replies that you already have."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from mapop_graphs.topology import checked_names
from mapop_tools.axes import strategy
from mapop_tools.pooling.aggregators import AGGREGATORS
from mapop_tools.pooling.policy import Policy
from mapop_tools.pooling.verdict import Rules
from mapop_tools.profiles.profile import Profile, as_profile
from mapop_tools.reading.turns import read_turns, score_turns, scorer_for, with_readings
from mapop_tools.records.decision import Decision
from mapop_tools.records.options import make_prior, make_question
from mapop_tools.records.transcript import make_transcript, turns_from_texts


def read_answer(text: str, question: Any, options: Any = None) -> int | str | None:
    """What one reply commits to: an option's index, an open answer, or None."""
    [turn] = read_turns(
        make_question(question or "?", options, repeats=True), turns_from_texts({"text": [text]})
    )
    return turn.answer


def pool(
    question: Any,
    responses: Any,
    options: Any = None,
    *,
    method: Any = "pop",
    profile: Profile | str | Path | None = None,
    prior: Mapping[Any, float] | None = None,
    scorer: Any = None,
    subject: str | None = None,
    voters: Collection[str] | None = None,
    none_of_these: bool = False,
    quorum: int | None = None,
    min_confidence: float | None = None,
    max_error: float | None = None,
    coverage: float | None = None,
) -> Decision:
    """The decision that these replies support. No agent is called.

    `responses` is a transcript or `{agent: [text, ...]}`, and `method` is an aggregator. The other
    arguments mean what they do for `Panel`.
    """
    asked = make_question(question, options, subject=subject, none_of_these=none_of_these)
    weights = make_prior(prior, asked.options)
    turns = make_transcript(asked, responses)
    agents = list(dict.fromkeys(turn.agent for turn in turns))
    aggregator, score = strategy("method", method, AGGREGATORS), scorer_for(method, scorer)
    policy = Policy(quorum=quorum, min_confidence=min_confidence, max_error=max_error, coverage=coverage)
    voters = agents if voters is None else checked_names(voters, agents)
    rules = Rules(aggregator, voters, policy, as_profile(profile))
    rules.check_prior(weights)
    turns = read_turns(asked, turns)
    turns = with_readings(turns, score_turns(score, asked, turns))
    return rules.decide(asked, turns, weights).with_options(options)
