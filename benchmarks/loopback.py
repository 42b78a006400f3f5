"""A model server in a process of its own, so that its CPU is not counted against a client."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from mapop.testing import FakeServer

REPLY = "Weighing each option in turn, the evidence points one way. " * 17 + "The answer is (B)."


@contextmanager
def model_server(latency: float) -> Iterator[str]:
    """The address of a server that gives a 1 kB reply after `latency` seconds."""
    command = [sys.executable, "-m", "benchmarks.loopback", str(latency)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        yield server.stdout.readline().strip()


if __name__ == "__main__":
    with FakeServer(REPLY, latency=float(sys.argv[1])) as fake:
        print(fake.url, flush=True)
        sys.stdin.read()
