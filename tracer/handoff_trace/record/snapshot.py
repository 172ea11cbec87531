"""Copying a live value into JSON at once, without consuming it, changing it or running its own code."""

import json
import math
from typing import Any

from handoff_trace.record.guard import is_interruption
from handoff_trace.record.shapes import OBJECT_LEVELS, Shape, Unwrapped, opaque, shape_of
from handoff_trace.spans import keys
from handoff_trace.spans.payload import OMITTED, Payload

MAX_DEPTH = 100
MAX_CHARS = 64 * 2**20

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def payload_attributes(key: str, value: object) -> dict[str, Any]:
    """The attributes that store a payload: text bare, anything else as JSON."""
    return copy_attributes(key, value if type(value) is str and len(value) <= MAX_CHARS else snapshot(value))


def copy_attributes(key: str, copy: Payload) -> dict[str, Any]:
    """As `payload_attributes`, for a value that is a snapshot already and is never changed."""
    if isinstance(copy, str):
        return {key: copy}
    return {key: json_attribute(copy), keys.type_key(key): "json"}


def json_attribute(copy: Payload) -> Any:
    try:
        return to_json(copy)
    except RecursionError:
        return to_json(_too_deep())


def snapshot(value: object) -> Payload:
    try:
        return _Copier().copy(value, OBJECT_LEVELS)
    except _TooLarge:
        return _too_large()


class _TooLarge(Exception):
    pass


class _Copier:
    def __init__(self) -> None:
        # Roughly the length of the JSON so far.
        self._size = 0
        self._depth = 0
        # By id: the value, kept alive so that its id is not used again; its copy; and the copy's size. A value that
        # is referred to many times is copied once and counted each time.
        self._seen: dict[int, tuple[object, Payload, int]] = {}

    def copy(self, value: Any, levels: int) -> Payload:
        kind = type(value)
        if kind is str:
            self._size += len(value) + 3
        elif kind is bool or value is None or (kind is int and value.bit_length() < 4096):
            self._size += 4
        elif kind is float:
            self._size += 8
            return value if math.isfinite(value) else repr(value)
        elif known := self._seen.get(id(value)):
            self._size += known[2]
            value = known[1]
        else:
            value = self._enter(value, kind, levels)
        if self._size > MAX_CHARS:
            raise _TooLarge
        return value

    def _enter(self, value: Any, kind: type, levels: int) -> Payload:
        if self._depth >= MAX_DEPTH:
            return _too_deep()
        before = self._size
        self._seen[id(value)] = (value, {OMITTED: "a cycle"}, 24)
        self._depth += 1
        try:
            copy = self._open(value if kind is dict or kind is list else shape_of(value, kind, levels), levels)
        except _TooLarge:
            del self._seen[id(value)]
            raise
        except RecursionError:
            copy = _too_deep()
        except Exception as error:
            if is_interruption(error):
                raise
            copy = opaque(kind)
        finally:
            self._depth -= 1
        self._size += 3
        self._seen[id(value)] = (value, copy, self._size - before)
        return copy

    def _open(self, shape: Shape, levels: int) -> Payload:
        if type(shape) is Unwrapped:
            shape, levels = shape.fields, levels - 1
        copy = self.copy
        if type(shape) is dict:
            # An entry that is too large must not take its neighbours, such as a step's other arguments, with it.
            copy = self._copy_or_omit if self._depth == 1 else copy
            fields: dict[str, Payload] = {}
            for key, item in shape.copy().items():
                name = key if type(key) is str else self._name(key, shape, fields)
                self._size += len(name)
                fields[name] = copy(item, levels)
            return fields
        if type(shape) is list:
            return [copy(item, levels) for item in shape.copy()]
        if type(shape) is frozenset:
            return sorted([copy(item, levels) for item in shape], key=to_json)
        return copy(shape, levels)

    def _copy_or_omit(self, value: object, levels: int) -> Payload:
        before = self._size
        try:
            return self.copy(value, levels)
        except _TooLarge:
            self._size = before + 64
            if self._size > MAX_CHARS:
                raise
            return _too_large()

    def _name(self, key: object, source: dict[Any, Any], fields: dict[str, Payload]) -> str:
        copy = self.copy(key, OBJECT_LEVELS)
        name = copy if isinstance(copy, str) else to_json(copy)
        if name in fields:
            name += f" ({len(fields)})"
        # 1 and "1" are two keys.
        while name in fields or (name in source and not issubclass(type(key), str)):
            name += "'"
        return name


def _too_large() -> Payload:
    return {OMITTED: f"over the limit of {MAX_CHARS:,} characters"}


def _too_deep() -> Payload:
    return {OMITTED: f"nested over {MAX_DEPTH} levels deep"}
