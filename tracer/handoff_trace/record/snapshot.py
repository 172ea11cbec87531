"""Copying a live value into JSON at once, without consuming it, changing it or running its own code."""

import base64
import dataclasses
import datetime
import decimal
import enum
import json
import math
import pathlib
import types
import uuid
from collections import ChainMap, UserDict, UserList, deque
from typing import Any

from handoff_trace.spans import keys
from handoff_trace.spans.payload import OMITTED, OPAQUE, Payload

MAX_DEPTH = 200
MAX_CHARS = 64 * 2**20
# Plain objects are followed this many levels; a client or a connection would otherwise pull in the whole process.
_OBJECT_LEVELS = 2
_AS_TEXT = (datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, uuid.UUID, pathlib.PurePath, complex)
_NEVER_OPENED = (type, types.ModuleType, types.FunctionType)

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def payload_attributes(key: str, value: object) -> dict[str, str]:
    """The attributes that store a payload: text bare, anything else as JSON."""
    copy = snapshot(value)
    text = copy if isinstance(copy, str) else to_json(copy)
    if len(text) > MAX_CHARS:
        text = to_json({OMITTED: f"{len(text):,} characters, over the limit of {MAX_CHARS:,}"})
    return {key: text} if text is copy else {key: text, keys.type_key(key): "json"}


def snapshot(value: object) -> Payload:
    return _copy(value, set(), _OBJECT_LEVELS)


def _copy(value: Any, path: set[int], levels: int) -> Payload:
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return value
    if issubclass(kind, enum.Enum):
        return _copy(value.value, path, levels)
    if issubclass(kind, str):
        return str.__str__(value)
    if issubclass(kind, int):
        return int.__index__(value) if value.bit_length() < 4096 else hex(value)
    if issubclass(kind, float):
        return float(value) if math.isfinite(value) else repr(float(value))
    if id(value) in path:
        return {OMITTED: "a cycle"}
    if len(path) >= MAX_DEPTH:
        return {OMITTED: f"nested over {MAX_DEPTH} levels deep"}
    path.add(id(value))
    try:
        return _open(value, kind, path, levels)
    except Exception:
        return _opaque(kind)
    finally:
        path.discard(id(value))


def _open(value: Any, kind: type, path: set[int], levels: int) -> Payload:
    if issubclass(kind, dict):
        # dict.items, so that a subclass which watches its reads sees none.
        return {_key(k): v if type(v) is str else _copy(v, path, levels) for k, v in list(dict.items(value))}
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return _copy(value._asdict(), path, levels)
    if issubclass(kind, list | tuple | deque | UserList):
        return [_copy(item, path, levels) for item in list(value)]
    if issubclass(kind, set | frozenset):
        return sorted((_copy(item, path, levels) for item in list(value)), key=to_json)
    if issubclass(kind, types.MappingProxyType | ChainMap | UserDict):
        return _copy(dict(value), path, levels)
    if issubclass(kind, bytes | bytearray | memoryview):
        return {"$base64": base64.b64encode(bytes(value)).decode()}
    if issubclass(kind, _AS_TEXT):
        return str(value)
    if issubclass(kind, _NEVER_OPENED):
        return _opaque(kind)
    if dataclasses.is_dataclass(kind):
        fields = {f.name: object.__getattribute__(value, f.name) for f in dataclasses.fields(kind)}
        return _copy(fields, path, levels)
    attributes = {k: v for k, v in object.__getattribute__(value, "__dict__").items() if not k.startswith("_")}
    if hasattr(kind, "__pydantic_fields__"):
        attributes |= object.__getattribute__(value, "__pydantic_extra__") or {}
        return _copy(attributes, path, levels)
    return _copy(attributes, path, levels - 1) if levels and attributes else _opaque(kind)


def _key(key: object) -> str:
    if type(key) is str:
        return key
    copy = snapshot(key)
    return copy if isinstance(copy, str) else to_json(copy)


def _opaque(kind: type) -> Payload:
    return {OPAQUE: f"{kind.__module__}.{kind.__qualname__}"}
