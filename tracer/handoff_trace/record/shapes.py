"""What a snapshot takes from each sort of object. Only code of Python's own and of NumPy is run on it."""

import base64
import dataclasses
import datetime
import decimal
import enum
import pathlib
import sys
import types
import uuid
from collections import ChainMap, OrderedDict, UserDict, UserList, UserString, deque
from typing import Any, NamedTuple

from handoff_trace.spans.payload import OMITTED, OPAQUE, Payload

# Plain objects are followed this many levels; a client or a connection would otherwise pull in the whole process.
OBJECT_LEVELS = 2
MAX_ARRAY_ITEMS = 100_000
_AS_TEXT = (
    *(datetime.datetime, datetime.date, datetime.time, datetime.timedelta),
    *(decimal.Decimal, uuid.UUID, pathlib.PurePath, complex, range),
)
_NEVER_OPENED = (type, types.ModuleType, types.FunctionType, types.MethodType)
# How a message was made, which the LLM call's own span holds.
_MESSAGE_METADATA = frozenset({"response_metadata", "usage_metadata", "tool_call_chunks", "chunk_position"})


class Unwrapped(NamedTuple):
    """The attributes of a plain object."""

    fields: dict[str, Any]


# An exact dict, list or frozenset whose items are still live, an Unwrapped, or another value to take instead.
Shape = Any


def opaque(kind: type) -> Payload:
    return {OPAQUE: f"{kind.__module__}.{kind.__qualname__}"}


def is_model(kind: type) -> bool:
    """Whether it is a pydantic model. Every pydantic 2 has this slot; `__pydantic_fields__` came only in 2.10."""
    return hasattr(kind, "__pydantic_extra__")


def shape_of(value: Any, kind: type, levels: int) -> Shape:
    """Methods are taken from the built-in base, so that a subclass which watches or changes its reads sees none."""
    if is_model(kind) and not dataclasses.is_dataclass(kind):
        return _model_fields(value, kind)
    if issubclass(kind, dict):
        return dict(OrderedDict.items(value) if issubclass(kind, OrderedDict) else dict.items(value))
    if issubclass(kind, tuple):
        items = list(tuple.__iter__(value))
        return dict(zip(kind._fields, items, strict=True)) if hasattr(kind, "_fields") else items
    if issubclass(kind, enum.Enum):
        return value._value_
    for base, take in _TAKE.items():
        if issubclass(kind, base):
            return take(value)
    if issubclass(kind, _AS_TEXT):
        base = next(base for base in _AS_TEXT if issubclass(kind, base))
        return base.__str__(value)
    # Another thread may be halfway through importing it.
    numpy: Any = sys.modules.get("numpy")
    if hasattr(numpy, "generic") and hasattr(numpy, "ndarray") and issubclass(kind, numpy.ndarray | numpy.generic):
        array = numpy.asarray(value)
        if array.size > MAX_ARRAY_ITEMS:
            return {OMITTED: f"an array of shape {array.shape}, over the limit of {MAX_ARRAY_ITEMS:,} items"}
        return array.tolist()
    return _shape_of_object(value, kind, levels)


def _shape_of_object(value: Any, kind: type, levels: int) -> Shape:
    if issubclass(kind, _NEVER_OPENED):
        return opaque(kind)
    if dataclasses.is_dataclass(kind):
        return _present(value, [field.name for field in dataclasses.fields(kind)])
    if issubclass(kind, BaseException):
        return {"exception": kind.__name__, "args": BaseException.args.__get__(value)}  # type: ignore[attr-defined]
    fields = _attributes(value, kind)
    if hasattr(kind, "__fields__") or hasattr(kind, "__attrs_attrs__"):
        return fields
    return Unwrapped(fields) if levels > 0 and fields else opaque(kind)


def _model_fields(value: Any, kind: type) -> Shape:
    fields = _public(object.__getattribute__(value, "__dict__"))
    fields |= object.__getattribute__(value, "__pydantic_extra__") or {}
    if getattr(kind, "__pydantic_root_model__", False):
        return fields["root"]
    if "response_metadata" in fields and "content" in fields:
        return {
            name: item
            for name, item in fields.items()
            if name == "content" or not (name in _MESSAGE_METADATA or _is_empty(item))
        }
    if kind.__module__.startswith(("openai.", "ollama.", "anthropic.")):
        return {name: item for name, item in fields.items() if item is not None or name == "content"}
    return fields


def _is_empty(item: object) -> bool:
    return item is None or (type(item) in (dict, list) and not item)


def _attributes(value: Any, kind: type) -> dict[str, Any]:
    members = [vars(base).items() for base in reversed(kind.__mro__) if "__slots__" in vars(base)]
    slots = [name for items in members for name, item in items if type(item) is types.MemberDescriptorType]
    return _public(_present(value, slots) | _present(value, ["__dict__"]).get("__dict__", {}))


def _present(value: Any, names: list[str]) -> dict[str, Any]:
    found = {}
    for name in names:
        try:
            found[name] = object.__getattribute__(value, name)
        except AttributeError:
            continue
    return found


def _public(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in attributes.copy().items() if not name.startswith("_")}


def _bytes(value: Any) -> Payload:
    """Text stays text, so that a cut in it can be seen and a secret in it masked."""
    data = memoryview(value).tobytes()
    text = data.decode(errors="replace")
    # A cut may split the first and the last character.
    if "\0" not in text and "\ufffd" not in text[3:-1] and (len(data) > 8 or "\ufffd" not in text):
        return {"$utf8": data.decode(errors="backslashreplace")}
    return {"$base64": base64.b64encode(data).decode()}


def _integer(value: int) -> int | str:
    exact = int.__add__(value, 0)
    return exact if exact.bit_length() < 4096 else hex(exact)


def _data(value: Any) -> Any:
    return object.__getattribute__(value, "data")


_TAKE: dict[type, Any] = {
    str: str.__str__,
    int: _integer,
    float: float.__float__,
    list: list.copy,
    deque: lambda value: list(deque.__iter__(value)),
    set: lambda value: frozenset(set.__iter__(value)),
    frozenset: lambda value: frozenset(frozenset.__iter__(value)),
    bytes: _bytes,
    bytearray: _bytes,
    memoryview: _bytes,
    UserDict: lambda value: dict(dict.items(_data(value))),
    UserList: lambda value: list.copy(_data(value)),
    UserString: _data,
    ChainMap: lambda value: {key: item for part in reversed(value.maps) for key, item in dict.items(part)},
    types.MappingProxyType: dict,
    type({}.keys()): list,
    type({}.values()): list,
    type({}.items()): list,
}
