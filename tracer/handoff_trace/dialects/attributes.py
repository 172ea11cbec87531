"""A span's attributes, read by type. Anyone can send spans, so a value of the wrong type counts as absent."""

import math
from collections import ChainMap
from collections.abc import Iterable
from typing import Any

from handoff_trace.dialects.messages import read_messages
from handoff_trace.model.payloads import read_bounded
from handoff_trace.model.repeats import ReadOnce
from handoff_trace.model.trace import Message
from handoff_trace.spans.payload import OMITTED, UNRECORDED, Payload, is_pieced, is_unknown, read_json_attribute
from handoff_trace.spans.span import Attributes

_REDACTED = ("__REDACTED__", "[REDACTED]", "<redacted>")
_DEEPEST_NAME = 12


class AttributeReader:
    def __init__(
        self, attributes: Attributes, limit: int | None = None, converted: ReadOnce[Message] | None = None
    ) -> None:
        """`limit` is the length at which the sender cuts values, if it does. A trace's spans share `converted`."""
        self.raw, self._limit, self._converted = attributes, limit, converted

    def beside(self, others: Iterable[Attributes]) -> "AttributeReader":
        """A reader of these attributes that finds in the others what they lack."""
        found: ChainMap[str, Any] = ChainMap(self.raw, *others)  # type: ignore[arg-type]
        return AttributeReader(found, self._limit, self._converted) if len(found.maps) > 1 else self

    def text(self, *keys: str) -> str | None:
        for key in keys:
            if isinstance(value := self.raw.get(key), str) and value and value not in _REDACTED:
                return value
        return None

    def count(self, *keys: str) -> int | None:
        for key in keys:
            if (number := self.number(key)) is not None:
                return int(number)
        return None

    def number(self, key: str) -> float | None:
        if (value := self.raw.get(key)) is None:
            return None
        if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 16:
            return int(value)
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 2**53:
            return value
        return None

    def flag(self, key: str) -> bool:
        return self.raw.get(key) in (True, "true", "True")

    def names(self, key: str) -> tuple[str, ...] | None:
        """A list of texts, which some backends hand back as JSON."""
        if (value := self.raw.get(key)) is None:
            return None
        if isinstance(value, str):
            value = read_bounded(value) if value.startswith("[") else [value]
        return tuple(item for item in value if isinstance(item, str)) if isinstance(value, list | tuple) else None

    def json(self, key: str) -> Payload:
        """A value that is structured, or that should be JSON text."""
        if is_pieced(self.raw, key):
            return read_json_attribute(self.raw, key)
        value = self.raw.get(key, UNRECORDED)
        return UNRECORDED if value in _REDACTED else _plain(read_bounded(value), isinstance(value, str))

    def messages(self, key: str, default_role: str = "user") -> tuple[Message, ...]:
        items = self.json(key)
        if self._converted is not None and isinstance(items, list) and is_pieced(self.raw, key):
            return self._converted.read(items, lambda item: read_messages([item], default_role))
        return read_messages(items, default_role)

    def mapping(self, key: str) -> dict[str, Payload]:
        value = self.json(key)
        return value if isinstance(value, dict) and not is_unknown(value) else {}

    def payload(self, *keys: str) -> Payload:
        """The first of these values that is there: a structure if it is one or spells one, and else its text."""
        key = next((key for key in keys if key in self.raw), None)
        if key is None:
            return UNRECORDED
        if is_pieced(self.raw, key) or not isinstance(value := self.raw[key], str) or value in _REDACTED:
            return self.json(key)
        if value.startswith(("{", "[")) and not is_unknown(structure := read_bounded(value)):
            return structure
        return {OMITTED: "cut by the sender's length limit", "text": value} if self._is_cut(value) else value

    def encoded(self, *keys: str) -> Payload:
        """As `payload`, for a sender that writes a text as a JSON string too."""
        value = self.payload(*keys)
        if isinstance(value, str) and value.startswith('"') and isinstance(text := read_bounded(value), str):
            return text
        return value

    def is_incomplete(self, *prefixes: str) -> bool:
        """Whether the sender cut or hid a value whose key starts so."""
        values = (value for key, value in self.raw.items() if key.startswith(prefixes))
        return any(isinstance(value, str) and (value in _REDACTED or self._is_cut(value)) for value in values)

    def indexed(self, prefix: str) -> list[Payload]:
        """The list that attributes named `prefix.0.name`, `prefix.1.name` and so on spell."""
        tree: dict[str, Any] = {}
        for key, value in self.raw.items():
            if key.startswith(f"{prefix}.") and value not in _REDACTED:
                *path, last = key[len(prefix) + 1 :].split(".", _DEEPEST_NAME)
                branch = tree
                for name in path:
                    if not isinstance(branch.get(name), dict):
                        branch[name] = {}
                    branch = branch[name]
                branch[last] = _plain(read_bounded(value), False) if not isinstance(value, str) else value
        items = _with_lists({name: item for name, item in tree.items() if _is_index(name)})
        return items if isinstance(items, list) else []

    def _is_cut(self, text: str) -> bool:
        # Some senders count bytes, and stop before a character that would not fit.
        return self._limit is not None and len(text.encode(errors="replace")) >= self._limit - 3 * (not text.isascii())


def length_limit(all_attributes: Iterable[Attributes]) -> int | None:
    """The length at which the sender cut values, if the longest of them show that it did."""
    length, longest = 0, set[str]()
    for attributes in all_attributes:
        for value in attributes.values():
            if isinstance(value, str) and len(value) >= length:
                if len(value) > length:
                    length, longest = len(value), set()
                longest.add(value)
    structured = [value for value in longest if value.startswith(('{"', '[{"', '["'))]
    if structured:
        return length if any(is_unknown(read_bounded(value)) for value in structured) else None
    return length if length >= 50 and (len(longest) > 1 or length % 50 == 0 or length % 64 == 0) else None


def _is_index(name: str) -> bool:
    return name.isascii() and name.isdigit() and len(name) < 10


def _with_lists(tree: Any) -> Payload:
    if not isinstance(tree, dict):
        return tree
    if tree and all(map(_is_index, tree)):
        return [_with_lists(tree[name]) for name in sorted(tree, key=int)]
    return {name: _with_lists(item) for name, item in tree.items()}


def _plain(value: Any, from_json: bool) -> Payload:
    """OTLP's values as JSON's."""
    if from_json:
        return value
    if isinstance(value, dict):
        return {str(name): _plain(item, False) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, False) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value
