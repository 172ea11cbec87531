"""What a graph framework records of its shared state, as JSON in the `handoff.state` attribute.

A graph's span holds a GraphState, and the span of each of its nodes a NodeState. A field at its default is left out.
Values always sit under their own state key, so that masking by field name finds them.
The records that are made for every node are not frozen, which would treble the cost of making them.
"""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from handoff_trace.spans.payload import OMITTED, Payload

T = TypeVar("T")
START = "__start__"


@dataclass(frozen=True, slots=True)
class Channel:
    """One key of the state."""

    name: str
    schema: str = ""
    source: str | None = None
    # "plain" keeps the latest write and refuses parallel ones. Of "other" channels only the values are known.
    kind: Literal["plain", "reducer", "other"] = "plain"
    reducer: str | None = None
    # A reducer that the annotation names and the framework does not use.
    ignored_reducer: str | None = None


@dataclass(frozen=True, slots=True)
class Schema:
    name: str
    fields: tuple[str, ...] = ()
    source: str | None = None
    # A prebuilt agent made it, out of its `state_schema` argument.
    of_agent: bool = False


@dataclass(slots=True)
class Update:
    """Writes as a node returned them, undeclared keys included."""

    values: dict[str, Payload] = field(default_factory=dict)
    goto: tuple[str, ...] = ()
    to_parent: bool = False
    # Keys whose write goes around the reducer.
    forced: tuple[str, ...] = ()


@dataclass(slots=True)
class Router:
    """One call of a routing function after a node."""

    name: str
    source: str | None = None
    asked: tuple[str, ...] = ()
    # Those of them that its input lacked, and its input schema where that is not the graph's.
    missed: tuple[str, ...] = ()
    schema: str | None = None
    unknown: bool = False
    assigned: dict[str, Payload] = field(default_factory=dict)


@dataclass(slots=True)
class NodeState:
    # One update, whose values are the span's output; or several.
    update: Update | None = None
    updates: tuple[Update, ...] = ()
    # Its input schema, where that is not the graph's.
    schema: str | None = None
    is_graph: bool = False
    # The graph that it ran, where that has no name of its own and so shares this span.
    graph: "GraphState | None" = None
    # When its reads are unknown, the keys that it asked for by name all the same.
    asked: tuple[str, ...] = ()
    routers: tuple[Router, ...] = ()
    # Keys that it assigned on its input and did not return; and objects of its input that it changed inside.
    assigned: dict[str, Payload] = field(default_factory=dict)
    changed: dict[str, Payload] = field(default_factory=dict)
    returned_state: bool = False
    # Its input came from a Send, and the span (or the start) that sent it.
    sent: bool = False
    sender: str | None = None
    cached: bool = False
    # What it asked when it paused.
    question: Payload = None


@dataclass(slots=True)
class NodeTask:
    """A node's part in a superstep.

    The graph's input, a node that ended before a pause, and the inner nodes of a named agent have no span.
    """

    name: str
    span: str | None = None
    updates: tuple[Update, ...] = ()
    routers: tuple[Router, ...] = ()
    # It is part of an agent's turn, and asked for these keys among others.
    inner: bool = False
    asked: tuple[str, ...] = ()


@dataclass(slots=True)
class Values:
    """New values of some keys. For a key in `grown`, only what was added to its previous list or dict."""

    values: dict[str, Payload] = field(default_factory=dict)
    grown: tuple[str, ...] = ()

    def whole(self, key: str, previous: Payload) -> Payload:
        value = self.values[key]
        if key not in self.grown or type(value) is not type(previous):
            return value if key not in self.grown else {OMITTED: "the earlier part is not in the trace"}
        return previous + value if isinstance(value, list) else previous | value if isinstance(value, dict) else value


