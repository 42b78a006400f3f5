"""`mapop serve` under 200 concurrent OpenAI clients, beside the same panel called in process.

Three agents call a loopback server that replies after 200 ms. Clients do not retry, and each checks that it
got the answer to its own question.
"""

import argparse
import asyncio
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from openai import APIError, AsyncOpenAI

from benchmarks.common import print_table
from mapop import Panel
from mapop.testing import FakeServer

CLIENTS = 200

Ask = Callable[[str], Awaitable[str | None]]


async def over_http(client: AsyncOpenAI, stream: bool, question: str) -> str | None:
    """The server's answer, or None if the request failed."""
    chat: Any = {"model": "mapop", "messages": [{"role": "user", "content": question}]}
    try:
        if not stream:
            return (await client.chat.completions.create(**chat)).choices[0].message.content
        chunks = await client.chat.completions.create(**chat, stream=True)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in chunks])
    except APIError:
        return None


async def load(ask: Ask, each: int) -> tuple[int, float, list[float]]:
    """The requests lost, the wall time, and each request's seconds."""
    lost, waits = 0, []

    async def client(first: int) -> None:
        nonlocal lost
        for number in range(first, first + each):
            start = time.perf_counter()
            answer = await ask(f"Say {number}")
            lost += answer != str(number)
            waits.append(time.perf_counter() - start)

    await ask("Say 0")
    start = time.perf_counter()
    await asyncio.gather(*(client(place * each) for place in range(CLIENTS)))
    return lost, time.perf_counter() - start, waits


async def compare(panel: Panel, url: str, each: int) -> None:
    """Print the table."""

    async def in_process(question: str) -> str | None:
        return (await panel.adecide(question)).answer

    async with AsyncOpenAI(base_url=url, api_key=os.environ.get("MAPOP_TOKEN", "-"), max_retries=0) as client:
        ways: dict[str, Ask] = {
            "In process": in_process,
            "Server": partial(over_http, client, False),
            "Server, streamed": partial(over_http, client, True),
        }
        measured = {name: await load(ask, each) for name, ask in ways.items()}
    rows = []
    for name, (lost, wall, waits) in measured.items():
        ratio, cuts = wall / measured["In process"][1], statistics.quantiles(waits, n=100)
        rows.append([name, len(waits), lost, f"{len(waits) / wall:.0f}", f"{ratio:.2f}", f"{cuts[98]:.1f}"])
    print_table(["Way", "Requests", "Lost", "A second", "Time over in process", "99th percentile, s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="Not used: the questions are made up.")
    parser.add_argument("--quick", action="store_true", help="3 requests from each client, not 10.")
    each = 3 if parser.parse_args().quick else 10
    echo = FakeServer(lambda prompt: f"The answer is {re.findall(r'Say ([0-9]+)', prompt)[0]}.", latency=0.2)
    with echo, tempfile.TemporaryDirectory() as folder:
        agents = (f"  - {{model: 'vllm:{name}', base_url: '{echo.url}', concurrency: 600}}" for name in "abc")
        file = Path(folder, "panel.yaml")
        file.write_text("\n".join(["samples: 1", "agents:", *agents]))
        command = [sys.executable, "-m", "mapop", "serve", "--panel", str(file), "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = next(line.split()[-1] for line in server.stderr or () if line.startswith("Serving"))
                asyncio.run(compare(Panel.load(file), url, each))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
