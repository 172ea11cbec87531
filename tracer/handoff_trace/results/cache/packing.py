"""Frozen records as compressed JSON. Unlike pickle, unpacking can build nothing but the records that it was given."""

import base64
import dataclasses
import json
import sys
import typing
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

_PLAIN = frozenset({str, int, float, bool, type(None)})


class Packer:
    """For the given record types and those that their fields name. Every sequence comes back as a tuple."""

    def __init__(self, *roots: type) -> None:
        types = dict.fromkeys(found for root in roots for found in _records(root))
        self._types = {kind.__name__: kind for kind in types}
        self._fields = {kind: [field.name for field in dataclasses.fields(kind)] for kind in types}

    def pack(self, value: object) -> bytes:
        return zlib.compress(json.dumps(self._flatten(value), separators=(",", ":")).encode(), 3)

    def unpack(self, data: bytes) -> Any:
        """Raises ValueError for anything that `pack` did not make."""
        try:
            return json.loads(zlib.decompress(data), object_pairs_hook=self._build)
        except (zlib.error, LookupError, TypeError, RecursionError) as error:
            raise ValueError("not packed records") from error

    def _flatten(self, value: Any) -> Any:
        """All but plain values become `{tag: [parts]}`."""
        kind = type(value)
        if kind in _PLAIN:
            return value
        if fields := self._fields.get(kind):
            tag, parts = kind.__name__, [getattr(value, name) for name in fields]
        elif isinstance(value, tuple | list):
            tag, parts = "", list(value)
        elif isinstance(value, Mapping):
            tag, parts = "map", list(value.items())
        elif isinstance(value, bytes):
            tag, parts = "bytes", [base64.b64encode(value).decode()]
        else:
            raise TypeError(f"a {kind.__name__} cannot be packed")
        return {tag: [part if type(part) in _PLAIN else self._flatten(part) for part in parts]}

    def _build(self, pairs: list[tuple[str, list[Any]]]) -> Any:
        ((tag, parts),) = pairs
        if not tag:
            return tuple(parts)
        if tag == "map":
            return dict(parts)
        if tag == "bytes":
            return base64.b64decode(parts[0])
        kind = self._types[tag]
        # A run's findings say the same few things many times over.
        values = [sys.intern(part) if type(part) is str else part for part in parts]
        return kind(**dict(zip(self._fields[kind], values, strict=True)))


def _records(hint: Any) -> Iterator[type]:
    inner = typing.get_args(hint)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        yield hint
        inner = tuple(typing.get_type_hints(hint).values())
    for part in inner:
        yield from _records(part)
