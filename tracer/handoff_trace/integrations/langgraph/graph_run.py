"""One invocation of a graph: its span, and the state's history from superstep to superstep."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphRecursionError, ParentCommand
from langgraph.pregel._algo import task_path_str
from langgraph.types import Command, Send

from handoff_trace.integrations.langchain.chains import ASKS, conversation_in
from handoff_trace.integrations.langchain.functions import function_of, user_code
from handoff_trace.integrations.langgraph.attempts import Attempts
from handoff_trace.integrations.langgraph.node_run import Copies, NodeRun, running
from handoff_trace.integrations.langgraph.reducers import try_reversed
from handoff_trace.integrations.langgraph.returns import read_updates
from handoff_trace.integrations.langgraph.shape import (
    AGENT_NODES,
    UNNAMED,
    GraphShape,
    NodeShape,
    function_shape,
    shape_of,
)
from handoff_trace.integrations.langgraph.threads import thread_of
from handoff_trace.integrations.langgraph.watched_dict import unwatched
from handoff_trace.record.callers import user_source
from handoff_trace.record.callers.runs import RunScope
from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import Recording, Scope, current
from handoff_trace.record.snapshot import copy_attributes, snapshot
from handoff_trace.spans import keys
from handoff_trace.spans.state import START, GraphState, NodeTask, Superstep, Values, to_record

_INTERRUPT, _PUSH = "__interrupt__", "__pregel_push"
_NO_VALUES = Values()
# Reducers that never edit an item which a list has already.
_ADDING = ("add_messages", "operator.add")


@guarded
def start_graph(loop: Any) -> "GraphRun | None":
    parent = current()
    return GraphRun(loop, parent) if parent else None


class GraphRun:
    """Holds no reference to the loop, which LangGraph frees by counting."""

    def __init__(self, loop: Any, parent: Scope | Recording) -> None:
        # The loop's only way back to its graph.
        graph = loop._migrate_checkpoint.__self__
        self._shape = shape = shape_of(graph)
        self._thread = thread_of(loop.checkpointer, loop.config)
        # Handing the state to a graph reads nothing: that graph's nodes do the reading.
        loop.input = given = unwatched(loop.input)
        self._edits = self._thread.edits
        resumes = given is None or isinstance(given, Command) or loop.config["configurable"].get("__pregel_resuming")
        links = [self._thread.paused] if resumes and self._thread.paused else []
        if isinstance(given, Command):
            self._edits += tuple(read_updates(given) if given.update else ())
            given = {"resume": given.resume, "update": given.update}
        name, self._inner, attributes = _identity(graph, shape, parent)
        self._host = host = _host(name, shape, parent)
        if host and host.scope:
            self._scope, host.graph = host.scope, shape.record
            if host.shape.is_graph or shape.role == "agent":
                aliases = {*(attributes[keys.STEP_ALIASES] or ()), graph.get_name()} - {host.name}
                self._scope.set(attributes | {keys.STEP_ALIASES: sorted(aliases) or None})
        else:
            attributes |= {keys.CONVERSATION: conversation_in(loop.config), keys.STATE: shape.text}
            nodes = [node for node in graph.nodes if node != START and node not in self._inner]
            is_turn = bool(attributes[keys.CONVERSATION])
            self._scope = RunScope(
                name, parent, attributes, snapshot(given), links, steps=nodes, is_turn=is_turn, methods=ASKS
            )
        if intervention := self._scope.recording.intervention:
            intervention.produced(self._scope, loop.input)
        self._copies = Copies()
        self._supersteps: list[Superstep] = []
        self._names: list[tuple[str, ...]] = []
        self._facts: dict[str, Any] = {}
        # Of the superstep under way, by task id.
        self._nodes: dict[str, NodeRun] = {}
        self._attempts: dict[str, int] = {}
        self._restored: set[str] = set()
        # By the id of each Send's argument, which is kept alive beside it, the span that sent it.
        self._senders: dict[int, tuple[object, str]] = {}
        self._folding: tuple[tuple[NodeTask, ...], Values, dict[str, Any], list[NodeRun]] | None = None

    @guarded
    def loaded(self, loop: Any) -> None:
        """The checkpoint is loaded, and the input has not been written yet."""
        start = self._copies.refresh(loop.channels, self._shape.channels, {}).values
        resumed = START not in loop.channels or not loop.channels[START].is_available()
        origins = self._thread.open(start, loop.checkpoint["channel_versions"], resumed)
        self._facts = {"start": start, "origins": origins, "resumed": resumed, "edits": self._edits}

    @guarded
    def adopt(self, loop: Any, task: Any) -> None:
        if isinstance(task.proc, Attempts):
            return
        if task.writes:
            # It ended before the graph paused, so LangGraph will not run it again.
            self._restored.add(task.id)
        elif paused := self._thread.paused_nodes.get(task.id):
            self._attempts[task.id] = paused[1]
        elif any(write[:2] == (task.id, _INTERRUPT) for write in loop.checkpoint_pending_writes):
            self._attempts[task.id] = 1
        begin = partial(self._begin, task.id, task.name, self._node_shape(task), task.path[0] == _PUSH)
        object.__setattr__(task, "proc", Attempts(task.proc, begin))

    def _node_shape(self, task: Any) -> NodeShape:
        return self._shape.nodes.get(task.name) or function_shape(getattr(task.proc, "runnable", task.proc))

    @guarded
    def _begin(self, task_id: str, name: str, shape: NodeShape, sent: bool, value: Any) -> NodeRun:
        keyed = shape is self._shape.nodes.get(name)
        node = self._nodes[task_id] = NodeRun(name, shape, self._scope, value, keyed=keyed)
        if name in self._inner:
            node.input = node.restored(value)
        elif name != START:
            attempt = self._attempts[task_id] = self._attempts.get(task_id, 0) + 1
            paused = self._thread.paused_nodes.pop(task_id, None)
            # A failed attempt may have changed the state's objects since they were copied.
            copies = self._copies if attempt == 1 or paused else Copies()
            node.start(copies, attempt, [paused[0]] if paused else [])
            if sent:
                node.facts = {"sent": True, "sender": self._senders.get(id(value), (None, None))[1]}
        return node

    @guarded
    def folding(self, loop: Any) -> None:
        """Every task of the superstep has ended, and their writes are about to reach the channels."""
        tasks, channels = list(loop.tasks.values()), self._shape.channels
        if len(tasks) > 1:
            tasks.sort(key=lambda task: task_path_str(task.path[:3]))
        self._names.append(tuple(dict.fromkeys([task.name for task in tasks])))
        if self._shape.state is None:
            return
        entries, senders, writers = [], {}, {}
        for task in tasks:
            if task.name not in self._shape.nodes:
                continue
            entries.append(entry := self._entry(task))
            for key, value in task.writes:
                if key in channels:
                    writers[key] = task
                elif type(value) is Send:
                    senders[id(value.arg)] = (value.arg, entry.span or entry.name)
        self._senders, ordered = senders, [self._nodes[task.id] for task in tasks if task.id in self._nodes]
        self._folding = (tuple(entries), self._leaked(loop), writers, ordered)

    def _leaked(self, loop: Any) -> Values:
        """What the superstep's nodes and routers changed in place, where that has reached the channels."""
        nodes = self._nodes.values()
        touched = [node.changed for node in nodes] + [router.assigned for node in nodes for router in node.routers]
        changed = {key for names in touched for key in names if key in self._shape.channels}
        return self._copies.refresh(loop.channels, changed, self._copies.latest) if changed else _NO_VALUES

    @guarded
    def folded(self, loop: Any, error: BaseException | None) -> None:
        nodes, folding = self._nodes, self._folding
        self._nodes, self._attempts, self._restored, self._folding = {}, {}, set(), None
        if folding is None:
            return
        (entries, leaked, writers, ordered), channels, copies = folding, self._shape.channels, self._copies
        if error is not None and not isinstance(error, GraphBubbleUp):
            refused = f"{type(error).__name__}: {error}".splitlines()[0]
            self._supersteps.append(Superstep(entries, leaked, refused=refused))
            return
        returned, merged = self._written(writers, ordered)
        adding = [key for key in merged if channels[key].reducer in _ADDING]
        intact = [key for key in adding if all(node.left_as(key, copies.latest.get(key)) for node in ordered)]
        after = copies.refresh(loop.channels, {**writers, **self._shape.fleeting}, returned, intact)
        self._supersteps.append(superstep := Superstep(entries, leaked, after))
        for key, inputs in merged.items():
            if (
                not _all_added(key, after, inputs[1:])
                and (same := try_reversed(loop.channels[key], inputs)) is not None
            ):
                superstep.by_value += (key,) * same
                superstep.by_order += (key,) * (not same)
        if self._thread.key:
            self._thread.advance(nodes.values(), {key: task.name for key, task in writers.items()}, channels)

    def _written(
        self, keys_written: Iterable[str], nodes: list[NodeRun]
    ) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """What was returned for each plain key, which then needs no second copy; and each reducer's inputs."""
        returned, merged, copies = {}, {}, self._copies
        for key in keys_written:
            values = [update.values[key] for node in nodes for update in node.updates if key in update.values]
            if (kind := self._shape.channels[key].kind) == "reducer":
                merged[key] = [copies.latest.get(key), *values]
            elif kind == "plain" and values:
                returned[key] = values[-1]
                copies.hidden.discard(key)
        for node in nodes:
            if node.hides_output:
                copies.hidden.update(*(update.values for update in node.updates))
        return returned, merged

    @guarded
    def end(self, loop: Any, error: BaseException | None) -> None:
        status = getattr(loop, "status", None)
        paused = status == "draining" or (isinstance(error, GraphBubbleUp) and not isinstance(error, ParentCommand))
        if error is None and status == "out_of_steps":
            # LangGraph raises it once the loop has closed.
            limit = loop.config["recursion_limit"]
            error = GraphRecursionError(f"the limit of {limit} supersteps was reached{_cycle(self._names)}")
        unfinished = tuple(_spanless(node, inner=True) for node in self._nodes.values() if node.name in self._inner)
        history = to_record(
            GraphState("", "", "", supersteps=tuple(self._supersteps), unfinished=unfinished, **self._facts)
        )
        if self._host:
            self._host.graph = history | self._shape.record
        else:
            self._end_span(loop, error, history, paused=paused)
        for task_id, node in self._nodes.items():
            if node.paused and node.scope:
                self._thread.paused_nodes[task_id] = (node.scope.context, self._attempts[task_id])
        versions = getattr(loop, "checkpoint", {}).get("channel_versions", {})
        self._thread.close(self._scope.context if paused else None, versions)

    def _end_span(self, loop: Any, error: BaseException | None, history: dict[str, Any], *, paused: bool) -> None:
        attributes = {keys.STATUS: "paused"} if paused else {}
        if error is None and not paused:
            keyed = self._shape.state and isinstance(loop.output, dict)
            output = {k: self._copies.of(k, v) for k, v in loop.output.items()} if keyed else snapshot(loop.output)
            attributes |= copy_attributes(keys.OUTPUT, output)
            if isinstance(self._scope, RunScope):
                self._scope.note_output(output)
        if self._shape.state:
            self._scope.set_json(keys.STATE, history | self._shape.record)
        self._scope.set(attributes)
        self._scope.end(None if isinstance(error, GraphBubbleUp) else error)

    def _entry(self, task: Any) -> NodeTask:
        node = self._nodes.get(task.id)
        if node is None:
            # It did not run: its writes come from the cache, or from before a pause.
            shape = self._shape.nodes[task.name]
            node = self._nodes[task.id] = NodeRun(task.name, shape, self._scope, task.input, keyed=True)
            if task.id not in self._restored and task.name not in (START, *self._inner):
                node.start(self._copies, 1)
                node.facts = {"cached": True, "sent": task.path[0] == _PUSH}
            node.returned(Command(update=[(key, value) for key, value in task.writes if key in self._shape.channels]))
            node.end(None)
        if node.scope:
            return NodeTask(task.name, f"{node.scope.context.span_id:016x}")
        entry = _spanless(node, inner=task.name in self._inner)
        # The input is on the span already, unless that is the span of a function which built it.
        known = not self._facts["resumed"] and (self._host is None or self._host.shape.is_graph)
        return replace(entry, updates=()) if task.name == START and known else entry


