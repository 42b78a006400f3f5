"""Train a DebateOCR adapter, then run a local debate whose history arrives as vision tokens.

    python examples/debate_ocr.py

The first run downloads about 900 MB and trains for some minutes on a CPU. With MAPOP_QUICK=1 it trains for
a few steps only. So small a reader stays under the 90% read-back that the default asks for, so the
example lowers `min_read_back`.
"""

import os
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

from mapop import Agent, Panel, Protocol
from mapop.history import DebateOCR, Hearing, View, adapter_info, train_adapter

QUICK = os.environ.get("MAPOP_QUICK") == "1"
READER = "HuggingFaceTB/SmolLM2-135M-Instruct"

scratch = tempfile.TemporaryDirectory()
adapter = Path(scratch.name if QUICK else ".", "smollm2-135m.safetensors")
if not adapter.exists():
    # Python's own manual stands in for a file of your agents' replies.
    paragraphs = [" ".join(text.split()) for topic in topics.values() for text in topic.split("\n\n")]
    size = {"pages": 4, "steps": 4, "test_pages": 2} if QUICK else {"pages": 150, "steps": 200}
    train_adapter(READER, [text for text in paragraphs if len(text) > 200], out=adapter, **size)

info = adapter_info(adapter)
print(f"Loss on unseen text: right page {info.right_page_loss:.2f}, wrong page {info.wrong_page_loss:.2f}.")
print(f"Read back: {info.read_back:.0%}, at {info.compression:.1f} text tokens for each vision token.")

pages = DebateOCR(adapter, min_read_back=0)


def history(hearing: Hearing) -> View:
    """DebateOCR, with a line on what each agent is sent."""
    view = pages(hearing)
    vectors = 0 if isinstance(view, str) else sum(len(part.get("tensor", ())) for part in view)
    print(f"Round {hearing.round + 1}: {hearing.listener.name} is sent {vectors} vision tokens.")
    return view


history.blocking = True

stances = {
    "teacher": "Explain in detail.",
    "sceptic": "Say at length why each option may be wrong.",
    "chemist": "Describe what the molecules do, step by step.",
}
agents = {
    name: Agent(f"local:{READER}", instructions=stance, max_tokens=128) for name, stance in stances.items()
}
panel = Panel(agents, protocol=Protocol(rounds=2 if QUICK else 3, history=history, aggregate="vote"), seed=0)
decision = panel.decide("Why does ice float on water?", ["It is less dense", "It is colder"])
print(
    f"Answer: {decision.answer}. {decision.usage.input_tokens} input tokens; failures: {decision.failures}."
)
