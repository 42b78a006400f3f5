"""From `response_format` to options, and from a decision to a message in that format."""

import json
from dataclasses import dataclass
from typing import Any

from mapop._adapters.summary import reply_text, summary
from mapop._serving.errors import ApiError, bad_request
from mapop_tools.limits import MAX_OPTIONS, check_size
from mapop_tools.records.decision import Decision
from mapop_tools.records.options import option_text

_MAX_REFERENCES = 10


@dataclass(frozen=True)
class Format:
    """Plain text: the answer alone."""

    def message(self, decision: Decision) -> dict[str, Any]:
        """The `content`, or the `refusal`, of the assistant's message."""
        return {"content": reply_text(decision)}


class JsonObject(Format):
    """The decision in brief."""

    def message(self, decision: Decision) -> dict[str, Any]:
        return {"content": json.dumps(summary(decision), ensure_ascii=False)}


@dataclass(frozen=True)
class Choice(Format):
    """A schema that leaves one thing to choose."""

    values: dict[str, Any]
    """The JSON value behind each option's text."""
    nullable: bool
    field: str | None
    """The property that holds the choice. None if the schema is a bare enum."""
    with_confidence: bool = False

    def message(self, decision: Decision) -> dict[str, Any]:
        if decision.abstained and not self.nullable:
            return {"content": None, "refusal": reply_text(decision)}
        value = None if decision.abstained else self.values[option_text(decision.answer)]
        if self.field is not None:
            value = {self.field: value} | (
                {"confidence": decision.confidence} if self.with_confidence else {}
            )
        return {"content": json.dumps(value, ensure_ascii=False)}


def _unsupported(why: str) -> ApiError:
    return bad_request(
        f"{why} A panel fills in one enum or boolean, and optionally a number named 'confidence'.",
        "response_format",
    )


def _resolved(node: Any, root: dict[str, Any]) -> dict[str, Any]:
    """A part of a schema, following references within it. Nothing is fetched."""
    for _ in range(_MAX_REFERENCES):
        if not isinstance(node, dict):
            break
        if "$ref" not in node:
            return node
        start, *path = str(node["$ref"]).split("/")
        node = root if start == "#" else None
        for step in path:
            node = node.get(step) if isinstance(node, dict) else None
    raise _unsupported("A part of the schema is not an object, or refers to nothing within it.")


def _values(node: Any, root: dict[str, Any]) -> list[Any]:
    """The values that a part allows, or none if they are not a fixed few."""
    node = _resolved(node, root)
    branches, values = node.get("anyOf") or node.get("oneOf"), []
    for branch in [_resolved(each, root) for each in branches] if isinstance(branches, list) else [node]:
        kinds = branch["type"] if isinstance(branch.get("type"), list) else [branch.get("type")]
        if isinstance(branch.get("enum"), list):
            values += branch["enum"]
        elif "const" in branch:
            values.append(branch["const"])
        elif all(kind in ("boolean", "null") for kind in kinds):
            values += [True, False] * ("boolean" in kinds) + [None] * ("null" in kinds)
        else:
            return []
        check_size("The schema", len(values), MAX_OPTIONS + 1, "values")
    return values


def _choice(schema: Any) -> Choice:
    node, field, with_confidence = _resolved(schema, schema), None, False
    if isinstance(properties := node.get("properties"), dict):
        scored = _resolved(properties.get("confidence", {}), schema)
        with_confidence = scored.get("type") == "number" and "enum" not in scored
        names = [name for name in properties if not (with_confidence and name == "confidence")]
        if len(names) != 1:
            raise _unsupported(f"The schema has {len(names)} properties to choose: {names!r:.200}.")
        [field] = names
        node = properties[field]
    values = _values(node, schema)
    texts = {each if isinstance(each, str) else json.dumps(each): each for each in values if each is not None}
    if not texts:
        raise _unsupported(f"{'The schema' if field is None else repr(field[:80])} is not an enum.")
    return Choice(texts, None in values, field, with_confidence)


def parse_format(given: dict[str, Any] | None) -> Format:
    """The format that a request's `response_format` asks for."""
    kind = given.get("type") if given else "text"
    if given and kind == "json_schema" and isinstance(given.get("json_schema"), dict):
        return _choice(given["json_schema"].get("schema"))
    if kind not in ("text", "json_object"):
        raise bad_request(
            "response_format must be text, json_object, or json_schema with a schema.", "response_format"
        )
    return Format() if kind == "text" else JsonObject()
