"""The agents of `Panel()`. benchmarks/local_panel.py compares the candidates."""

from mapop_tools.agent import Agent

MODELS = ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "google/flan-t5-base")


def default_agents() -> list[Agent]:
    """Local models that need no key or server."""
    return [Agent(f"local:{model}", temperature=0.7, max_tokens=256) for model in MODELS]
