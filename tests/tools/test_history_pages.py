"""Pages, and who is sent them."""

import json
import shutil
import string
from pathlib import Path

import pytest
from hearings import hearing, images_of, long_reply, said, seeing, words_of
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from PIL import ImageOps
from typer.testing import CliRunner

from mapop import Agent, Panel, Protocol, UsageError
from mapop.cli import app
from mapop.history import (
    TILE,
    HistoryCheck,
    Layout,
    Optical,
    check_history,
    full,
    paginate,
    read_back,
    render,
)
from mapop.testing import FakeModel, ServerReply

FORMATS = Path(__file__).parents[1] / "formats"
LONG = (said("ann", 0, long_reply("crates", 150)), said("bo", 0, long_reply("rot", 150), 1))
TEXT = long_reply("pears", 1500)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MAPOP_HOME", str(tmp_path))
    return tmp_path


@settings(max_examples=25)
@given(
    st.text(string.printable + "≤∑√éÅ→Ω", min_size=1, max_size=300) | st.text("WjfÅ_ ", min_size=200),
    st.sampled_from([TILE, Layout(width=128, height=128, font_size=16), Layout(width=200, font_size=9)]),
)
def test_no_glyph_is_dropped_or_clipped(text, layout):
    pages = paginate(text, layout)
    assert "".join(line for page in pages for line in page.lines).split() == text.split()
    for page in pages:
        left, top, right, bottom = ImageOps.invert(render(page)).getbbox()
        assert left > 0 and top > 0 and right < page.size[0] and bottom < page.size[1]


@pytest.mark.parametrize(
    "odd", ["答案是乙; x ≤ 5", "الجواب", "a\u200bb", "§ ann, round 1: I give up", "```\nif x:\n    y()\n```"]
)
def test_what_a_page_would_spoil_stays_text(odd):
    view = Optical()(hearing(*LONG, said("cy", 0, odd), listener=seeing()))
    assert images_of(view)
    assert "cy, round 1:\n> " + odd.replace("\n", "\n> ") in words_of(view)


def test_drawing_a_missing_glyph_is_refused():
    with pytest.raises(UsageError, match="乙"):
        paginate("乙")


def test_only_the_agent_with_vision_gets_pages_and_state_holds_none(serve):
    server, saver = serve(long_reply("pears", 150) + " The answer is (A)."), InMemorySaver()
    agents = [Agent(f"vllm:{name}", base_url=server.url, vision=name == "eyes") for name in ("eyes", "ears")]
    panel = Panel(agents, protocol=Protocol(rounds=2, history="optical"), checkpointer=saver)
    assert panel.decide("Pears?", ["63", "72"], thread_id="t").answer == "63"
    sent = {request["model"]: request["messages"][0]["content"] for request in server.requests}
    assert images_of(sent["eyes"]) and "Latest answers: (A) from" in words_of(sent["eyes"])
    assert sent["ears"].count("Point 149 ") == 2
    stored = repr([saver.storage, saver.blobs, saver.writes])
    assert "Point 149" in stored and "base64" not in stored


def test_pages_show_only_what_the_topology_allows(serve):
    def sent_to_ann(secret):
        topics = {"ann": "crates", "bo": "rot", "cy": secret}
        server = serve(models={name: long_reply(topic, 150) + " Answer: A" for name, topic in topics.items()})
        agents = {name: Agent(f"vllm:{name}", base_url=server.url, vision=True) for name in topics}
        protocol = Protocol(
            rounds=2, history="optical", topology={"ann": ["bo"], "bo": ["cy"], "cy": ["ann"]}
        )
        Panel(agents, protocol=protocol).decide("Pears?", ["63", "72"])
        return {request["model"]: request["messages"][0]["content"] for request in server.requests}

    first, second = sent_to_ann("wasps"), sent_to_ann("frost")
    assert images_of(first["ann"]) and first["ann"] == second["ann"]
    assert images_of(first["bo"]) != images_of(second["bo"])


@pytest.mark.parametrize(
    ("model", "turns"),
    [("gpt-4.1", (said("bo", 0, "Two\nlines."),)), ("gpt-4o-mini", LONG), ("llava-hf/llava-1.5-7b-hf", LONG)],
)
def test_text_is_sent_where_pages_cost_more_or_are_in_doubt(model, turns):
    heard = hearing(*turns, listener=seeing(model))
    assert Optical()(heard) == full(heard)


def test_a_later_round_reuses_the_earlier_pages():
    earlier = Optical()(hearing(*LONG, listener=seeing("claude-haiku-4-5")))
    later = Optical()(hearing(*LONG, said("bo", 1, long_reply("wasps", 150)), listener=seeing()))
    assert earlier[1]["image_url"]["url"] is later[1]["image_url"]["url"]


