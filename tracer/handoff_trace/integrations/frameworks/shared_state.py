"""Reads and writes of the state that a framework's steps and tools share, as events on their spans.

A read is recorded when the user's code fetches the state. A write is a difference: the keys that a step fetched are
compared again when another step comes for the state, and when it ends.
"""

import sys
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any

from handoff_trace.integrations.frameworks.activity import Activity, around
from handoff_trace.integrations.frameworks.origins import remember
from handoff_trace.integrations.frameworks.state_uses import Use, uses_in
from handoff_trace.record.callers import is_users
from handoff_trace.record.guard import guarded
from handoff_trace.record.snapshot import payload_attributes, snapshot
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED

# Gives the live value of each key. A key within another has a dotted name.
Fields = Callable[[], Mapping[str, Any]]
# A hold on this key covers the whole state, with keys that are yet to be added.
_ALL = ""
# For each trace, its stores in order of first use.
_store_numbers: dict[Hashable, dict[Hashable, int]] = {}


@dataclass
class _Hold:
    """A step or tool has the key's value in hand, and may change it."""

    fields: Fields
    last: dict[str, object]
    source: Mapping[str, Any]
    stores: bool
    was_read: bool = False


class SharedState:
    def __init__(self, suffix: str) -> None:
        self._suffix = suffix
        self._known: dict[str, object] = {}
        self._holds: dict[tuple[Activity, str], _Hold] = {}

    def fetched(self, by: Activity, fields: Fields, frame: FrameType, under: tuple[str, ...] = ()) -> None:
        """The frame is getting the state, or the part of it `under` a key."""
        self._settle(lambda holder, _: holder is not by)
        present = fields()
        self._known |= {key: snapshot(value) for key, value in present.items() if key not in self._known}
        uses = uses_in(frame) or [Use("stores", (), frame.f_lineno)]
        for use in sorted(uses, key=lambda use: use.action == "stores"):
            source = {keys.FILE: frame.f_code.co_filename, keys.LINE: use.line}
            for key in _keys_at((*under, *map(str, use.path)), use, present):
                self._use(by, key, use, fields, source)

    def _use(self, by: Activity, key: str, use: Use, fields: Fields, source: Mapping[str, Any]) -> None:
        if not (hold := self._holds.get((by, key))):
            hold = self._holds[by, key] = _Hold(fields, _copy(fields, key), source, stores=False)
            if by.kept.setdefault(self, hold) is hold:
                by.last_things.append(lambda: self._release(by))
        elif hold.fields is not fields and (use.action == "stores" or not hold.was_read):
            self._settle(lambda holder, held: (holder, held) == (by, key))
        hold.fields = fields
        if use.action == "stores":
            hold.source, hold.stores, hold.was_read = source, True, False
        elif not hold.was_read and key != _ALL:
            hold.was_read = True
            self.read(by, key, fields().get(key, UNRECORDED), source)

    def is_known(self, key: str) -> bool:
        return key in self._known

    def read(self, by: Activity, key: str, value: object, source: Mapping[str, Any]) -> None:
        self._settle(lambda _, held: held in (key, _ALL))
        seen = {} if value is UNRECORDED else payload_attributes(keys.SEEN, value)
        by.scope.add_event(keys.READ_EVENT, {keys.KEY: key + self._suffix, **source, **seen})

    def write(self, by: Activity, key: str, value: object, source: Mapping[str, Any]) -> None:
        """A write that leaves the key as it was is none."""
        if (copy := snapshot(value)) != self._known.get(key, UNRECORDED):
            self._known[key] = copy
            produced = payload_attributes(keys.PRODUCED, copy)
            by.scope.add_event(keys.WRITE_EVENT, {keys.KEY: key + self._suffix, **source, **produced})
            for (holder, held), hold in self._holds.copy().items():
                hold.was_read &= held != key or holder is by

    def _settle(self, wanted: Callable[[Activity, str], bool]) -> None:
        holds = [(place, hold) for place, hold in reversed(self._holds.copy().items()) if wanted(*place)]
        # Of several steps that hold a key which has changed, the latest that assigns to it is taken to have done it.
        for (holder, key), hold in sorted(holds, key=lambda entry: not entry[1].stores):
            before, hold.last = hold.last, _copy(hold.fields, key)
            for name, value in hold.last.items():
                if value != before.get(name, UNRECORDED):
                    self.write(holder, name, value, hold.source)

    def _release(self, holder: Activity) -> None:
        self._settle(lambda *_: True)
        for place in list(self._holds):
            if place[0] is holder:
                del self._holds[place]


def _copy(fields: Fields, key: str) -> dict[str, object]:
    return {name: snapshot(value) for name, value in fields().items() if key in (name, _ALL)}


def _keys_at(path: tuple[str, ...], use: Use, present: Mapping[str, Any]) -> list[str]:
    dotted = ".".join(path)
    if holding := [key for key in present if f"{dotted}.".startswith(f"{key}.")]:
        return holding
    beneath = [key for key in present if not path or key.startswith(f"{dotted}.")]
    if use.action == "stores":
        return [_ALL]
    if beneath:
        return [*beneath, _ALL]
    # Without `get` it would have raised, so this is a method or a property, or a branch that is not taken.
    return [dotted] if use.action == "asks" and use.path else [*present, _ALL]


def state_of(store: Hashable) -> tuple[SharedState, Activity] | None:
    """That store's state in this trace, and the step or tool that is using it. Later stores' keys are numbered."""
    activities = list(around())
    if not activities:
        return None
    outermost, trace = activities[-1], activities[0].scope.trace.id
    if (SharedState, store) not in outermost.kept:
        numbers = _store_numbers.get(trace) or remember(_store_numbers, trace, {})
        number = numbers.setdefault(store, len(numbers) + 1)
        outermost.kept.setdefault((SharedState, store), SharedState(f" ({number})" if number > 1 else ""))
    return outermost.kept[SharedState, store], activities[0]


def fields_of(state: object) -> Mapping[str, Any]:
    """A dict's items, or an object's public attributes."""
    if isinstance(state, dict):
        return {str(key): value for key, value in dict.copy(state).items()}
    fields = getattr(state, "__dict__", {}) | (getattr(state, "__pydantic_extra__", None) or {})
    return {name: value for name, value in fields.items() if not name.startswith("_")}


def watch_attribute(cls: type, name: str, locate: Callable[[Any], tuple[Hashable, Fields] | None]) -> None:
    """Follow the state that the user's code gets from a property or field. `locate` gives its store and its keys."""

    @guarded
    def fetched(holder: object, frame: FrameType) -> None:
        if is_users(frame.f_code.co_filename) and (place := locate(holder)) and (found := state_of(place[0])):
            found[0].fetched(found[1], place[1], frame)

    own = getattr(cls, name, None)

    def get(holder: Any) -> Any:
        fetched(holder, sys._getframe(1))
        return own.__get__(holder)  # type: ignore[union-attr]

    is_property = isinstance(own, property)
    setattr(cls, name, own.getter(get) if is_property else _Field(name, fetched))  # type: ignore[union-attr]


class _Field:
    """A field that lives in the instance's dict, and that the class appears not to have."""

    def __init__(self, name: str, fetched: Callable[[object, FrameType], object]) -> None:
        self._name, self._fetched = name, fetched

    def __get__(self, holder: object, cls: type) -> Any:
        if holder is None or self._name not in vars(holder):
            raise AttributeError(self._name)
        self._fetched(holder, sys._getframe(1))
        return vars(holder)[self._name]

    def __set__(self, holder: object, value: object) -> None:
        vars(holder)[self._name] = value
