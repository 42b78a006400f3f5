"""Search a tree of reasoning steps for paths that differ, and compare with plain sampling.

The first run downloads a model of 3.4 GB, or one of 270 MB with MAPOP_QUICK=1.
"""

import os

from mapop import Agent, Panel, Protocol
from mapop.reasoning import TreeSearch

QUICK = os.environ.get("MAPOP_QUICK") == "1"
MODEL = f"local:HuggingFaceTB/SmolLM2-{'135M' if QUICK else '1.7B'}-Instruct"
QUESTION = "Ana buys 4 pens at $3 each and 2 books at $7 each. What is her change from $50?"

agent = Agent(MODEL, temperature=0.7, max_tokens=60 if QUICK else 160)
for name, sampling in {"Plain sampling": "fixed", "Tree search": TreeSearch(width=2, depth=4)}.items():
    decision = Panel([agent], protocol=Protocol(sampling=sampling), samples=3, seed=1).decide(QUESTION)
    print(f"\n{name}: {decision.answer}, after writing {decision.usage.output_tokens} tokens")
    for turn in decision.transcript:
        print(f"  [{turn.answer}]", " ".join(turn.text.split()))
