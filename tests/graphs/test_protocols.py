import asyncio

import networkx
import pytest
from planets import IN_DEBATE, OPTIONS, QUESTION, heard_by, says, signed, swayed, voters

from mapop import Agent, Panel, Protocol, Stage, UsageError
from mapop.graphs import mermaid
from mapop.testing import FakeModel

TEAMS = {"red1": ["red2"], "red2": ["red1"], "blue1": ["blue2"], "blue2": ["blue1"]}


def hearing(protocol, names="abcd"):
    agents = signed(*names)
    Panel(agents, protocol=protocol).decide(QUESTION, OPTIONS)
    return {name: "".join(sorted(heard_by(model, names) - {name})) for name, model in agents.items()}


@pytest.mark.parametrize(
    ("protocol", "heard"),
    [
        ("vote", ["", "", "", ""]),
        ("decentralized", ["bcd", "acd", "abd", "abc"]),
        ("free-mad", ["bcd", "acd", "abd", "abc"]),
        ("sparse", ["bd", "ac", "bd", "ac"]),
        ("centralized", ["bcd", "a", "a", "a"]),
        ("judge", ["bc", "ac", "ab", "abc"]),
        (Protocol(rounds=2, topology="chain"), ["", "a", "b", "c"]),
        (Protocol(rounds=2, topology={"a": "d"}), ["d", "", "", ""]),
        (Protocol(rounds=2, topology=networkx.path_graph("abcd")), ["b", "ac", "bd", "c"]),
        (Protocol(rounds=2, topology=networkx.DiGraph([("a", "b")])), ["", "a", "", ""]),
        (
            Protocol(rounds=3, topology=lambda listener, agents, round: [agents[round]]),
            ["bc", "c", "b", "bc"],
        ),
        (Protocol(stages=[["a", "b"], ["c"], ["d"]]), ["", "", "ab", "abc"]),
    ],
)
def test_agents_hear_only_whom_the_topology_allows(protocol, heard):
    assert list(hearing(protocol).values()) == heard


@pytest.mark.parametrize("history", ["full", "last-round"])
def test_no_text_crosses_teams(history):
    agents = signed(*TEAMS, "chair")
    agents["red1"] = Agent(
        FakeModel(f"<think>private thought</think>Words of <red1>. {says('B')}"), context="red dossier"
    )
    decision = Panel(
        agents, protocol=Protocol(rounds=3, topology=TEAMS, judge="chair", history=history)
    ).decide(QUESTION, OPTIONS)
    assert heard_by(agents["blue1"], agents) == {"blue1", "blue2"}
    assert heard_by(agents["red2"], agents) == {"red1", "red2"}
    assert heard_by(agents["chair"], agents) == set(TEAMS)
    others = "".join(agents["red2"].prompts + agents["chair"].prompts)
    assert "dossier" not in others
    assert "private thought" not in others
    assert (len(agents["chair"].prompts), list(decision.posteriors)) == (1, ["chair"])


@pytest.mark.parametrize(("history", "mentions"), [("full", 3), ("last-round", 1)])
def test_how_much_history_is_shown(history, mentions):
    agents = signed("a", "b")
    decision = Panel(agents, protocol=Protocol(rounds=4, history=history)).decide(QUESTION, OPTIONS)
    assert agents["a"].prompts[-1].count("<b>") == mentions
    assert (len(decision.transcript), decision.usage.calls, decision.usage.waves) == (8, 8, 4)


def test_only_the_hub_or_the_judge_decides():
    assert Panel(voters("ABB"), protocol="centralized").decide(QUESTION, OPTIONS).answer == "Mars"
    assert Panel(voters("BBC"), protocol="judge").decide(QUESTION, OPTIONS).answer == "Venus"


def test_a_judge_who_heard_almost_nobody_is_no_quorum():
    down = {name: FakeModel(RuntimeError("down")) for name in "xyz"}
    assert Panel({**down, **voters("BB")}, protocol="judge").decide(QUESTION, OPTIONS).reason == "no-quorum"


