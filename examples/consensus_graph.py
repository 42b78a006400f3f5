"""Merge a local model's reasoning paths into one graph, answer from it, and draw it as consensus.png.

The first run downloads a model of 3.4 GB, or one of 270 MB with MAPOP_QUICK=1.
"""

import os

from mapop import Agent, Panel, Protocol
from mapop.reasoning import ConsensusGraph

SIZE = "135M" if os.environ.get("MAPOP_QUICK") == "1" else "1.7B"
QUESTION = "A baker has 6 trays of 12 rolls. She sells 45 rolls and gives away 9. How many are left?"

agent = Agent(f"local:HuggingFaceTB/SmolLM2-{SIZE}-Instruct", temperature=0.7, max_tokens=160)
panel = Panel([agent], protocol=Protocol("self-consistency", scorer="consensus"), seed=1)
decision = panel.decide(QUESTION)
print("Answers:", [turn.answer for turn in decision.transcript])
print("Decision:", decision.answer)

graph = ConsensusGraph.of(QUESTION, decision.transcript)
for step, weight in graph.justification():
    print(f"  {weight:4.0%} of the paths: {step}")
graph.draw("consensus.png")
print("Drew consensus.png")
