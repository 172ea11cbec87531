"""A contract given as a JSON Schema."""

import copy
import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from handoff_trace.contracts.contract import Checked, Contract
from handoff_trace.contracts.json_text import missing_at, path_text, problem_at, read_reply, schema_prompt
from handoff_trace.errors import InputError
from handoff_trace.spans.contract import Problem

if TYPE_CHECKING:
    from jsonschema import ValidationError

# The validator's own messages quote the whole value, which is too long for a prompt and may be private.
_RULES = {
    "type": "should be of type {limit}",
    "enum": "should be one of {limit}",
    "const": "should be {limit}",
    "minimum": "should be at least {limit}",
    "maximum": "should be at most {limit}",
    "exclusiveMinimum": "should be more than {limit}",
    "exclusiveMaximum": "should be less than {limit}",
    "minItems": "should have at least {limit} items, not {size}",
    "maxItems": "should have at most {limit} items, not {size}",
    "minLength": "should have at least {limit} characters, not {size}",
    "maxLength": "should have at most {limit} characters, not {size}",
    "pattern": "should match the pattern {limit}",
    "uniqueItems": "should not repeat an item",
}


class SchemaContract(Contract[Any]):
    """The payload, JSON text or plain data, must match the schema. The consumer gets the data."""

    def __init__(self, schema: Mapping[str, Any], *, name: str | None = None) -> None:
        from jsonschema import Draft202012Validator, SchemaError, validators
        from referencing import Registry

        if not isinstance(schema, Mapping):
            raise InputError(f"SchemaContract takes a JSON Schema as a dict, not {type(schema).__name__}")
        self.schema = copy.deepcopy(dict(schema))
        self.name = name or str(self.schema.get("title", "schema"))
        kind = validators.validator_for(self.schema, default=Draft202012Validator)
        try:
            kind.check_schema(self.schema)
        except SchemaError as error:
            where = path_text(error.absolute_path) or "its top level"
            raise InputError(f"the contract {self.name} is not a JSON Schema: at {where}, {error.message}") from None
        _check_references(self.name, self.schema)
        # Without a registry of its own, the validator fetches any URL that a `$ref` names.
        self._validator = kind(self.schema, registry=Registry())

    @property
    def prompt(self) -> str:
        return schema_prompt(self.schema)

    def check(self, payload: object) -> Checked:
        parsed = read_reply(payload) if isinstance(payload, str) else _as_json(payload)
        if parsed.problems:
            return parsed
        problems = (problem for error in self._validator.iter_errors(parsed.value) for problem in _problems(error))
        return Checked(parsed.value if isinstance(payload, str) else payload, tuple(dict.fromkeys(problems)))


def _as_json(payload: object) -> Checked:
    def opened(value: Any) -> Any:
        if hasattr(value, "model_dump"):
            return value.model_dump(mode="json")
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return dataclasses.asdict(value)
        if isinstance(value, Mapping):
            return dict(value)
        raise TypeError(f"it holds a {type(value).__name__}")

    try:
        return Checked(json.loads(json.dumps(payload, default=opened, allow_nan=False)))
    except (TypeError, ValueError, RecursionError) as error:
        return Checked(payload, (Problem("", f"the payload is not JSON data: {error}"),))


def _check_references(name: str, schema: dict[str, Any]) -> None:
    """Fail now, and not in the middle of a run when a payload first reaches the reference."""
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    pending = [(root, Registry[Any]().resolver_with_root(root))]
    while pending:
        resource, resolver = pending.pop()
        pending += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]
        for keyword in ("$ref", "$dynamicRef"):
            if isinstance(resource.contents, dict) and (target := resource.contents.get(keyword)):
                try:
                    resolver.lookup(target)
                except Unresolvable:
                    raise InputError(
                        f"the contract {name} refers to {target}, which is not in the schema. "
                        'Nothing is fetched: copy that schema under "$defs".'
                    ) from None


def _problems(error: "ValidationError") -> Iterator[Problem]:
    path, rule = list(error.absolute_path), str(error.validator)
    limit: Any = error.validator_value
    value: Any = error.instance
    if rule == "required" and isinstance(limit, list):
        yield from (missing_at([*path, field]) for field in limit if field not in value)
    elif rule in ("additionalProperties", "unevaluatedProperties", "dependentRequired"):
        # These messages name keys only.
        yield problem_at(path, f"is invalid: {error.message}")
    else:
        words = _RULES.get(rule, "should meet the rule {rule}: {limit}" if error.validator else "is not allowed")
        size = len(value) if isinstance(value, str | list) else None
        yield problem_at(path, words.format(rule=rule, limit=json.dumps(limit, ensure_ascii=False), size=size))
