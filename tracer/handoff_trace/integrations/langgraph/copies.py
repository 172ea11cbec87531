"""The channels' values as of the last superstep, copied once for every span that shows them."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any

from handoff_trace.record.snapshot import MAX_CHARS, json_attribute, payload_attributes, snapshot
from handoff_trace.spans import keys
from handoff_trace.spans.payload import OMITTED, UNRECORDED, Payload
from handoff_trace.spans.state import Channel, Values, values_since

HIDDEN = {OMITTED: "hidden by the node's trace policy"}


def copy_attributes(key: str, copy: Payload) -> dict[str, str]:
    """As `payload_attributes`, for a value that is a snapshot already."""
    if not isinstance(copy, str) and len(text := json_attribute(copy)) <= MAX_CHARS:
        return {key: text, keys.type_key(key): "json"}
    return payload_attributes(key, copy)


class Copies:
    def __init__(self, channels: Mapping[str, Channel]) -> None:
        self._channels = channels
        # Keys that hold a write of a node whose trace policy hides its output.
        self.hidden: set[str] = set()
        self.latest: dict[str, Payload] = {}
        self._objects: dict[str, object] = {}
        self._items: dict[str, list[object]] = {}

    def of(self, key: str, value: object) -> Payload:
        return self.latest[key] if self._objects.get(key, UNRECORDED) is value else snapshot(value)

    def refresh(self, live: Mapping[str, Any], names: Iterable[str], known: Mapping[str, Payload]) -> Values:
        """Copy these channels again, and return those whose value is not the known one."""
        before, now = {}, {}
        for key in names:
            if not live[key].is_available():
                self._objects.pop(key, None)
                self.latest.pop(key, None)
                continue
            value = live[key].get()
            copy = HIDDEN if key in self.hidden else self._copy(key, value)
            if known.get(key, UNRECORDED) != copy:
                before[key], now[key] = self.latest.get(key), copy
            self._objects[key], self.latest[key] = value, copy
        return values_since(before, now)

    def distrust(self, key: str) -> None:
        """The key's items may have been changed in place."""
        self._items.pop(key, None)

    def _copy(self, key: str, value: object) -> Payload:
        if type(value) is not list or self._channels[key].rule not in ("add", "messages"):
            return snapshot(value)
        # These reducers leave the items that they keep alone, so only the new ones need copying.
        items, copied = self._items.get(key), self.latest.get(key)
        self._items[key] = value.copy()
        if items and type(copied) is list and len(value) >= len(items) and all(map(operator.is_, items, value)):
            added = snapshot(value[len(items) :])
            if type(added) is list:
                return copied + added
        return snapshot(value)
