"""Every feature through every interface, at the usual size and at ten times it.

python -m benchmarks.speed [--autogen PYTHON] [--part wave|debates|interfaces|features]

PYTHON is an interpreter with autogen-agentchat and autogen-ext[openai].
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import aiohttp
import openai
import uvicorn

from benchmarks.common import print_table, seconds
from benchmarks.loopback import REPLY, model_server
from mapop import Agent, Panel, Protocol, fit, pool, read_answer
from mapop.batch import run_file
from mapop.diversity import diagnose
from mapop.evaluation import evaluate
from mapop.serving import openai_app

QUESTION, OPTIONS = "Which planet is the largest?", ["Mars", "Jupiter", "Venus", "Saturn"]
ASKED = {"question": QUESTION, "options": OPTIONS}
AGENTS = 5
LOOP = asyncio.new_event_loop()


def agents(url: str, count: int, provider: str = "vllm") -> list[Agent]:
    return [
        Agent(f"{provider}:m{number}", base_url=url, api_key="none", concurrency=1_000)
        for number in range(count)
    ]


def medians(works: dict[str, Callable[[], object]], repeats: int) -> list[float]:
    """Median milliseconds for each piece of work, after a warm-up. They take turns, to share any drift."""
    runs = [[seconds(work) for work in works.values()] for _ in range(repeats + 1)]
    return [1_000 * median(times) for times in zip(*runs[1:], strict=True)]


def awaited(work: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    return lambda: LOOP.run_until_complete(work(*arguments))


def one_wave() -> None:
    """A decision against a bare `gather` of the same 200 ms calls, by the same HTTP client."""

    async def open_session() -> aiohttp.ClientSession:
        return aiohttp.ClientSession()

    messages: Any = [{"role": "user", "content": QUESTION}]
    with model_server(0.2) as url:
        session, client = (
            LOOP.run_until_complete(open_session()),
            openai.AsyncOpenAI(base_url=url, api_key="none"),
        )

        async def by_aiohttp() -> Any:
            async with session.post(
                f"{url}/chat/completions", json={"model": "m", "messages": messages}
            ) as reply:
                return await reply.json()

        async def gather(call: Callable[[], Any], count: int) -> None:
            await asyncio.gather(*(call() for _ in range(count)))

        clients = {
            "vllm": by_aiohttp,
            "openai": partial(client.chat.completions.create, model="m", messages=messages),
        }

        def row(provider: str, count: int, samples: int) -> list[object]:
            panel = Panel(agents(url, count, provider), samples=samples)
            works = {
                "bare": awaited(gather, clients[provider], count * samples),
                "async": awaited(panel.adecide, QUESTION, OPTIONS),
                "sync": partial(panel.decide, QUESTION, OPTIONS),
            }
            bare, *ours = medians(works, 7)
            return [
                f"`{provider}:`",
                f"{count} x {samples}",
                f"{bare:.0f}",
                *(f"{each / bare:.2f}x" for each in ours),
            ]

        sizes = ((AGENTS, 1), (AGENTS, 5), (10 * AGENTS, 1))
        print_table(
            ["Agents", "Agents x samples", "Bare gather, ms", "`adecide`", "`decide`"],
            (row(provider, *size) for provider in clients for size in sizes),
        )
        LOOP.run_until_complete(session.close())


def debates(autogen: str | None) -> None:
    """Debates a second, 20 at a time, on a server that replies at once."""
    in_flight = 20

    def row(url: str, count: int, rounds: int, total: int) -> list[object]:
        rates = []
        for provider in ("vllm", "openai"):
            panel = Panel(agents(url, count, provider), protocol=Protocol("decentralized", rounds=rounds))
            assert not panel.invoke(ASKED).failures
            rates.append(
                total / seconds(partial(panel.batch, [ASKED] * total, {"max_concurrency": in_flight}))
            )
        if autogen is None:
            return [f"{count} x {rounds}", "not run", *(f"{rate:.1f}" for rate in rates)]
        script = Path(__file__).with_name("autogen_debates.py")
        peer = float(
            subprocess.check_output([autogen, script, url, *map(str, (count, rounds, total, in_flight))])
        )
        return [f"{count} x {rounds}", f"{peer:.1f}", *(f"{rate:.1f} ({rate / peer:.1f}x)" for rate in rates)]

    with model_server(0) as url:
        sizes = ((3, 2, 200), (AGENTS, 3, 100), (10, 6, 20))
        print_table(
            ["Agents x rounds", "GraphFlow", "mapop, `vllm:`", "mapop, `openai:`"],
            (row(url, *size) for size in sizes),
        )


@contextmanager
def served(panel: Panel) -> Iterator[openai.OpenAI]:
    server = uvicorn.Server(uvicorn.Config(openai_app(panel), port=0, log_level="error"))
    thread = threading.Thread(target=server.run)
    thread.start()
    while not server.started:
        time.sleep(0.01)
    try:
        yield openai.OpenAI(
            base_url=f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}/v1", api_key="none"
        )
    finally:
        server.should_exit = True
        thread.join()


def _through_each_interface(panel: Panel, file: Path, folder: Path) -> dict[str, float]:
    rows = 30
    (folder / "rows.jsonl").write_text(
        "\n".join(json.dumps({**ASKED, "question": f"{n}?"}) for n in range(rows))
    )
    ask = [
        sys.executable,
        "-m",
        "mapop",
        "ask",
        QUESTION,
        "--panel",
        file,
        *(f"-o{option}" for option in OPTIONS),
    ]
    with served(panel) as client:
        chat = partial(
            client.chat.completions.create, model="mapop", messages=[{"role": "user", "content": QUESTION}]
        )
        works = {
            "sync": partial(panel.decide, QUESTION, OPTIONS),
            "async": awaited(panel.adecide, QUESTION, OPTIONS),
            "graph": awaited(panel.graph.ainvoke, ASKED),
            "Runnable": partial(panel.invoke, ASKED),
            "server": partial(chat, extra_body={"options": OPTIONS}),
        }
        times = dict(zip(works, medians(works, 10), strict=True))
    times["batch row"] = (
        1_000 * seconds(partial(run_file, panel, folder / "rows.jsonl", folder / "out.csv")) / rows
    )
    times["CLI"] = 1_000 * seconds(partial(subprocess.run, ask, check=True, capture_output=True))
    return times


def simulated(questions: int, names: list[str], samples: int = 1) -> list[dict[str, Any]]:
    luck = random.Random(0)
    return [
        {
            **ASKED,
            "question": f"Question {number}?",
            "answer": 1,
            "responses": {
                name: [REPLY.replace("(B)", f"({luck.choice('ABBBBC')})") for _ in range(samples)]
                for name in names
            },
        }
        for number in range(questions)
    ]


def interfaces() -> None:
    """Milliseconds for one decision on a server that replies at once: all of it is mapop's own time."""
    features: dict[str, dict[str, Any]] = {
        "pop": {"samples": 1},
        "debate": {"protocol": "sparse"},
        "debate, digest": {"protocol": {"extends": "sparse", "history": "digest"}},
        "fitted": {"profile": "profile.json"},
        "adaptive": {"protocol": "adaptive", "profile": "profile.json"},
    }

    def row(url: str, name: str, count: int) -> list[object]:
        members = {f"m{number}": {"model": f"vllm:m{number}", "base_url": url} for number in range(count)}
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            if "profile" in features[name]:
                fit(simulated(40, list(members))).save(folder / "profile.json")
            (folder / "panel.yaml").write_text(json.dumps({"agents": members, **features[name]}))
            times = _through_each_interface(Panel.load(folder / "panel.yaml"), folder / "panel.yaml", folder)
        return [name, count, *(f"{each:.0f}" for each in times.values())]

    with model_server(0) as url:
        header = ["Feature", "Agents", "sync", "async", "graph", "Runnable", "server", "batch row", "CLI"]
        print_table(header, (row(url, name, count) for name in features for count in (AGENTS, 10 * AGENTS)))


