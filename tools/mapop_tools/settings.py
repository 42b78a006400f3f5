"""Reading and checking what users write as settings."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any

import yaml

from mapop_tools.errors import UsageError, unknown
from mapop_tools.files import read_file
from mapop_tools.limits import MAX_CONFIG_BYTES, MAX_CONFIG_VALUES, check_count


def is_number(value: object) -> bool:
    """Whether a value is a number, and not a boolean or text."""
    return isinstance(value, Real) and not isinstance(value, bool)


@contextmanager
def blaming(source: str, field: str = "") -> Iterator[None]:
    """Say in an error which file and field it is about."""
    try:
        yield
    except UsageError as error:
        place = ", ".join(filter(None, (source, field and f"field {field!r}")))
        if not place or (source and str(error).startswith(f"In {source}")):
            raise
        raise type(error)(f"In {place}: {error}") from None


def check_fields(given: Iterable[Any], valid: Collection[str]) -> None:
    """Refuse a misspelt field."""
    for name in given:
        if name not in valid:
            raise unknown("field", name, valid)


def check_generation(settings: Any) -> None:
    """Check an object's `temperature`, `top_p` and `max_tokens`."""
    temperature, top_p = settings.temperature, settings.top_p
    if temperature is not None and not (is_number(temperature) and temperature >= 0):
        raise UsageError(f"temperature must be 0 or more, not {temperature!r:.80}.")
    if top_p is not None and not (is_number(top_p) and 0 < top_p <= 1):
        raise UsageError(f"top_p must be above 0 and at most 1, not {top_p!r:.80}.")
    if settings.max_tokens is not None:
        check_count("max_tokens", settings.max_tokens, most=10_000_000)


class _Loader(yaml.SafeLoader):
    """Reads keys as they were typed, so that an agent may be named `no` or `1`, and refuses repeats."""

    def construct_document(self, node: yaml.Node) -> Any:
        # Aliases let a small file stand for a huge or endless document.
        nodes: list[Any] = [node]
        for each in nodes:
            if not isinstance(each, yaml.ScalarNode):
                nodes.extend(chain(*each.value) if isinstance(each, yaml.MappingNode) else each.value)
            if len(nodes) > MAX_CONFIG_VALUES:
                raise yaml.MarkedYAMLError(problem=f"it expands to more than {MAX_CONFIG_VALUES:,} values")
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file. Errors never quote the file, which may hold a key."""
    try:
        document = yaml.load(read_file(path, MAX_CONFIG_BYTES), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"In {path}{line}: {error.problem}.") from None
    except yaml.YAMLError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply.") from None
    if not isinstance(document, dict):
        raise UsageError(f"{path} must hold fields, one on each line, as `name: value`.")
    return document
