"""One attempt at one node: its span, and what it read, changed and returned."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command

from handoff_trace.integrations.langgraph.returns import read_updates
from handoff_trace.integrations.langgraph.shape import NodeShape
from handoff_trace.integrations.langgraph.watch import Watch, fields_of
from handoff_trace.record.guard import guarded
from handoff_trace.record.ids import SpanIds
from handoff_trace.record.scope import Scope, active
from handoff_trace.record.snapshot import snapshot
from handoff_trace.spans import keys
from handoff_trace.spans.payload import OMITTED, Payload
from handoff_trace.spans.state import START, NodeState, Router, Update, to_record

HIDDEN = {OMITTED: "hidden by the node's trace policy"}
running: ContextVar["NodeRun | None"] = ContextVar("handoff_trace.langgraph.node", default=None)


class NodeRun:
    def __init__(self, name: str, shape: NodeShape, keyed: bool) -> None:
        self.name, self.shape, self.keyed = name, shape, keyed
        self.scope: Scope | None = None
        self.state = NodeState()
        self.updates: list[Update] = []
        self.received: Payload = None
        self.watch: Watch | None = None
        self.paused = False
        self._routers: list[Router] = []
        self._has_returned = False

    def start(
        self,
        parent: Scope,
        value: Any,
        copies: Mapping[str, tuple[object, Payload]],
        attempt: int,
        links: Sequence[SpanIds] = (),
    ) -> None:
        """`copies` holds each channel's object and its snapshot, which spares copying it again."""
        fields = fields_of(value)
        if fields is None:
            self.received = snapshot(value)
        else:
            self.received = {
                str(key): known[1] if (known := copies.get(key)) and known[0] is item else snapshot(item)
                for key, item in fields.items()
            }
        attributes = self.shape.attributes | {keys.STEP_ATTEMPT: attempt if attempt > 1 else None}
        if self.keyed:
            # Present from the start, so that a node which never ends is still known for a graph's.
            attributes[keys.STATE] = "{}"
        self.scope = Scope("step", self.name, parent, attributes, links)
        self.scope.set_payload(keys.INPUT, HIDDEN if self.shape.hides_input else self.received)

    @guarded
    def entering(self, runnable: object, value: Any) -> Watch | None:
        part = self.shape.parts[id(runnable)]
        if part.role == "writer":
            if self.shape.is_lambda and self.watch and self.watch.open:
                self.watch.unwatched(value)
                self.left(self.watch)
            self.returned(value)
            return None
        return Watch(value, part.watchable, part if part.role == "router" else None)

    @guarded
    def left(self, watch: Watch) -> None:
        watch.close()
        assigned = snapshot(watch.assigned())
        if part := watch.label:
            self._routers.append(Router(part.name, part.source, tuple(watch.asked), watch.unknown, assigned))
            return
        self.watch, changed = watch, {}
        if isinstance(self.received, dict):
            for key, value in (watch.before or {}).items():
                given = self.received.get(key)
                touched = isinstance(given, list | dict) and (watch.unknown or key in watch.asked)
                if touched and (now := snapshot(value)) != given:
                    changed[key] = now
        self.state = replace(self.state, assigned=assigned, changed=changed, returned_state=watch.returned_state)

    @guarded
    def returned(self, result: Any) -> None:
        if self._has_returned:
            return
        self._has_returned = True
        self.updates = updates = read_updates(result) if self.keyed else []
        if self.shape.hides_output:
            self.updates = updates = [replace(u, values=dict.fromkeys(u.values, HIDDEN)) for u in updates]
        if not self.scope:
            return
        if len(updates) == 1:
            # The usual case: the span's output is the update, and the state need not repeat it.
            self.scope.set_output(updates[0].values)
            self.state = replace(self.state, update=replace(updates[0], values={}))
        else:
            self.scope.set_output(HIDDEN if self.shape.hides_output else [u.values for u in updates] or result)
            self.state = replace(self.state, updates=tuple(updates))

    @guarded
    def end(self, error: BaseException | None) -> None:
        if isinstance(error, ParentCommand):
            # From a graph inside this node. LangGraph writes the command here, in place of a return value.
            command = error.args[0]
            self.returned(command if command.graph == Command.PARENT else replace(command, graph=None))
        self.paused = isinstance(error, GraphBubbleUp) and not isinstance(error, ParentCommand)
        self.state = self._final_state()
        if not self.scope:
            return
        if self.paused:
            self.scope.set({keys.STATUS: "paused"})
            if asked := [getattr(i, "value", i) for i in _interrupts(error)]:
                self.state = replace(self.state, question=snapshot(asked[0] if len(asked) == 1 else asked))
        if self.keyed:
            if self.watch and not self.watch.unknown:
                self.scope.set({keys.STEP_READS: list(self.watch.asked)})
            self.scope.set_payload(keys.STATE, to_record(self.state))
        self.scope.end(None if isinstance(error, GraphBubbleUp) else error)

    def asked(self) -> tuple[set[str], bool]:
        """The keys that the node and its routers asked for, and whether they may have read others."""
        found = {key for router in self._routers for key in router.asked} | set(self.watch.asked if self.watch else ())
        unknown = (self.watch is None and self.name != START) or bool(self.watch and self.watch.unknown)
        return found, unknown or any(router.unknown for router in self.state.routers)

    def _final_state(self) -> NodeState:
        shape, watch, state = self.shape, self.watch, self.state
        unseen = [Router("router", unknown=True)] * (shape.routers - len(self._routers)) if self._has_returned else []
        written = {key for update in self.updates for key in update.values}
        hidden = shape.hides_input or shape.hides_output
        return replace(
            state,
            schema=shape.schema,
            is_graph=shape.is_graph,
            asked=tuple(watch.asked) if watch and watch.unknown else (),
            routers=(*self._routers, *unseen),
            assigned={} if hidden else {k: v for k, v in state.assigned.items() if k not in written},
            changed={} if hidden else state.changed,
            caps=shape.facts.caps,
            picks=tuple((k, at) for k, at in shape.facts.picks.items() if watch and k in watch.asked),
        )


