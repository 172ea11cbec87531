"""Turns whatever a step returned into text for each field."""

import dataclasses
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from handoff_tasks.task import name_key, snake_case
from handoff_trace.model.reply_json import NUMBERS_AS_TEXT, json_values, opens_json, without_fence, without_thinking


@dataclass(frozen=True)
class Answer:
    fields: Mapping[str, str]
    error: str | None = None
    """Why the reply could not be parsed."""


def parse_answer(reply: object, fields: Sequence[str] = ()) -> Answer:
    """Reads a reply: text, a mapping, a dataclass, a pydantic model or a chat message.

    With `fields`, the answer holds those that the reply has, at any depth, and bare text answers a lone field.
    Without, it holds the reply's own keys in snake case. A null is empty text.
    """
    reply = _plain(reply)
    parsed = list(json_values(reply, NUMBERS_AS_TEXT)) if isinstance(reply, str) else []
    values = [value for value, _ in parsed] if isinstance(reply, str) else [reply]
    found: dict[str, str] = {}
    # Later values win: a model that shows a template or a draft gives its answer last.
    for value in values:
        found |= _wanted_fields(value, fields) if fields else _own_fields(value)
    if found:
        return Answer(found)
    text = without_fence(without_thinking(reply)) if isinstance(reply, str) else _as_text(reply)
    if not text:
        thought = isinstance(reply, str) and reply.strip() and not without_thinking(reply)
        return Answer({}, "the reply is all thinking, with no answer" if thought else "the reply is empty")
    # Prose or code that only mentions some JSON is an answer as it stands.
    is_prose = isinstance(reply, str) and all(length < len(text) for _, length in parsed)
    return _without_fields(text, values, fields, is_prose)


def _without_fields(text: str, values: Sequence[object], fields: Sequence[str], is_prose: bool) -> Answer:
    """For a reply that holds none of the fields. It may still answer a lone one."""
    if not values and opens_json(text) and (len(fields) != 1 or text.startswith("{")):
        return Answer({}, "the reply's JSON is malformed or cut off")
    objects = [value for value in values if isinstance(value, Mapping)]
    if len(fields) == 1:
        if is_prose:
            return Answer({fields[0]: text})
        if not objects or len(objects[0]) == 1:
            return Answer({fields[0]: _as_text(values[0])})
    if objects and fields:
        return Answer({}, f"the reply has none of the fields {', '.join(fields)}")
    return Answer({}) if objects else Answer({}, "the reply holds no JSON object")


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, type | str):
        return value
    # A chat message is a pydantic model too, but its answer is its content.
    if hasattr(value, "content") and (hasattr(value, "role") or hasattr(value, "response_metadata")):
        content = value.content
        if isinstance(content, list):
            return "".join(str(part.get("text", "") if isinstance(part, dict) else part) for part in content)
        return content
    if callable(getattr(value, "model_dump", None)):
        return value.model_dump()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value


def _walk(root: object, *, deep_first: bool) -> Iterator[Any]:
    """Every value under `root`. No recursion, so neither depth nor a cycle can stop it."""
    pending = deque([root])
    seen: dict[int, object] = {}
    while pending:
        item = pending.popleft()
        if id(item) in seen:
            continue
        value = _plain(item)
        yield value
        if isinstance(value, Mapping | list | tuple | set | frozenset):
            seen[id(item)] = item
            children = list(value.values() if isinstance(value, Mapping) else value)
            if deep_first:
                pending.extendleft(reversed(children))
            else:
                pending.extend(children)


def _wanted_fields(root: object, fields: Sequence[str]) -> dict[str, str]:
    by_key = {name_key(field): field for field in fields}
    found: dict[str, str] = {}
    for value in _walk(root, deep_first=False):
        if isinstance(value, Mapping):
            for key, child in value.items():
                field = key if key in fields else by_key.get(name_key(str(key)))
                if field is not None and field not in found:
                    found[field] = _as_text(child)
    return found


def _own_fields(root: object) -> dict[str, str]:
    objects = [item for item in (root if isinstance(root, list) else [root]) if isinstance(item, Mapping)]
    return {snake_case(str(key)): _as_text(value) for item in objects for key, value in item.items()}


def _as_text(root: object) -> str:
    """The values alone: a key is not something the model answered, and might hold a keyword."""
    leaves = (
        str(value).lower() if isinstance(value, bool) else str(value).strip()
        for value in _walk(root, deep_first=True)
        if value is not None and not isinstance(value, Mapping | list | tuple | set | frozenset)
    )
    return "; ".join(leaf for leaf in leaves if leaf)