@dataclass(slots=True)
class Superstep:
    # In the order in which their writes reached the reducers.
    tasks: tuple[NodeTask, ...]
    # Keys that a node changed in place, before any write was applied.
    leaked: Values = field(default_factory=Values)
    # The written keys afterwards, without the plain ones that hold just what was returned.
    after: Values = field(default_factory=Values)
    # Keys whose reducer was tried with the writes reversed: it then gave another result, or the same.
    by_order: tuple[str, ...] = ()
    by_value: tuple[str, ...] = ()
    # The error with which the framework refused the writes.
    refused: str | None = None


@dataclass(frozen=True, slots=True)
class Origin:
    """Who wrote a value that the graph found in its checkpoint; None is a run's input."""

    name: str
    producer: str | None = None
    read: bool = False
    # For a key that no schema declares, and that therefore is in no checkpoint: the key and its value.
    undeclared: dict[str, Payload] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class GraphState:
    schema: str
    input_schema: str
    output_schema: str
    channels: tuple[Channel, ...] = ()
    schemas: tuple[Schema, ...] = ()
    # The rest is recorded when the graph ends. `start` is the state before the input.
    start: dict[str, Payload] = field(default_factory=dict)
    origins: tuple[Origin, ...] = ()
    resumed: bool = False
    # What the caller wrote since the last run, with the resume or before it. `start` has it already.
    edits: tuple[Update, ...] = ()
    supersteps: tuple[Superstep, ...] = ()
    # An agent's inner nodes, in a superstep that never ended.
    unfinished: tuple[NodeTask, ...] = ()


def values_since(before: Mapping[str, Payload], now: Mapping[str, Payload]) -> Values:
    """Stores only the growth of a list or dict, or a long conversation would be stored again at every superstep."""
    values, grown = dict(now), []
    for key, new in now.items():
        old = before.get(key)
        if old and isinstance(old, list) and isinstance(new, list) and new[: len(old)] == old:
            values[key] = new[len(old) :]
        elif old and isinstance(old, dict) and isinstance(new, dict) and old.items() <= new.items():
            values[key] = {inner: value for inner, value in new.items() if inner not in old}
        else:
            continue
        grown.append(key)
    return Values(values, tuple(grown))


def to_record(state: Any) -> dict[str, Any]:
    record = {}
    kind: Any = type(state)
    for name, default in _defaults(kind):
        value = getattr(state, name)
        if value is not default and value != default:
            if type(value) is tuple:
                value = [to_record(item) if hasattr(item, "__dataclass_fields__") else item for item in value]
            record[name] = to_record(value) if hasattr(value, "__dataclass_fields__") else value
    return record


def read_state(record: Payload) -> GraphState | NodeState | None:
    """None when the record is not of this format, as after an edit or a cut on its way here."""
    if not isinstance(record, dict) or OMITTED in record:
        return None
    try:
        state: GraphState | NodeState = _reader(GraphState if "input_schema" in record else NodeState)(record)
    except (TypeError, ValueError):
        return None
    return state


@functools.cache
def _defaults(kind: Any) -> tuple[tuple[str, object], ...]:
    fields = dataclasses.fields(kind)
    return tuple(
        (f.name, f.default if f.default_factory is dataclasses.MISSING else f.default_factory()) for f in fields
    )


@functools.cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    """A function that checks a JSON value against the annotation, and builds it."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return lambda value: value
    if dataclasses.is_dataclass(kind):
        readers = {name: _reader(hint) for name, hint in typing.get_type_hints(kind).items()}
        build: Any = kind
        return lambda value: build(**{k: readers[k](v) for k, v in _checked(value, dict).items() if k in readers})
    if origin in (types.UnionType, typing.Union):
        present = _reader(arguments[0])
        return lambda value: None if value is None else present(value)
    if origin is tuple:
        item = _reader(arguments[0])
        return lambda value: tuple(map(item, _checked(value, list)))
    return functools.partial(_checked, kind=str if origin is Literal else origin or kind)


def _checked(value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(kind)
    return value
