"""Scoring replies with real small models."""

import math
from pathlib import Path

import numpy as np
import pytest

from mapop import Reading, Turn, UsageError, pool
from mapop.scoring import CosineScorer, DeepSets, NliScorer, PaperScorer, Question

P = "Which planet is the largest?"
PLANETS = ["Mars", "Jupiter", "Venus", "Saturn"]
SMALL = NliScorer.default_model
SCORERS = [NliScorer(), CosineScorer(), PaperScorer(SMALL)]
each_scorer = pytest.mark.parametrize("scorer", SCORERS, ids=lambda scorer: scorer.head)


def scored(scorer, reply, options=PLANETS):
    """The reply's probability for each option."""
    [turn] = pool(P, {"agent": [reply]}, options, scorer=scorer).transcript
    return dict(zip(options, turn.reading.probabilities, strict=True))


def best(probabilities):
    return max(probabilities, key=probabilities.get)


@each_scorer
def test_reordering_options_only_reorders_the_scores(scorer):
    forward = scored(scorer, "It is Jupiter.")
    assert forward == scored(scorer, "It is Jupiter.", PLANETS[::-1])
    assert best(forward) == "Jupiter" and math.isclose(sum(forward.values()), 1)


@pytest.mark.parametrize("scorer", SCORERS[:2], ids=lambda scorer: scorer.head)
def test_a_label_is_scored_as_its_option(scorer):
    assert scored(scorer, "The answer is (B).") == scored(scorer, "The answer is (C).", PLANETS[::-1])


@each_scorer
@pytest.mark.parametrize("count", [2, 100])
def test_any_number_of_options(scorer, count):
    options = [f"Asteroid {number}" for number in range(count - 1)] + ["Jupiter"]
    probabilities = scored(scorer, "The answer is Jupiter.", options)
    assert 0.5 < probabilities["Jupiter"] < 0.99


@pytest.mark.parametrize(
    "reply",
    [
        "Saturn has rings. " * 200 + "So the largest is Jupiter.",
        "The answer is Jupiter. " + "Space is cold. " * 200,
    ],
    ids=["last", "first"],
)
def test_the_conclusion_of_a_long_reply_reaches_the_model(reply):
    assert best(scored(PaperScorer(SMALL), reply, ["Saturn", "Jupiter"])) == "Jupiter"


def test_the_end_of_a_long_option_reaches_the_model():
    options = [f"{'a very ' * 140}large planet, {name}" for name in ("Mars", "Jupiter")]
    assert len(set(scored(PaperScorer(SMALL), "It is Jupiter.", options).values())) == 2


def test_descriptions_are_scored():
    question = Question(text=P, options=("P1", "P2"), descriptions=("Mars", "Jupiter"))
    [reading] = PaperScorer(SMALL)(question, [Turn(agent="a", text="It is Jupiter.", reading=Reading())])
    assert reading.answer == 1


def test_only_the_papers_scorer_scores_a_reply_that_commits_to_nothing():
    turns = [Turn(agent="a", text=text, reading=Reading()) for text in ("No idea.", " ")]
    question = Question(text=P, options=tuple(PLANETS))
    got = [[reading.probabilities is not None for reading in scorer(question, turns)] for scorer in SCORERS]
    assert got == [[False, False], [False, False], [True, False]]


def test_the_ablations_are_softmaxes_of_the_logits():
    scorer = PaperScorer(SMALL, calibration="none")
    [[*logits]] = scorer.features(Question(text=P, options=tuple(PLANETS)), [Turn(agent="a", text="Jupiter")])
    odds = np.exp(np.ravel(logits))
    assert list(scored(scorer, "Jupiter").values()) == pytest.approx(odds / odds.sum())
    cooled = PaperScorer(SMALL, calibration="temperature", temperature=2)
    assert list(scored(cooled, "Jupiter").values()) == pytest.approx(odds**0.5 / (odds**0.5).sum())


def tiny_nli(folder, labels, shift=0):
    """A random BERT whose outputs, and their names, are rotated by `shift`."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "it",
        "is",
        "the",
        "answer",
        "mars",
        "jupiter",
        "venus",
        "saturn",
        ".",
    ]
    torch.manual_seed(0)
    names = dict(enumerate(np.roll(labels, shift).tolist()))
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    model = BertForSequenceClassification(
        BertConfig(vocab_size=len(words), id2label=names, initializer_range=0.5, **sizes)
    )
    model.classifier.weight.data = model.classifier.weight.data.roll(shift, 0)
    model.save_pretrained(folder)
    BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("kind", [NliScorer, PaperScorer])
def test_entailment_is_found_by_name(kind, tmp_path):
    labels = ["ENTAILMENT", "neutral", "contradiction"]
    first, *others = (
        scored(kind(tiny_nli(tmp_path / str(shift), labels, shift)), "It is Jupiter.") for shift in range(3)
    )
    assert len(set(first.values())) > 2
    assert others == [pytest.approx(first)] * 2


def test_a_model_that_cannot_be_used_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"LABEL_0.*id2label"):
        NliScorer(tiny_nli(tmp_path / "unnamed", ["LABEL_0", "LABEL_1", "LABEL_2"])).warmup()
    with pytest.raises(UsageError, match="Cannot load"):
        NliScorer(tmp_path).warmup()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"calibration": "deepsets"}, "Did you mean 'deep-sets'"),
        ({"temperature": 2}, "no effect"),
        ({"calibration": "temperature", "temperature": 0}, "above 0"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        NliScorer(**settings)


def test_the_calibrator_keeps_the_ranking_and_ties():
    random = np.random.default_rng(0)
    for count in (2, 3, 10, 100):
        scores = np.sort(random.normal(scale=3, size=count))
        assert (np.diff(PaperScorer().calibrate(scores[:, None])) > 0).all()
        assert len(set(PaperScorer().calibrate(np.ones((count, 1))))) == 1


def test_a_saved_calibrator_opens_and_a_corrupt_one_is_refused(tmp_path):
    head = DeepSets.load(Path(__file__).parent.parent / "formats" / "calibrator-1.safetensors")
    assert best(scored(PaperScorer(SMALL, calibration=head), "It is Jupiter.")) == "Jupiter"
    with pytest.raises(UsageError, match="takes 1"):
        NliScorer(calibration=head)
    DeepSets({"linear": np.ones(1)}).save(tmp_path / "partial")
    (tmp_path / "junk").write_text("junk")
    for name in ("partial", "junk", "missing"):
        with pytest.raises(UsageError, match="not a calibrator"):
            DeepSets.load(tmp_path / name)