def _all_added(key: str, after: Values, written: list[Any]) -> bool:
    """Whether the key grew by as much as was written to it, so that its reducer chose nothing."""
    sizes = [len(value) if type(value) in (list, dict) else 1 for value in written]
    return key in after.grown and len(after.values[key]) >= sum(sizes)


def _spanless(node: NodeRun, *, inner: bool) -> NodeTask:
    asked = tuple(node.watch.asked) if inner and node.watch else ()
    return NodeTask(node.name, updates=tuple(node.updates), routers=tuple(node.routers), inner=inner, asked=asked)


def _identity(graph: Any, shape: GraphShape, parent: Scope | Recording) -> tuple[str, tuple[str, ...], dict[str, Any]]:
    """The graph's name as a step, its nodes that are part of that step and no steps themselves, and its attributes.

    An agent without a name takes that of the node or tool that runs it. An `@entrypoint` is named by its function.
    """
    given = name = graph.get_name()
    inner, source = tuple[str, ...](), {}
    if shape.role == "agent":
        if name == UNNAMED and isinstance(parent, Scope) and parent.kind in ("step", "tool"):
            name = parent.name
        inner, source = AGENT_NODES if name != UNNAMED else (), user_source() | shape.settings
    elif not hasattr(graph, "builder") and len(graph.nodes) == 1:
        ((name, node),) = graph.nodes.items()
        inner, source = (name,), user_code(function_of(node.bound))
    aliases = [alias for alias in (given, *inner) if alias != name and alias in (given, *graph.nodes)]
    return name, inner, {keys.STEP_ROLE: shape.role, keys.STEP_ALIASES: aliases or None, **source}


def _host(name: str, shape: GraphShape, parent: Scope | Recording) -> NodeRun | None:
    """The node whose span the graph shares, so that a subgraph is one step and not two."""
    node = running.get()
    if node is None or node.scope is not parent or node.graph or not (node.keyed and shape.state):
        return None
    return node if name == node.name or (name == UNNAMED and node.shape.is_graph) else None


def _cycle(supersteps: list[tuple[str, ...]]) -> str:
    """The shortest run of supersteps that the graph was repeating when it stopped."""
    names = [" + ".join(step) for step in supersteps if step != (START,)]
    for length in range(1, min(len(names) // 2, 200) + 1):
        if names[-length:] == names[-2 * length : -length]:
            cycle = names[-length:]
            first = min(range(length), key=lambda place: names.index(cycle[place]))
            cycle = cycle[first:] + cycle[:first]
            return " in the cycle " + " → ".join([*cycle, cycle[0]])
    return f" after {' → '.join(names[-5:])}" if names else ""
