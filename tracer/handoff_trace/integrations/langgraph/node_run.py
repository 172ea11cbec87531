"""One attempt at one node: its span, and what it read, changed and returned."""

import operator
from collections.abc import Container, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command

from handoff_trace.integrations.langgraph.returns import read_updates
from handoff_trace.integrations.langgraph.shape import NodeShape
from handoff_trace.integrations.langgraph.watch import StateWatch, fields_of, with_keys
from handoff_trace.record.guard import guarded
from handoff_trace.record.ids import SpanIds
from handoff_trace.record.scope import Scope
from handoff_trace.record.snapshot import copy_attributes, json_attribute, snapshot
from handoff_trace.spans import keys
from handoff_trace.spans.payload import OMITTED, UNRECORDED, Payload
from handoff_trace.spans.state import START, NodeState, Router, Update, Values, to_record, values_since

running: ContextVar["NodeRun | None"] = ContextVar("handoff_trace.langgraph.node", default=None)
_ORDINARY = json_attribute(to_record(NodeState(update=Update())))
HIDDEN = {OMITTED: "hidden by the node's trace policy"}
# So many old items of a grown list are read again: `add_messages` gives an id to a message that has none, and the
# copies of a shorter list's items would not be shared with later snapshots.
_REREAD = 3


class Copies:
    """The channels' values as of the last superstep, copied once for every span that shows them."""

    def __init__(self) -> None:
        # Keys that hold a write of a node whose trace policy hides its output.
        self.hidden: set[str] = set()
        self.latest: dict[str, Payload] = {}
        self._objects: dict[str, object] = {}

    def of(self, key: str, value: object) -> Payload:
        return self.latest[key] if self._objects.get(key, UNRECORDED) is value else snapshot(value)

    def refresh(
        self, live: Mapping[str, Any], names: Iterable[str], known: Mapping[str, Payload], intact: Container[str] = ()
    ) -> Values:
        """Copy these channels again, and return those whose value is not the known one.

        The items that the `intact` keys had are as they were copied.
        """
        before, now = {}, {}
        for key in names:
            if not live[key].is_available():
                self._objects.pop(key, None)
                self.latest.pop(key, None)
                continue
            value = live[key].get()
            if known.get(key, UNRECORDED) is value:
                # A text or a number that its writer returned is its own copy.
                copy = value
            else:
                copy = (self._grown(key, value) if key in intact else None) or snapshot(value)
            copy = HIDDEN if key in self.hidden else copy
            if known.get(key, UNRECORDED) != copy:
                before[key], now[key] = self.latest.get(key), copy
            self._objects[key], self.latest[key] = value, copy
        return values_since(before, now)

    def _grown(self, key: str, value: object) -> Payload:
        """The copy of a list that has only gained items, without reading a whole conversation again."""
        old, copy = self._objects.get(key), self.latest.get(key)
        if not (type(value) is list and type(old) is list and type(copy) is list):
            return None
        if not (_REREAD <= len(copy) == len(old) <= len(value) and all(map(operator.is_, old, value))):
            return None
        end = snapshot(value[len(old) - _REREAD :])
        return copy + end[_REREAD:] if type(end) is list and end[:_REREAD] == copy[-_REREAD:] else None


