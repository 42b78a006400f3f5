"""The agents of `Panel()`."""

from mapop_tools.agent import Agent


def default_agents() -> list[Agent]:
    """Local models that need no key or server."""
    return [Agent("local:HuggingFaceTB/SmolLM2-1.7B-Instruct", max_tokens=192)]
