import json
import subprocess
import sys

import pytest

PROGRAM = """
import gzip, json, resource, sys
from mapop import *
from mapop.evaluation import load_records

def sized(name, size):
    with open(name, "wb") as file:
        file.truncate(size)
    return name

def written(name, data):
    with open(name, "wb") as file:
        file.write(data)
    return name

calls = []
panel = Panel([calls.append])
laughs = "a0: &a0 [x, x]\\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\\n" for n in range(60))
merges = "a0: &a0 {x: 1}\\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\\n" for n in range(60))
zipped = gzip.compress(b" " * 10**7) * 1_000
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
messages = {}
for attempt in json.loads(sys.argv[1]):
    try:
        eval(attempt)
    except UsageError as error:
        messages[attempt] = str(error)
assert not calls
print(json.dumps(messages))
"""
REFUSALS = {
    "panel.decide('?', range(10**12))": "the limit is 100",
    "panel.decide('x' * 10**7)": "the limit is 2,000,000",
    "panel.decide('?', ['x' * 10**7, 'y'])": "the limit is 2,000,000",
    "Panel([print] * 10**6)": "the limit is 200",
    "Panel([print], samples=10**9)": "from 1 to 256",
    "Protocol(rounds=10**9)": "from 1 to 100",
    "pool('?', {'a': ['x' * 10**7]})": "the limit is 2,000,000",
    "pool('?', {'a': ['x'] * 10**6})": "the limit is 256",
    "Panel.load(sized('big.yaml', 10**10))": "the limit is 1,000,000",
    "Panel.load(written('laughs.yaml', laughs.encode()))": "expands to more than",
    "Panel.load(written('merges.yaml', merges.encode()))": "expands to more than",
    "Panel.load(written('deep.yaml', b'a: ' + b'[' * 10**4))": "nested too deeply",
    "Profile.load(sized('big.json', 10**10))": "the limit is 50,000,000",
    "load_records(written('bomb.jsonl.gz', zipped))": "the limit is 500,000,000",
}


@pytest.mark.skipif(sys.platform != "linux", reason="The memory cap needs Linux")
def test_each_limit_is_refused_under_a_memory_cap(tmp_path):
    command = [sys.executable, "-c", PROGRAM, json.dumps(list(REFUSALS))]
    messages = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert {
        attempt: text for attempt, text in REFUSALS.items() if text not in messages.get(attempt, "")
    } == {}