class NodeRun:
    def __init__(self, name: str, shape: NodeShape, graph: Scope, value: Any, *, keyed: bool) -> None:
        self.name, self.shape, self.keyed, self.input = name, shape, keyed, value
        # Its own span, if it is a step; and the span that its work belongs to.
        self.scope: Scope | None = None
        self.place = graph
        # The record of the graph that shares its span.
        self.graph: dict[str, Any] | None = None
        self.hides_output = False
        # Fields of its NodeState that the graph knows.
        self.facts: dict[str, Any] = {}
        self.updates: list[Update] = []
        self.routers: list[Router] = []
        self.changed: dict[str, Payload] = {}
        # The copies that were still true of their keys when its function ended.
        self._confirmed: dict[str, Payload] = {}
        self.watch: StateWatch | None = None
        self.paused = False
        self._received: Payload = None
        self._assigned: dict[str, Payload] = {}
        self._output: Payload = UNRECORDED

    def start(self, copies: Copies, attempt: int, links: Sequence[SpanIds] = ()) -> None:
        """Give it a span."""
        attributes = self.shape.attributes | {keys.STEP_ATTEMPT: attempt if attempt > 1 else None}
        if self.keyed:
            # Present from the start, so that a node which never ends is still known for a graph's.
            attributes[keys.STATE] = self.shape.opening
        self.place = self.scope = Scope("step", self.name, self.place, attributes, links)
        self.input = self.restored(self.input)
        shown = self.shape.named(self.input)
        fields = fields_of(shown)
        if self.shape.policy and self._hides("process_inputs", shown):
            self._received = HIDDEN
        else:
            self._received = snapshot(shown) if fields is None else {str(k): copies.of(k, v) for k, v in fields.items()}

    def restored(self, state: Any) -> Any:
        """In an experiment, the state with what this node or its router went without."""
        intervention = self.place.recording.intervention
        fields = fields_of(state) if intervention and self.keyed else None
        extra = intervention.lacked(self.place, fields) if intervention and fields is not None else None
        return with_keys(state, extra) if extra else state

    def _hides(self, side: str, value: Any) -> bool:
        """Whether the node's trace policy processes this payload. LangChain's agents have one that seldom does."""
        process = getattr(self.shape.policy, side, None)
        if process is None or not getattr(process, "__module__", "").startswith("langchain.agents."):
            return process is not None
        return process(value) is not value

    @guarded
    def entering(self, runnable: object, value: Any) -> StateWatch | None:
        part = self.shape.parts[id(runnable)]
        if part.role == "router":
            return StateWatch(self.restored(value), part.watchable, part)
        if part.role == "function":
            return StateWatch(value, part.watchable)
        if self.shape.is_lambda and self.watch and self.watch.open:
            self.watch.unwatched(value)
            self.left(self.watch)
        self.returned(value)
        return None

    @guarded
    def watch_whole(self, value: Any) -> StateWatch:
        """For a node whose function is no part that can be hooked. The watch ends at its writer."""
        self.watch = StateWatch(value, self.shape.facts.watchable)
        return self.watch

    @guarded
    def left(self, watch: StateWatch) -> None:
        watch.close()
        assigned = snapshot(found) if (found := watch.assigned()) else {}
        if part := watch.label:
            missed = tuple([key for key in watch.asked if key not in (watch.before or ())])
            asked = tuple(watch.asked)
            self.routers.append(Router(part.name, part.source, asked, missed, part.schema, watch.unknown, assigned))
            return
        self.watch, self._assigned = watch, assigned
        for key, value in watch.before.items() if watch.before and self.scope else ():
            given = self._received.get(key)
            touched = type(given) in (list, dict) and (watch.unknown or key in watch.asked)
            if touched and (now := snapshot(value)) != given:
                self.changed[key] = now
            elif touched:
                self._confirmed[key] = given

    def left_as(self, key: str, copy: Payload) -> bool:
        """Whether the key's value is known to be still like this copy, after the node and its routers."""
        if any(router.unknown or (router.source and key in router.asked) for router in self.routers):
            return False
        return self.name == START or self.shape.spares_state or self._confirmed.get(key, UNRECORDED) is copy

    @guarded
    def returned(self, result: Any) -> None:
        if self._output is not UNRECORDED:
            return
        intervention = self.place.recording.intervention
        tell = partial(intervention.produced, self.place) if intervention and self.name != START else None
        if self.keyed:
            self.updates = read_updates(result, tell)
        elif tell:
            tell(result)
        self.hides_output = bool(self.shape.policy) and self._hides("process_outputs", result)
        if self.hides_output:
            self.updates = [replace(u, values=dict.fromkeys(u.values, HIDDEN)) for u in self.updates]
        values = [update.values for update in self.updates]
        # The usual case is one update. It is the span's output, and the state need not repeat it.
        if values:
            self._output = values[0] if len(values) == 1 else values
        else:
            self._output = None if self.hides_output else snapshot(result)

    @guarded
    def end(self, error: BaseException | None) -> None:
        if isinstance(error, ParentCommand):
            # From a graph inside this node. LangGraph writes the command here, in place of a return value.
            command = error.args[0]
            self.returned(command if command.graph == Command.PARENT else replace(command, graph=None))
        self.paused = isinstance(error, GraphBubbleUp) and not isinstance(error, ParentCommand)
        if self._output is not UNRECORDED:
            self.routers += [Router("router", unknown=True)] * (self.shape.routers - len(self.routers))
        if not (scope := self.scope):
            return
        attributes: dict[str, Any] = copy_attributes(keys.INPUT, self._received)
        if self._output is not UNRECORDED and scope.trace.grade:
            scope.set_output(self._output)
        elif self._output is not UNRECORDED:
            attributes |= copy_attributes(keys.OUTPUT, self._output)
        if self.paused:
            attributes[keys.STATUS] = "paused"
        if self.keyed:
            if self._is_ordinary():
                attributes[keys.STATE] = _ORDINARY
            else:
                record = to_record(self._state(error)) | ({"graph": self.graph} if self.graph else {})
                attributes[keys.STATE] = json_attribute(record)
            if self.watch and not self.watch.unknown:
                attributes[keys.STEP_READS] = list(self.watch.asked)
        scope.set(attributes)
        scope.end(None if isinstance(error, GraphBubbleUp) else error)

    def asked(self) -> tuple[set[str], bool]:
        """The keys that the node and its routers asked for, and whether they may have read others."""
        found = {key for router in self.routers for key in router.asked} | set(self.watch.asked if self.watch else ())
        unknown = self.watch.unknown if self.watch else self.name != START
        return found, unknown or any(router.unknown for router in self.routers)

    def _is_ordinary(self) -> bool:
        """Whether it only read some keys and returned others. Most nodes do, and building their record is not free."""
        watch, updates = self.watch, self.updates
        if watch is None or len(updates) != 1 or watch.unknown or watch.returned_state or self.shape.schema:
            return False
        extras = self.routers or self._assigned or self.changed or self.facts or self.graph or self.paused
        return not (extras or updates[0].goto or updates[0].to_parent or updates[0].forced)

    def _state(self, error: BaseException | None) -> NodeState:
        shape, watch, updates = self.shape, self.watch, self.updates
        hidden = self._received is HIDDEN or self.hides_output
        questions = [getattr(item, "value", item) for item in _interrupts(error)] if self.paused else []
        only = updates[0] if len(updates) == 1 else None
        return NodeState(
            update=only and Update({}, only.goto, only.to_parent, only.forced),
            updates=() if only else tuple(updates),
            schema=shape.schema,
            is_graph=shape.is_graph,
            asked=tuple(watch.asked) if watch and watch.unknown else (),
            routers=tuple(self.routers),
            assigned={k: v for k, v in self._assigned.items() if not (hidden or any(k in u.values for u in updates))},
            changed={} if hidden else self.changed,
            returned_state=bool(watch and watch.returned_state),
            question=snapshot(questions[0] if len(questions) == 1 else questions) if questions else None,
            **self.facts,
        )


def _interrupts(error: BaseException | None) -> Sequence[object]:
    first = error.args[0] if error and error.args else ()
    return first if isinstance(first, list | tuple) else ()
