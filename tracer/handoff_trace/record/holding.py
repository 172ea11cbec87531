"""Holding a tool back in an experiment, and rebuilding its result from what a span keeps.

Whoever opens a tool's span asks before running it:

    skip = held_back(scope, arguments)
    result = skip.give() if skip else tool(**arguments)
"""

import base64
import datetime
import decimal
import enum
import functools
import itertools
import pathlib
import sys
import uuid
from collections import deque
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, Protocol

from handoff_trace.record.guard import suppressed
from handoff_trace.record.intervention import OpenSpan, Skip
from handoff_trace.record.shapes import OBJECT_LEVELS, Unwrapped, is_model, shape_of
from handoff_trace.record.snapshot import is_exact, to_json
from handoff_trace.spans import keys
from handoff_trace.spans.payload import Payload

# Tools of these types only pass work to another agent, look something up or compute, so an experiment lets them run.
HARMLESS_TYPES = ("agent", "datastore", "sandbox")
# None for plain JSON. Else the name of a class, and the types of its parts in order, or one that all of them share.
Types = Any

_PLAIN = (str, int, float, bool, type(None))
_FROM_ONE_VALUE = (enum.Enum, tuple, set, frozenset, deque, list, dict, str, int, float, decimal.Decimal, uuid.UUID)
_MOST_PARTS = 20_000
_DEEPEST = 20


class _OpenTool(OpenSpan, Protocol):
    @property
    def recording(self) -> Any: ...
    def set(self, attributes: Mapping[str, Any], /) -> None: ...


def held_back(tool: _OpenTool, arguments: Any) -> Skip | None:
    """What to give in place of running the tool. `arguments` is what its span has as its input."""
    tool.set({keys.TOOL_HOLDABLE: True})
    intervention = tool.recording.intervention
    return intervention.recorded_result(tool, arguments) if intervention else None


def refused(tool: _OpenTool) -> Skip | None:
    """For a tool whose result cannot stand in for it, such as a `with` block: the error to raise before it runs."""
    try:
        if intervention := tool.recording.intervention:
            intervention.check_allowed(tool.name)
    except PermissionError as error:
        return Skip(None, error)
    return None


def result_attributes(value: object) -> dict[str, Any]:
    if is_exact(value):
        return {keys.TOOL_EXACT: True}
    with suppressed():
        return {keys.TOOL_TYPES: to_json(_types_of(value, OBJECT_LEVELS, 0, itertools.count()))}
    return {}


def _types_of(value: Any, levels: int, depth: int, visited: "itertools.count[int]") -> Types:
    kind = type(value)
    if kind in _PLAIN or depth > _DEEPEST or next(visited) > _MOST_PARTS:
        return None
    shape = shape_of(value, kind, levels)
    if type(shape) is Unwrapped:
        shape, levels = shape.fields, levels - 1
    parts = shape.values() if type(shape) is dict else shape if type(shape) in (list, frozenset) else ()
    inner = [_types_of(part, levels, depth + 1, visited) for part in parts]
    if kind in (dict, list) and not any(inner):
        return None
    return [f"{kind.__module__}:{kind.__qualname__}", inner[:1] if all(each == inner[0] for each in inner) else inner]


def rebuilt(copy: Payload, types: Types) -> Any:
    """A fresh value like the one that was recorded. A part that cannot be rebuilt stays JSON. Nothing is imported."""
    name, inner = types or (None, ())
    kinds = itertools.cycle(inner or [None])
    if isinstance(copy, dict):
        copy = {key: rebuilt(part, next(kinds)) for key, part in copy.items()}
    elif isinstance(copy, list):
        copy = [rebuilt(part, next(kinds)) for part in copy]
    if name:
        module, _, path = name.partition(":")
        kind = functools.reduce(lambda home, part: getattr(home, part, None), path.split("."), sys.modules.get(module))
        with suppressed():
            return _instance(kind, copy) if isinstance(kind, type) else SimpleNamespace(**copy)
    return copy


def _instance(kind: Any, parts: Any) -> Any:
    if hasattr(kind, "model_construct") and is_model(kind):
        return kind.model_construct(parts) if kind.__pydantic_root_model__ else kind.model_construct(**parts)
    if issubclass(kind, tuple) and isinstance(parts, dict):
        return kind(**parts)
    if issubclass(kind, datetime.date | datetime.time):
        return kind.fromisoformat(parts)
    if issubclass(kind, bytes | bytearray):
        return kind(parts["$utf8"].encode() if "$utf8" in parts else base64.b64decode(parts["$base64"]))
    if issubclass(kind, (*_FROM_ONE_VALUE, pathlib.PurePath)):
        return kind(parts)
    made = object.__new__(kind)
    for name, part in parts.items():
        object.__setattr__(made, name, part)
    return made


def rebuilt_error(name: str, message: str) -> Exception:
    """An exception that reads the same, and is caught as one of that name would be if its class is loaded."""
    kinds: list[type[Exception]] = [Exception]
    for kind in kinds:
        if kind.__name__ == name:
            with suppressed():
                if str(error := kind(message)) == message:
                    return error
            with suppressed():
                return _error_like(kind, name, message)
        kinds += kind.__subclasses__()
    return _error_like(Exception, name, message)


def _error_like(base: type[Exception], name: str, message: str) -> Exception:
    kind: Any = type(name, (base,), {"__str__": lambda error: message, "__module__": base.__module__})
    error: Exception = kind.__new__(kind)
    error.args = (message,)
    return error
