"""One attempt at one node: its span, and what it read, changed and returned."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command

from handoff_trace.integrations.langgraph.copies import HIDDEN, Copies, copy_attributes
from handoff_trace.integrations.langgraph.returns import read_updates
from handoff_trace.integrations.langgraph.shape import NodeShape
from handoff_trace.integrations.langgraph.watch import Watch, fields_of
from handoff_trace.record.guard import guarded
from handoff_trace.record.ids import SpanIds
from handoff_trace.record.scope import Scope
from handoff_trace.record.snapshot import snapshot
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.state import START, NodeState, Router, Update, to_record


class NodeRun:
    def __init__(self, name: str, shape: NodeShape, keyed: bool) -> None:
        self.name, self.shape, self.keyed = name, shape, keyed
        self.scope: Scope | None = None
        # Fields of its NodeState that the graph knows.
        self.facts: dict[str, Any] = {}
        self.updates: list[Update] = []
        self.routers: list[Router] = []
        self.changed: dict[str, Payload] = {}
        self.watch: Watch | None = None
        self.paused = False
        self._received: Payload = None
        self._assigned: dict[str, Payload] = {}
        self._output: Payload = UNRECORDED

    def start(self, parent: Scope, value: Any, copies: Copies, attempt: int, links: Sequence[SpanIds] = ()) -> None:
        fields = fields_of(value)
        self._received = snapshot(value) if fields is None else {str(k): copies.of(k, v) for k, v in fields.items()}
        attributes = self.shape.attributes | {keys.STEP_ATTEMPT: attempt if attempt > 1 else None}
        if self.keyed:
            # Present from the start, so that a node which never ends is still known for a graph's.
            attributes[keys.STATE] = "{}"
        self.scope = Scope("step", self.name, parent, attributes, links)

    @guarded
    def entering(self, runnable: object, value: Any) -> Watch | None:
        part = self.shape.parts[id(runnable)]
        if part.role != "writer":
            return Watch(value, part.watchable, part if part.role == "router" else None)
        if self.shape.is_lambda and self.watch and self.watch.open:
            self.watch.unwatched(value)
            self.left(self.watch)
        self.returned(value)
        return None

    @guarded
    def watch_whole(self, value: Any) -> Watch:
        """For a node whose function is no part that can be hooked. The watch ends at its writer."""
        self.watch = Watch(value, self.shape.facts.watchable)
        return self.watch

    @guarded
    def left(self, watch: Watch) -> None:
        watch.close()
        assigned = snapshot(found) if (found := watch.assigned()) else {}
        if part := watch.label:
            self.routers.append(Router(part.name, part.source, tuple(watch.asked), watch.unknown, assigned))
            return
        self.watch, self._assigned = watch, assigned
        for key, value in watch.before.items() if watch.before else ():
            given = self._received.get(key)
            touched = type(given) in (list, dict) and (watch.unknown or key in watch.asked)
            if touched and (now := snapshot(value)) != given:
                self.changed[key] = now

    @guarded
    def returned(self, result: Any) -> None:
        if self._output is not UNRECORDED:
            return
        self.updates = read_updates(result) if self.keyed else []
        if self.shape.hides_output:
            self.updates = [replace(u, values=dict.fromkeys(u.values, HIDDEN)) for u in self.updates]
        values = [update.values for update in self.updates]
        # The usual case is one update. It is the span's output, and the state need not repeat it.
        if values:
            self._output = values[0] if len(values) == 1 else values
        else:
            self._output = None if self.shape.hides_output else snapshot(result)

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
        attributes: dict[str, Any] = copy_attributes(keys.INPUT, HIDDEN if self.shape.hides_input else self._received)
        if self._output is not UNRECORDED and scope.trace.grade:
            scope.set_output(self._output)
        elif self._output is not UNRECORDED:
            attributes |= copy_attributes(keys.OUTPUT, self._output)
        if self.paused:
            attributes[keys.STATUS] = "paused"
        if self.keyed:
            attributes[keys.STATE] = copy_attributes(keys.STATE, to_record(self._state(error)))[keys.STATE]
            if self.watch and not self.watch.unknown:
                attributes[keys.STEP_READS] = list(self.watch.asked)
        scope.set(attributes)
        scope.end(None if isinstance(error, GraphBubbleUp) else error)

    def asked(self) -> tuple[set[str], bool]:
        """The keys that the node and its routers asked for, and whether they may have read others."""
        found = {key for router in self.routers for key in router.asked} | set(self.watch.asked if self.watch else ())
        unknown = self.watch.unknown if self.watch else self.name != START
        return found, unknown or any(router.unknown for router in self.routers)

    def _state(self, error: BaseException | None) -> NodeState:
        shape, watch, updates = self.shape, self.watch, self.updates
        hidden = shape.hides_input or shape.hides_output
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
            caps=shape.facts.caps,
            picks=tuple([(k, at) for k, at in shape.facts.picks.items() if watch and k in watch.asked]),
            **self.facts,
        )


def _interrupts(error: BaseException | None) -> Sequence[object]:
    first = error.args[0] if error and error.args else ()
    return first if isinstance(first, list | tuple) else ()
