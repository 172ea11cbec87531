"""Changing the values that steps pass, while keeping their shape so that the pipeline still runs."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from handoff_trace.record.shapes import is_model
from handoff_trace.record.snapshot import snapshot

_DEEPEST = 8


def blank(value: Any, depth: int = 0) -> Any:
    """The value with nothing in it: texts and lists are empty, and a record keeps its keys."""
    if isinstance(value, str):
        return ""
    if type(value) in (list, tuple, set, frozenset, bytes, bool, int, float):
        return type(value)()
    rebuilt = _rebuilt(value, lambda part: blank(part, depth + 1)) if depth < _DEEPEST else value
    is_record = isinstance(value, Mapping) or is_model(type(value)) or dataclasses.is_dataclass(value)
    return rebuilt if rebuilt is not value or is_record else None


def gathered(values: list[Any], like: Any) -> Any:
    """Several writes as one value of the type that the consumer took; None where they cannot be joined."""
    if all(isinstance(value, str) for value in (*values, like)):
        return "\n\n".join(values)
    if all(isinstance(value, list) for value in (*values, like)):
        return [item for value in values for item in value]
    return None


def with_write(held: Any, write: Any, *, joins: bool) -> Any:
    """What a key holds once a lost write is back. With `joins`, what took the write's place stays beside it.

    A label such as "block" cannot be joined to another, so there the lost write wins.
    """
    if isinstance(held, list) and isinstance(write, list):
        present = [_identity(item) for item in held]
        return [*(item for item in write if _identity(item) not in present), *held]
    if isinstance(held, dict) and isinstance(write, dict):
        return held | {name: with_write(held.get(name), part, joins=joins) for name, part in write.items()}
    if joins and isinstance(held, str) and isinstance(write, str) and " " in f"{held.strip()}{write.strip()}":
        return held if write in held else f"{write}\n\n{held}"
    return write


def _identity(item: Any) -> Any:
    """A reducer gives each message an id, which its write may lack."""
    copy = snapshot(item)
    return copy | {"id": None} if isinstance(copy, dict) and "content" in copy else copy


def replaced(value: Any, old: Any, new: Any, depth: int = 0) -> Any:
    """The value with `new` wherever it holds `old`. If it holds none, the very same object comes back."""
    if isinstance(value, str | dict | list) and isinstance(value, type(old)) and _equal(value, old):
        return copy.deepcopy(new)
    return _rebuilt(value, lambda part: replaced(part, old, new, depth + 1)) if depth < _DEEPEST else value


def _equal(value: Any, other: Any) -> bool:
    try:
        return bool(value == other)
    except (ValueError, TypeError):
        # An array inside it has no single truth value.
        return False


def _rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of a container with each part changed, or the value itself if no part is."""
    if is_model(type(value)):
        parts: dict[Any, Any] = dict(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, Mapping):
        parts = dict(value)
    elif isinstance(value, list | tuple):
        parts = dict(enumerate(value))
    else:
        return value
    changed = {name: new for name, part in parts.items() if (new := change(part)) is not part}
    if not changed:
        return value
    if is_model(type(value)):
        return value.model_copy(update=changed)
    if isinstance(value, Mapping):
        return parts | changed
    if isinstance(value, list | tuple):
        return getattr(value, "_make", list if isinstance(value, list) else tuple)((parts | changed).values())
    twin = copy.copy(value)
    for name, new in changed.items():
        object.__setattr__(twin, name, new)
    return twin