def _interrupts(error: BaseException | None) -> Sequence[object]:
    first = error.args[0] if error and error.args else ()
    return first if isinstance(first, list | tuple) else ()


class Attempts:
    """Stands in for a task's runnable. LangGraph calls it once for each attempt."""

    def __init__(self, runnable: Any, begin: Callable[[Any], NodeRun | None]) -> None:
        self._runnable, self._begin = runnable, begin

    def __getattr__(self, name: str) -> Any:
        return getattr(self._runnable, name)

    def invoke(self, input: Any, config: Any = None) -> Any:
        with _Attempt(self._begin(input), input) as attempt:
            return attempt.result(self._runnable.invoke(attempt.input, config))

    async def ainvoke(self, input: Any, config: Any = None) -> Any:
        with _Attempt(self._begin(input), input) as attempt:
            return attempt.result(await self._runnable.ainvoke(attempt.input, config))

    async def astream(self, input: Any, config: Any = None) -> AsyncIterator[Any]:
        with _Attempt(self._begin(input), input) as attempt:
            async for chunk in self._runnable.astream(attempt.input, config):
                yield chunk


class _Attempt:
    def __init__(self, node: NodeRun | None, input: Any) -> None:
        self._node, self.input = node, input
        if node and node.shape.is_lambda:
            node.watch = Watch(input, node.shape.facts.watchable)
            self.input = node.watch.state

    def __enter__(self) -> "_Attempt":
        self._outer = running.get(), active.get()
        running.set(self._node)
        if self._node and self._node.scope:
            active.set(self._node.scope)
        return self

    def result(self, value: Any) -> Any:
        if self._node:
            self._node.returned(value)
        return value

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        running.set(self._outer[0])
        active.set(self._outer[1])
        if node := self._node:
            if node.watch:
                node.watch.close()
            node.end(error)
