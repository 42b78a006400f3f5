"""From a name, a name with settings, or a user's own function to the strategy on one axis."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from mapop_tools.errors import UsageError, named, unknown


def strategy(axis: str, choice: Any, factories: Mapping[str, Callable[..., Any]]) -> Any:
    """The callable that `choice` stands for."""
    if isinstance(choice, type):
        choice = choice()
    if callable(choice):
        return choice
    if isinstance(choice, str):
        choice = {"name": choice}
    if not isinstance(choice, Mapping) or not isinstance(choice.get("name"), str):
        raise UsageError(
            f"{axis} must be a name, a mapping with a 'name', or a function, not {choice!r:.80}."
        )
    settings = dict(choice)
    factory = named(axis, settings.pop("name"), factories)
    parameters = inspect.signature(factory).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for setting in settings.keys() - parameters:
            raise unknown(f"setting of the {axis} {choice['name']!r}:", setting, parameters)
    try:
        return factory(**settings)
    except TypeError as error:
        raise UsageError(f"Bad settings for the {axis} {choice['name']!r}: {error}") from error
