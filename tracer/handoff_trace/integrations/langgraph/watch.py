"""Seeing which keys a function asks of its state, and what it assigns there, without changing what it gets."""

import contextlib
import copy
import dataclasses
import sys
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.types import Command, Send

from handoff_trace.integrations.langgraph.watched_dict import Reads, WatchedDict, unwatched
from handoff_trace.record.shapes import is_model

# By the id of the state object. A list, because one object can be sent to several nodes at once.
_watching: dict[int, list["StateWatch"]] = {}
# Reaching for one of these takes in the whole state.
_WHOLE = frozenset({"__dict__", "__getstate__", "__reduce_ex__"})
_ASSIGNING = frozenset({"__setattr__", "_setattr_handler", "_model_field_setattr_handler", "__delattr__"})
_ABSENT = object()


class StateWatch(Reads):
    """One call of a node's function or of a router. The function is given `state`."""

    __slots__ = ("before", "label", "original", "returned_state", "sizes", "state")

    def __init__(self, state: Any, watchable: bool, label: Any = None) -> None:
        super().__init__()
        self.original = self.state = state
        self.label = label
        self.returned_state = False
        self.before = fields_of(state)
        # A router's objects are not copied, as a node's are; that one grew or shrank is cheap to see.
        self.sizes: dict[str, int] = {}
        if label and self.before:
            self.sizes = {key: len(value) for key, value in self.before.items() if type(value) in (list, dict, set)}
        if watchable and type(state) is dict:
            self.state = WatchedDict.around(state, self)
        elif self.before is not None and not isinstance(state, dict) and _hooked(type(state)):
            _watching.setdefault(id(state), []).append(self)
        else:
            self.unknown = True

    def unwatched(self, result: Any) -> Any:
        """The function's result, with the real state wherever it returned or sent the watching one."""
        self.returned_state = result is self.state
        return result if self.state is self.original else _restored(result)

    def close(self) -> None:
        self.open = False
        if _watching and self in (watches := _watching.get(id(self.original), [])):
            watches.remove(self)
            if not watches:
                _watching.pop(id(self.original), None)

    def assigned(self) -> dict[str, Any]:
        """The keys that now hold another object than they were given, or one of another size."""
        if self.state is not self.original and not (self.own or self.sizes):
            return {}
        before, now = self.before or {}, fields_of(self.original) or {}
        return {
            key: value
            for key, value in now.items()
            if before.get(key, _ABSENT) is not value or (key in self.sizes and len(value) != self.sizes[key])
        }


def fields_of(state: Any) -> dict[str, Any] | None:
    """A shallow copy of a state's keys; None if it has none. No watch sees this."""
    kind = type(state)
    if issubclass(kind, dict):
        return dict(dict.items(state))
    if dataclasses.is_dataclass(kind):
        found = {}
        for field in dataclasses.fields(kind):
            with contextlib.suppress(AttributeError):
                found[field.name] = object.__getattribute__(state, field.name)
        return found
    if is_model(kind):
        extra = object.__getattribute__(state, "__pydantic_extra__")
        return {**object.__getattribute__(state, "__dict__"), **(extra or {})}
    return None


def with_keys(state: Any, extra: Mapping[str, Any]) -> Any:
    """A shallow copy of a state, with these keys set whether its schema has them or not."""
    if isinstance(state, dict):
        return {**unwatched(state), **extra}
    changed = copy.copy(state)
    for key, value in extra.items():
        object.__setattr__(changed, key, value)
    return changed


def _restored(result: Any, depth: int = 3) -> Any:
    kind = type(result)
    if kind is WatchedDict:
        return unwatched(result)
    if not depth:
        return result
    if kind is dict:
        for key in [key for key, value in result.items() if type(value) is WatchedDict]:
            result[key] = unwatched(result[key])
    elif kind is list:
        for place, item in enumerate(result):
            if (restored := _restored(item, depth - 1)) is not item:
                result[place] = restored
    elif kind is Send:
        result.arg = _restored(result.arg, 1)
    elif kind is Command:
        _restored(result.goto, depth - 1)
        if (update := _restored(result.update, 1)) is not result.update:
            return dataclasses.replace(result, update=update)
    return result


def _hooked(kind: type) -> bool:
    """Hook attribute reads on the class itself. A subclass or a proxy would change `type(state)` and equality."""
    current: Callable[..., Any] = kind.__getattribute__
    if current is object.__getattribute__:
        type.__setattr__(kind, "__getattribute__", _getattribute)
        return True
    return current is _getattribute


def _getattribute(self: Any, name: str) -> Any:
    if watches := _watching.get(id(self)):
        caller = sys._getframe(1)
        module = caller.f_globals.get("__name__", "")
        if module.startswith("handoff_trace.") or caller.f_code.co_name in _ASSIGNING:
            pass
        elif name in _WHOLE or module == "dataclasses" or caller.f_code.co_name in ("__repr__", "__eq__"):
            for watch in tuple(watches):
                watch.everything()
        elif not name.startswith("_"):
            for watch in tuple(watches):
                if name in (watch.before or ()) or not hasattr(type(self), name):
                    watch.ask(name)
    return object.__getattribute__(self, name)