@pytest.mark.parametrize("aggregate", ["pop", "vote", "linear", "free-mad"])
def test_agreement_by_copying_is_not_unanimity(aggregate):
    def debate(*agents):
        return Panel(agents, protocol=Protocol("decentralized", aggregate=aggregate)).decide(
            QUESTION, OPTIONS
        )

    copied = debate(swayed("B", "B"), swayed("B", "B"), swayed("A", "B"))
    independent = debate(*voters("BBB").values())
    opening = Panel(voters("BBA"), protocol=Protocol(aggregate=aggregate)).decide(QUESTION, OPTIONS)
    assert (copied.answer, copied.unanimous, independent.unanimous) == ("Jupiter", False, True)
    assert copied.confidence <= opening.confidence + 1e-9 < independent.confidence


def test_a_debate_may_change_the_answer():
    agents = [swayed("A", "B"), swayed("A", "B"), swayed("B", "B")]
    assert Panel(agents, protocol=Protocol(rounds=2)).decide(QUESTION, OPTIONS).answer == "Jupiter"


@pytest.mark.parametrize(
    ("stop", "opening", "rounds"),
    [
        (None, "B", 5),
        ("unanimous", "B", 1),
        ("unanimous", "A", 5),
        ("agreement", "A", 2),
        ("stable", "A", 3),
        ({"name": "confident", "at": 0.7}, "B", 1),
        (lambda evidence: len(evidence.transcript) >= 8, "A", 4),
    ],
)
def test_stop_rules(stop, opening, rounds):
    agents = {"a": swayed(opening, "B"), "b": swayed("B", "B"), "judge": FakeModel(says("B"))}
    Panel(agents, protocol=Protocol(rounds=5, stop=stop, judge=True)).decide(QUESTION, OPTIONS)
    assert [len(model.prompts) for model in agents.values()] == [rounds, rounds, 1]


def test_roles_and_stages_that_run_once():
    agents = signed("opener", "critic", "closer")
    stages = [Stage(["opener"], "first"), ["critic"], {"agents": ["closer"], "when": "last"}]
    Panel(agents, protocol=Protocol(rounds=3, stages=stages, roles={"critic": "Find flaws."})).decide(
        QUESTION, OPTIONS
    )
    assert [len(model.prompts) for model in agents.values()] == [1, 3, 1]
    assert [name for name, model in agents.items() if "Find flaws." in model.prompts[0]] == ["critic"]


def test_an_agent_that_fails_late_keeps_its_last_answer():
    agents = {"late": FakeModel({IN_DEBATE: RuntimeError("boom"), "": says("B")}), **voters("BA")}
    decision = Panel(agents, protocol="decentralized").decide(QUESTION, OPTIONS)
    assert (decision.answer, decision.failures) == ("Jupiter", {"late": "RuntimeError: boom"})
    assert "boom" not in "".join(agents["a0"].prompts)


def test_your_own_sampling_and_history():
    agents = voters("BB")
    protocol = Protocol(
        rounds=2,
        sampling=lambda progress: {progress.agents[progress.wave]: 99} if progress.wave < 2 else {},
        history=lambda hearing: f"{len(hearing.turns)} replies for {hearing.listener.name}",
    )
    decision = Panel(agents, protocol=protocol, samples=2).decide(QUESTION, OPTIONS)
    assert (decision.usage.calls, decision.usage.waves) == (8, 4)
    assert "4 replies for a1" in agents["a1"].prompts[-1]


def test_any_name_can_be_an_agents():
    names = ["history", "openai:gpt|4", "__start__", "question", 'say "hi"']
    panel = Panel(signed(*names), protocol="sparse")
    assert set(panel.decide(QUESTION, OPTIONS).posteriors) == set(names)
    assert all(node in mermaid(panel) for node in ("history", "score", "aggregate"))
    assert mermaid(panel, topology=True).count("-->") == 10