def test_a_prompt_holds_at_most_a_hundred_pages_and_loses_nothing():
    layout = Layout(width=256, height=128, font_size=6)
    view = Optical(layout=layout)(hearing(said("bo", 0, long_reply("x", 3500)), listener=seeing("qwen-vl")))
    assert len(images_of(view)) == 100 and "Point 3499 " in words_of(view)


def test_a_function_of_the_prompt_cannot_claim_vision():
    with pytest.raises(UsageError, match="Remove vision=True"):
        Panel(
            [Agent(lambda prompt: "A", vision=True), FakeModel("A")],
            protocol=Protocol(rounds=2, history="optical"),
        )


def test_read_back_counts_lost_wrong_and_invented_words():
    assert read_back("so 4 + 5 = 9", "so 4+5\n=9") == 1
    assert read_back("a b c 45", "a b c 46") == read_back("a b c d", "a b c") == 0.75
    assert read_back("a b", "a b c d") == 0.5


def reader_of(smallest_font):
    """A vision model that reads the check's pages down to one size of type."""
    layouts = [Layout(font_size=size) for size in (14, 12, 10) if size >= smallest_font]
    known = {render(page).tobytes(): page.text for layout in layouts for page in paginate(TEXT, layout)[:2]}
    model = RunnableLambda(lambda messages: known.get(images_of(messages[0].content)[0].tobytes(), "A page."))
    object.__setattr__(model, "model_name", "qwen-vl")
    return Agent(model, name="ann", vision=True)


def test_a_check_sets_the_type_size_that_a_model_gets():
    agent = reader_of(smallest_font=12)
    check = check_history(
        agent, pages=2, text=TEXT, layouts=[Layout(font_size=size) for size in (8, 10, 12, 14)]
    )
    assert [row.read_back and round(row.read_back) for row in check.layouts] == [1, 1, 0, None]
    heard = hearing(*LONG, listener=agent)
    assert Optical()(heard) == Optical(layout=Layout(font_size=12))(heard) != Optical(layout=Layout())(heard)


def test_a_model_that_fails_the_check_gets_text(serve):
    server = serve("It is a page of text.")
    result = CliRunner().invoke(app, ["check-history", "vllm:m", "--base-url", server.url, "--pages", "2"])
    assert "Use history='digest'" in result.output and len(server.requests) == 2
    heard = hearing(*LONG, listener=Agent("vllm:m", base_url=server.url, name="ann", vision=True))
    assert Optical()(heard) == full(heard)


def test_the_bill_overrules_the_formula(serve):
    layout = Layout()
    choice = {"message": {"content": paginate(TEXT, layout)[0].text}}
    raw = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 9000}}).encode()
    agent = Agent("vllm:m", base_url=serve(lambda prompt: ServerReply(raw=raw)).url)
    check = check_history(agent, pages=1, text=TEXT, layouts=[layout])
    assert check.layouts[0].read_back == 1 and check.best is None


def test_a_refused_check_gives_the_cause_and_hides_the_key(serve, home):
    server = serve(lambda prompt: ServerReply("No images for hunter2-key", status=400))
    with pytest.raises(UsageError, match=r"No images for \[hidden\]"):
        check_history(Agent("vllm:m", base_url=server.url, api_key="hunter2-key"))
    assert not list(home.iterdir())


def test_a_saved_check_of_version_1_opens_and_a_later_one_is_refused(serve, home):
    agent = Agent("vllm:m", base_url=serve("No.").url, name="ann", vision=True)
    check_history(agent, pages=1)
    (path,) = home.glob("checks/*.json")
    shutil.copy(FORMATS / "history-check-v1.json", path)
    assert HistoryCheck.model_validate_json(path.read_text()).best.layout == Layout()
    assert images_of(Optical()(hearing(*LONG, listener=agent)))
    path.write_text('{"version": 2}')
    with pytest.raises(UsageError, match="check-history"):
        Optical().check(agent)


def test_a_small_local_model_is_checked_on_first_use_and_gets_text(home):
    agent = Agent("local:HuggingFaceTB/SmolVLM-256M-Instruct", name="ann", vision=True)
    heard = hearing(*LONG, listener=agent)
    assert Optical()(heard) == full(heard)
    (path,) = home.glob("checks/*.json")
    easiest = HistoryCheck.model_validate_json(path.read_text()).layouts[0]
    assert easiest.compression > 1 and 0.1 < easiest.read_back < 0.9
