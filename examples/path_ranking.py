"""Learn from a local model's hidden states which paths go right; then rank, weigh and steer new ones.

The first run downloads a model of 720 MB, or one of 270 MB with MAPOP_QUICK=1. So few questions show the
calls, and are too few for a ranker to rely on.
"""

import os

from mapop import Agent, Panel, Protocol, pool
from mapop.reasoning import PathRanker, Steering

QUICK = os.environ.get("MAPOP_QUICK") == "1"
MODEL = f"local:HuggingFaceTB/SmolLM2-{'135M' if QUICK else '360M'}-Instruct"

agent = Agent(MODEL, temperature=0.8, max_tokens=48 if QUICK else 96)
panel = Panel([agent], samples=8, seed=1)
sums = [(3 + index % 7, 2 + index % 5) for index in range(7 if QUICK else 20)]
records = [panel.decide(f"What is {left} plus {right}?").to_record(left + right) for left, right in sums]
ranker = PathRanker.fit(MODEL, records)
print(f"Fitted on {ranker.info.questions} questions; held-out AUROC {ranker.info.auroc:.2f} (chance is 0.5).")

question = "What is 8 plus 9?"
transcript = panel.decide(question).transcript
texts = [turn.text for turn in transcript]
for score, text in sorted(zip(ranker.scores(question, texts), texts, strict=True), reverse=True):
    print(f"  {score:+.3f}", " ".join(text.split())[:90])
print("Weighed:", pool(question, transcript, scorer=ranker).answer)
print("Best of 8:", pool(question, transcript, scorer=ranker.best_of_n()).answer)
steered = Panel([agent], protocol=Protocol(sampling=Steering(ranker)), samples=8, seed=1)
print("Steered:", steered.decide(question).answer)