def test_events_arrive_in_order():
    events = list(Panel(voters("BB"), protocol=Protocol(rounds=2)).events(QUESTION, OPTIONS))
    kinds = [event.type for event in events if event.type != "token"]
    assert kinds == [*["round", "wave", "turn", "turn"] * 2, "decision"]
    tokens = [
        event.text for event in events if event.type == "token" and (event.agent, event.round) == ("a0", 1)
    ]
    assert len(tokens) > 1
    assert "".join(tokens) == says("B")
    assert events[-1].decision.answer == "Jupiter"


def test_a_deadline_gives_the_decision_so_far():
    agents = {"slow": FakeModel(says("A"), latency=60), **voters("BB")}
    decision = Panel(agents, protocol="judge", deadline=0.5, quorum=1).decide(QUESTION, OPTIONS)
    assert (decision.answer, decision.stopped) == ("Jupiter", "deadline")
    assert "deadline" in decision.failures["slow"]


@pytest.mark.parametrize("how", ["cancel", "leave the stream"])
async def test_cancelling_stops_the_calls_in_flight(how):
    started, cancelled = asyncio.Event(), asyncio.Event()

    async def slow(prompt):
        started.set()
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()

    panel = Panel([slow], samples=1)
    if how == "cancel":
        running = asyncio.create_task(panel.adecide(QUESTION, OPTIONS))
        await started.wait()
        running.cancel()
    else:
        events = panel.aevents(QUESTION, OPTIONS)
        await anext(events)
        await started.wait()
        await events.aclose()
    await asyncio.wait_for(cancelled.wait(), 10)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"topology": {"red1": ["rde2"]}}, "field 'topology': Unknown agent 'rde2'. Did you mean 'red2'"),
        ({"topology": {"bleu1": []}}, "Did you mean 'blue1'"),
        ({"topology": "rign"}, "Did you mean 'ring'"),
        ({"topology": lambda agent: []}, r"a function \(listener, agents, round\)"),
        ({"topology": lambda listener, agents, round: ["red3"]}, "Unknown agent 'red3'"),
        ({"topolgy": "ring"}, "Did you mean 'topology'"),
        ({"history": "ful"}, "Did you mean 'full'"),
        ({"aggregate": "pops"}, "Did you mean 'pop'"),
        ({"stop": {"name": "confident", "att": 1}}, "Did you mean 'at'"),
        ({"voters": ["red"]}, "field 'voters'"),
        ({"roles": {"blue": "x"}}, "field 'roles'"),
        ({"judge": "chair"}, "field 'judge'"),
        ({"stages": [["red1"]]}, "No stage lets 'red2'"),
        ({"rounds": 0}, "rounds must be"),
        ({"extends": "spars"}, "Did you mean 'sparse'"),
    ],
)
def test_a_misspelling_fails_at_construction(fields, message):
    with pytest.raises(UsageError, match=message):
        Panel(signed(*TEAMS), protocol=Protocol(**fields))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_protocol_file(tmp_path, encoding):
    path = tmp_path / "teams.yaml"
    path.write_text(
        "extends: decentralized\nrounds: 2\ntopology:  # who hears whom\n  a: [b]\n  c: d\n",
        encoding,
        newline="\r\n",
    )
    assert hearing(str(path)) == {"a": "b", "b": "", "c": "d", "d": ""}


def test_a_protocol_file_may_name_agents_by_number(tmp_path):
    (tmp_path / "p.yaml").write_text("rounds: 2\ntopology: {1: [2]}")
    assert hearing(tmp_path / "p.yaml", "12") == {"1": "2", "2": ""}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("topology:\n  a: [bb]", r"p.yaml, field 'topology': Unknown agent 'bb'. Did you mean 'b'"),
        ("round: 2", r"p.yaml: Unknown field 'round'. Did you mean 'rounds'"),
        ("rounds: 2\nrounds: 3", "p.yaml, line 2: 'rounds' is given twice"),
        ("rounds: [", "p.yaml, line 1"),
        ("", "must hold fields"),
        ("rounds: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        ("roles: &loop [*loop, *loop]", "expands to more than"),
    ],
)
def test_a_bad_protocol_file_names_the_file_and_field(tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(UsageError, match=message):
        Panel(signed("a", "b"), protocol=tmp_path / "p.yaml")
