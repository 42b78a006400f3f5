"""DebateOCR on real weights: sam-vit-base, SmolVLM's tower and a SmolLM2 reader."""

import base64
import io
import re
from pathlib import Path
from pydoc_data.topics import topics

import pytest
import torch
from hearings import hearing, long_reply, said
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from typer.testing import CliRunner

from mapop import Agent, Panel, Protocol, UsageError
from mapop.cli import app
from mapop.history import DebateOCR, adapter_info, check_history, full, train_adapter
from mapop.testing import FakeModel

READER = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLE = Path(__file__).parents[1] / "formats" / "adapter-v1.safetensors"
PARAGRAPHS = [" ".join(text.split()) for topic in topics.values() for text in topic.split("\n\n")]
PROSE = [text for text in PARAGRAPHS if len(text) > 300]


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("home")
        patch.setenv("MAPOP_HOME", str(folder))
        yield folder


@pytest.fixture(scope="module")
def adapter(home):
    (home / "text").write_text("\n\n".join(PROSE), encoding="utf-8")
    size = ["--pages", "4", "--steps", "6", "--debate-share", "0.3", "--test-pages", "3"]
    result = CliRunner().invoke(app, ["train-adapter", READER, "--text", str(home / "text"), *size])
    assert result.exit_code == 0, result.exception
    return Path(re.search(r"Saved (.+) after", result.output)[1])


def debate(agents, history):
    return Panel(agents, protocol=Protocol(rounds=2, history=history))


def test_the_right_page_beats_a_wrong_page_on_unseen_text(adapter):
    info = adapter_info(adapter)
    assert (info.reader, info.sam) == (READER, "facebook/sam-vit-base")
    assert info.right_page_wins == info.test_pages == 3
    assert info.right_page_loss < info.wrong_page_loss - 0.3


def test_resuming_changes_the_projection_and_keeps_the_neck(adapter, tmp_path):
    copy = tmp_path / "copy.safetensors"
    copy.write_bytes(adapter.read_bytes())
    assert train_adapter(READER, PROSE, out=copy, pages=2, steps=1, test_pages=2, resume=True).steps == 7
    before, after = load_file(adapter), load_file(copy)
    assert {name for name in before if before[name].equal(after[name])} == {"neck.weight", "neck.bias"}


def test_a_local_model_takes_the_embeddings(adapter):
    (row,) = check_history(f"local:{READER}", pages=1).layouts
    assert row.page_tokens == 67 and row.read_back > 0.05


def test_vllm_is_sent_prompt_embeds_beside_the_ledger(adapter, serve):
    server = serve(
        long_reply("pears", 6).replace("Point", "As we all do see, so it is: no.") + " The answer is (A)."
    )
    agents = [Agent(f"vllm:{READER}", base_url=server.url) for _ in range(2)]
    assert (
        debate(agents, {"name": "debate-ocr", "min_read_back": 0}).decide("Pears?", ["63", "72"]).answer
        == "63"
    )
    content = server.requests[-1]["messages"][0]["content"]
    page = next(part["data"] for part in content if part["type"] == "prompt_embeds")
    assert torch.load(io.BytesIO(base64.b64decode(page)), weights_only=True).shape == (67, 576)
    assert content[1]["text"].startswith("Latest answers: (A)")


def test_a_short_history_stays_text(adapter):
    heard = hearing(said("bo", 0, "It is so."), listener=Agent(f"local:{READER}", name="ann"))
    assert DebateOCR(min_read_back=0)(heard) == full(heard)


def test_formulas_stay_text_beside_pages_of_prose(adapter):
    formulas = "The gap is ΔE = 6.626 x 10^-34 * ν_L, so the ratio is e^{-0.02}. " * 12
    turns = said("bo", 0, formulas), said("cy", 0, "As we all do see, so it is: no. " * 20)
    view = DebateOCR(min_read_back=0)(hearing(*turns, listener=Agent(f"local:{READER}", name="ann")))
    assert any(formulas.strip() in part.get("text", "") for part in view)
    assert any("tensor" in part for part in view)


def test_the_default_refuses_an_adapter_that_is_hard_to_read(adapter):
    with pytest.raises(UsageError, match=r"reads back .* --resume"):
        debate([f"local:{READER}"] * 2, "debate-ocr")


def test_training_never_overwrites_a_file(adapter):
    with pytest.raises(UsageError, match="exists"):
        train_adapter(READER, PROSE)
    with pytest.raises(UsageError, match="is for sample/reader"):
        train_adapter(READER, PROSE, out=SAMPLE, resume=True)


def test_too_little_text_is_refused(tmp_path):
    with pytest.raises(UsageError, match="too little text"):
        train_adapter(READER, ["One line."], out=tmp_path / "adapter")


def served(name):
    return Agent(f"vllm:{name}", base_url="http://127.0.0.1:9/v1")


def test_an_adapter_of_version_1_opens():
    assert adapter_info(SAMPLE).read_back == 0.75
    debate([served("sample/reader")] * 2, DebateOCR(SAMPLE, min_read_back=0.5))


def test_a_reader_that_copies_pages_out_is_refused():
    with pytest.raises(UsageError, match="answers 50% of debate prompts"):
        debate([served("sample/reader")] * 2, DebateOCR(SAMPLE, min_read_back=0.7))


@pytest.mark.parametrize(
    ("agent", "history", "fix"),
    [
        (FakeModel("A"), "debate-ocr", "cannot take embeddings.*digest"),
        ("local:google/flan-t5-small", "debate-ocr", "cannot take embeddings"),
        (served("other"), "debate-ocr", "no adapter for other. Run: mapop train-adapter other"),
        (served("other"), {"name": "debate-ocr", "adapter": str(SAMPLE)}, "for sample/reader, not other"),
        (served("other"), {"name": "debate-ocr", "adapter": "nowhere"}, "Cannot read .* train-adapter"),
        (served("other"), {"name": "debate-ocr", "adapter": __file__}, "Cannot read .* train-adapter"),
    ],
)
def test_a_wrong_set_up_fails_at_construction_with_the_fix(agent, history, fix):
    with pytest.raises(UsageError, match=fix):
        debate([agent, agent], history)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1", "2", "version '2'"),
        ('"reader_width":4', '"reader_width":5', "do not match"),
        ('"read_back":0.75', '"read_back":7', "read_back"),
        ('"test_pages":2', '"test_pages":0', "cut short"),
        ("sample/reader", READER, "4 wide, but .* 576 wide"),
    ],
)
def test_a_changed_adapter_is_refused(tmp_path, old, new, cause):
    with safe_open(SAMPLE, "pt") as file:
        header = {key: value.replace(old, new) for key, value in file.metadata().items()}
    save_file(load_file(SAMPLE), tmp_path / "adapter", header)
    with pytest.raises(UsageError, match=cause):
        debate(
            [f"local:{READER}" if new == READER else served("sample/reader")] * 2,
            DebateOCR(tmp_path / "adapter", min_read_back=0),
        )
