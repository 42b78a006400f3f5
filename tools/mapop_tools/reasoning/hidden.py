"""What the methods that read hidden states require of an agent."""

from mapop_tools.agent import Agent
from mapop_tools.backends.local.backend import LocalBackend
from mapop_tools.errors import UsageError
from mapop_tools.limits import check_count


def open_model(agent: Agent, method: str) -> LocalBackend:
    """The agent's back end, if its hidden states can be read."""
    backend, who = agent.backend, repr(agent.name or agent.backend.model)
    if not isinstance(backend, LocalBackend):
        raise UsageError(
            f"{method} reads a model's hidden states, and {who} returns only text. "
            "Use a 'local:MODEL' agent, or the 'consensus' scorer, which needs only text."
        )
    if not backend.has_hidden_states:
        raise UsageError(
            f"{method} reads the hidden states of a text-only causal model with ordinary attention, "
            f"and {who} is not one."
        )
    return backend


def layer_of(backend: LocalBackend, layer: int | None, depth: float) -> int:
    """The chosen block, counted from 0, or else the one at this share of the model's depth."""
    blocks = backend.card.text_config.num_hidden_layers
    if layer is None:
        return max(round(depth * blocks) - 1, 0)
    check_count(f"layer, for {backend.model},", layer, most=blocks - 1, least=0)
    return layer
