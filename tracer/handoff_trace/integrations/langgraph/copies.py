"""The channels' values as of the last superstep, copied once for every span that shows them."""

from collections.abc import Iterable, Mapping
from typing import Any

from handoff_trace.record.snapshot import snapshot
from handoff_trace.spans.payload import OMITTED, UNRECORDED, Payload
from handoff_trace.spans.state import Values, values_since

HIDDEN = {OMITTED: "hidden by the node's trace policy"}


class Copies:
    def __init__(self) -> None:
        # Keys that hold a write of a node whose trace policy hides its output.
        self.hidden: set[str] = set()
        self.latest: dict[str, Payload] = {}
        self._objects: dict[str, object] = {}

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
            # A text or a number that its writer returned is its own copy.
            copy = value if known.get(key, UNRECORDED) is value else snapshot(value)
            copy = HIDDEN if key in self.hidden else copy
            if known.get(key, UNRECORDED) != copy:
                before[key], now[key] = self.latest.get(key), copy
            self._objects[key], self.latest[key] = value, copy
        return values_since(before, now)
