"""Copying a live value into JSON at once, without consuming it, changing it or running its own code."""

import json
import math
from dataclasses import dataclass
from typing import Any

from handoff_trace.record import unchanged
from handoff_trace.record.guard import is_interruption
from handoff_trace.record.shapes import OBJECT_LEVELS, Shape, Unwrapped, opaque, shape_of
from handoff_trace.spans import keys
from handoff_trace.spans.json_text import encodable
from handoff_trace.spans.payload import OMITTED, Payload

MAX_DEPTH = 100
MAX_CHARS = 64 * 2**20
# A structured payload of more characters than this is stored in pieces.
LARGE_CHARS = 8192

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


@dataclass(frozen=True, slots=True, eq=False)
class Large:
    """An attribute's JSON, not yet written out: the recorder writes only the parts that it has not stored before."""

    copy: Payload

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Large) and json_text(self.copy) == json_text(other.copy)


def payload_attributes(key: str, value: object) -> dict[str, Any]:
    """The attributes that store a payload: text bare, anything else as JSON."""
    return copy_attributes(key, value if type(value) is str and len(value) <= MAX_CHARS else snapshot(value))


def copy_attributes(key: str, copy: Payload) -> dict[str, Any]:
    """As `payload_attributes`, for a value that is a snapshot already and is never changed."""
    if isinstance(copy, str):
        return {key: copy}
    return {key: json_attribute(copy), keys.type_key(key): "json"}


def json_attribute(copy: Payload) -> str | Large:
    """The value of an attribute that holds this JSON. The copy must never be changed afterwards."""
    return Large(copy) if exceeds(copy, LARGE_CHARS) else json_text(copy)


def exceeds(copy: Payload, chars: int) -> bool:
    """Whether its JSON is longer than about this. It reads no more than that much of it."""
    waiting = [copy]
    while waiting:
        # Depth first, which comes soonest to the texts.
        kind = type(value := waiting.pop())
        if kind is str:
            chars -= len(value)
        elif kind is dict or kind is list:
            chars -= len(value) * (12 if kind is dict else 4)
            if chars >= 0:
                waiting += value.values() if kind is dict else value
        if chars < 0:
            return True
    return False


def json_text(copy: Payload) -> str:
    try:
        return to_json(copy)
    except RecursionError:
        return to_json(_too_deep())


def snapshot(value: object) -> Payload:
    try:
        return _Copier().copy(value, OBJECT_LEVELS)
    except _TooLarge:
        return _too_large()


def is_exact(value: object) -> bool:
    """Whether the value is plain JSON within the limits, so that reading its snapshot back gives the very same."""
    level, chars = [value], 0
    for _ in range(MAX_DEPTH):
        inner: list[object] = []
        for item in level:
            if type(item) is dict and all(type(key) is str for key in item):
                inner += [*item, *item.values()]
            elif type(item) is list:
                inner += item
            elif not _is_scalar(item):
                return False
            chars += len(item) + 8 if type(item) is str else 8
            if chars + len(inner) > MAX_CHARS // 8:
                return False
        if not (level := inner):
            return True
    return False


def _is_scalar(value: object) -> bool:
    if type(value) is str:
        return encodable(value) == value
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) is bool or (type(value) is int and value.bit_length() < 4096)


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
            if self._depth <= 4 and len(shape) > 2 and type(shape[-1]) not in (str, int, float):
                return self._copy_items(shape.copy(), levels)
            return [copy(item, levels) for item in shape.copy()]
        if type(shape) is frozenset:
            return sorted([copy(item, levels) for item in shape], key=to_json)
        return copy(shape, levels)

    def _copy_items(self, items: list[object], levels: int) -> Payload:
        copies, size, others = unchanged.find(items)
        self._size += size
        for place in others:
            before = self._size
            copies[place] = copy = self.copy(items[place], levels)
            if self._size - before > 100:
                unchanged.keep(items[place], copy, self._size - before)
        return copies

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
