"""Hashes of a panel that are the same in every process. Checkpoints and journals store them."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mapop_tools import prompts
from mapop_tools.hashing import content_key

if TYPE_CHECKING:
    from mapop_graphs.setup import Setup


def asking_key(setup: "Setup") -> str:
    """Changes with anything that changes what the agents are asked."""
    protocol, cast = setup.protocol, setup.cast
    agents = [speaker.agent for speaker in setup.speakers.values()]
    # Stored threads must still resume after a release that rewords the built-in requests.
    revise = {prompts.REVISE: "", prompts.RESIST: "resist"}.get(protocol.revise, protocol.revise)
    return content_key(
        [[each.name, each.backend.model, each.instructions, each.context] for each in agents],
        [[each.vision, _plain(each.tools)] for each in agents],
        [[stage.agents, stage.when] for stage in cast.stages],
        [[sorted(cast.hears(name, at)) for name in setup.speakers] for at in (0, protocol.rounds - 1)],
        [_plain(getattr(protocol, axis)) for axis in sorted(protocol.strategies)],
        [protocol.rounds, setup.samples, setup.instructions, dict(protocol.roles), revise],
    )


def deciding_key(setup: "Setup") -> str:
    """Also changes with how the replies are sampled and judged."""
    speakers, rules = setup.speakers.values(), setup.rules
    sampled: list[Any] = [*(speaker.agent for speaker in speakers), setup.protocol]
    return content_key(
        [setup.fingerprint, setup.none_of_these, setup.seed, setup.cast.voters],
        {name: value for name, value in vars(rules.policy).items() if value is not None},
        [[each.temperature, each.top_p, each.max_tokens] for each in sampled],
        [[speaker.family, speaker.agent.backend.settings] for speaker in speakers],
        rules.profile and rules.profile.model_dump(mode="json", exclude_defaults=True),
    )


def _plain(choice: Any, depth: int = 4) -> Any:
    """A choice as plain data. An object is its name and public settings."""
    if choice is None or isinstance(choice, str | int | float | Path):
        return str(choice)
    if depth == 0:
        return ""
    if isinstance(choice, list | tuple):
        return [_plain(each, depth - 1) for each in choice]
    if isinstance(choice, Mapping):
        return {str(key): _plain(value, depth - 1) for key, value in choice.items()}
    if hasattr(choice, "tolist"):
        return content_key(choice)
    name = getattr(choice, "__name__", None) or getattr(choice, "name", None)
    settings = {
        key: value for key, value in getattr(choice, "__dict__", {}).items() if not key.startswith("_")
    }
    return name if isinstance(name, str) else [type(choice).__name__, _plain(settings, depth - 1)]
