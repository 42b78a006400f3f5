"""Errors of use, kept apart from model failures, which are recorded as data."""

import difflib
import importlib
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import TypeVar

from pydantic import ValidationError

T = TypeVar("T")


class UsageError(ValueError):
    """The input or the set-up is wrong. The message names the cause."""


class MissingExtraError(UsageError, ImportError):
    """An optional dependency is not installed. The message gives the install command."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> UsageError:
    """The error for a misspelt name, with the nearest valid one."""
    names = list(valid)
    nearest = difflib.get_close_matches(str(name), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return UsageError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed}.")


def named(kind: str, name: str, choices: Mapping[str, T]) -> T:
    """Look a name up, or raise `unknown`."""
    if name not in choices:
        raise unknown(kind, name, choices)
    return choices[name]


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{module} is not installed. In your mapop checkout, run: pip install '.[{extra}]'"
        ) from error


def first_problem(error: ValidationError) -> str:
    """The field and cause of a validation error, without the value, which may be long or secret."""
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"]))
    return f"{field}: {problem['msg']}" if field else problem["msg"]