def features() -> None:
    """What runs with no server, at the usual size and ten times it."""
    names = [f"m{number}" for number in range(AGENTS)]

    def with_checkpoints(scale: int) -> Callable[[], object]:
        panel = Panel(
            [lambda prompt: REPLY] * AGENTS, protocol=Protocol(rounds=3 * scale), checkpointer=":memory:"
        )
        return partial(panel.decide, QUESTION, OPTIONS)

    works: dict[str, Callable[[int], Callable[[], object]]] = {
        "`read_answer`, 1 kB": lambda scale: partial(
            read_answer, "One more thought. " * 55 * scale + "So B.", QUESTION, OPTIONS
        ),
        "`pool`, 25 replies": lambda scale: partial(
            pool, QUESTION, simulated(1, names, 5 * scale)[0]["responses"], OPTIONS
        ),
        "3 rounds with SQLite checkpoints": with_checkpoints,
        "`fit`, 100 questions": lambda scale: partial(fit, simulated(100 * scale, names)),
        "`evaluate`, 100 questions": lambda scale: partial(evaluate, simulated(100 * scale, names)),
        "`diagnose`, 100 questions": lambda scale: partial(diagnose, simulated(100 * scale, names)),
    }
    print_table(
        ["Feature", "Usual, ms", "Ten times, ms"],
        (
            [
                name,
                *(
                    f"{each:.2f}" if each < 10 else f"{each:.0f}"
                    for each in medians({"usual": work(1), "large": work(10)}, 1)
                ),
            ]
            for name, work in works.items()
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--autogen")
    parser.add_argument("--part", choices=["wave", "debates", "interfaces", "features"], action="append")
    given = parser.parse_args()
    parts = {
        "wave": one_wave,
        "debates": partial(debates, given.autogen),
        "interfaces": interfaces,
        "features": features,
    }
    for part in given.part or parts:
        parts[part]()


if __name__ == "__main__":
    main()
