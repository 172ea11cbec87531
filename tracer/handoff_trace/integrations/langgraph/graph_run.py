"""One invocation of a graph: its span, and the state's history from superstep to superstep."""

from dataclasses import replace
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphRecursionError, ParentCommand
from langgraph.pregel._algo import task_path_str
from langgraph.types import Command, Send

from handoff_trace.integrations.langgraph.node_run import HIDDEN, Attempts, NodeRun
from handoff_trace.integrations.langgraph.shape import PLAIN_NODE, shape_of
from handoff_trace.integrations.langgraph.threads import Thread, thread_of
from handoff_trace.integrations.langgraph.watched_dict import unwatched
from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import Recording, Scope, current
from handoff_trace.record.snapshot import snapshot, to_json
from handoff_trace.spans import keys
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.state import START, Origin, Superstep, Task, Update, Values, to_record, values_since

_INTERRUPT = "__interrupt__"
_THREAD_ID = "gen_ai.conversation.id"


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
        settings = loop.config.get("configurable", {})
        thread_id = str(settings["thread_id"]) if loop.checkpointer and "thread_id" in settings else None
        self._thread = Thread()
        if thread_id is not None:
            self._thread = thread_of(loop.checkpointer, thread_id, settings.get("checkpoint_ns", ""))
        # Handing the state to a graph reads nothing: that graph's nodes do the reading.
        loop.input = given = unwatched(loop.input)
        resumes = given is None or isinstance(given, Command) or settings.get("__pregel_resuming")
        links = [self._thread.paused] if resumes and self._thread.paused else []
        attributes = {_THREAD_ID: thread_id, keys.STATE: to_json(shape.record) if shape.state else None}
        self._scope = Scope("step", graph.get_name(), parent, attributes, links)
        if isinstance(given, Command):
            given = {"resume": given.resume, "update": given.update}
        self._scope.set_payload(keys.INPUT, given)
        # Each channel's object with its snapshot, as of the last superstep.
        self._copies: dict[str, tuple[object, Payload]] = {}
        self._hidden: set[str] = set()
        self._nodes: dict[str, NodeRun] = {}
        self._attempts: dict[str, int] = {}
        self._senders: dict[int, tuple[object, str]] = {}
        self._supersteps: list[Superstep] = []
        self._folding: Superstep | None = None
        self._writers: dict[str, Any] = {}
        self._names: list[tuple[str, ...]] = []
        self._facts: dict[str, Any] = {}

    @guarded
    def loaded(self, loop: Any) -> None:
        """The checkpoint is loaded, and the input has not been written yet."""
        thread, versions = self._thread, loop.checkpoint["channel_versions"]
        start = self._refresh(loop, self._shape.channels).values
        resumed = START not in loop.channels or not loop.channels[START].is_available()
        thread.origins = {
            key: origin
            if (origin := thread.origins.get(key)) and thread.versions.get(key) == versions[key]
            else Origin(key, read=True)
            for key in start
            if key in versions
        }
        if not resumed:
            thread.undeclared, thread.paused_nodes = {}, {}
        origins = (*thread.origins.values(), *thread.undeclared.values())
        self._facts = {"start": start, "origins": origins, "resumed": resumed}

    @guarded
    def adopt(self, loop: Any, task: Any) -> None:
        if isinstance(task.proc, Attempts):
            return
        paused = self._thread.paused_nodes.get(task.id)
        asked_before = any(write[:2] == (task.id, _INTERRUPT) for write in loop.checkpoint_pending_writes)
        self._attempts[task.id] = paused[1] if paused else int(asked_before)
        if task.writes:
            # Finished before the graph paused, so LangGraph will not run it again.
            self._attempts[task.id] = -1
        begin = partial(self._begin, task.id, task.name, task.path[0] == "__pregel_push")
        object.__setattr__(task, "proc", Attempts(task.proc, begin))

    @guarded
    def _begin(self, task_id: str, name: str, sent: bool, value: Any) -> NodeRun:
        node = NodeRun(name, self._shape.nodes.get(name, PLAIN_NODE), self._shape.state is not None)
        self._nodes[task_id] = node
        if name != START:
            attempt = self._attempts[task_id] = max(self._attempts.get(task_id, 0), 0) + 1
            paused = self._thread.paused_nodes.pop(task_id, None)
            # A failed attempt may have changed the state's objects since they were copied.
            copies = self._copies if attempt == 1 else {}
            node.start(self._scope, value, copies, attempt, [paused[0]] if paused else [])
            sender = self._senders.get(id(value)) if sent else None
            node.state = replace(node.state, sent=sent, sender=sender and sender[1])
        return node

    @guarded
    def folding(self, loop: Any) -> None:
        """Every task of the superstep has ended, and their writes are about to reach the channels."""
        tasks = sorted(loop.tasks.values(), key=lambda task: task_path_str(task.path[:3]))
        self._names.append(tuple(dict.fromkeys(task.name for task in tasks)))
        if self._shape.state is None:
            return
        entries = tuple(self._entry(task) for task in tasks)
        self._senders = {
            id(value.arg): (value.arg, entry.span or entry.name)
            for task, entry in zip(tasks, entries, strict=True)
            for _, value in task.writes
            if isinstance(value, Send)
        }
        changed = {key for node in self._nodes.values() for key in node.state.changed if key in self._shape.channels}
        unchanged = {key: self._copies[key][1] for key in changed if key in self._copies}
        self._writers = {key: task for task in tasks for key, _ in task.writes if key in self._shape.channels}
        self._folding = Superstep(entries, leaked=self._refresh(loop, changed, unchanged))

    @guarded
    def folded(self, loop: Any, error: BaseException | None) -> None:
        nodes, self._nodes = self._nodes, {}
        self._attempts.clear()
        step, self._folding = self._folding, None
        if step is None:
            return
        if error is not None and not isinstance(error, GraphBubbleUp):
            self._supersteps.append(replace(step, refused=f"{type(error).__name__}: {error}".splitlines()[0]))
            return
        channels, writers, self._writers = self._shape.channels, self._writers, {}
        self._hidden -= {key for key in writers if channels[key].kind == "plain"}
        self._hidden |= {
            k for node in nodes.values() if node.shape.hides_output for u in node.updates for k in u.values
        }
        # A plain key that holds just what its one writer returned needs no second copy in the trace.
        returned = {
            key: update.values[key]
            for key, task in writers.items()
            if channels[key].kind == "plain" and task.id in nodes
            for update in nodes[task.id].updates
            if key in update.values
        }
        after = self._refresh(loop, [*writers, *(k for k, c in channels.items() if c.kind == "other")], returned)
        self._supersteps.append(replace(step, after=after))
        if loop.checkpointer:
            self._remember(nodes, {key: task.name for key, task in writers.items()})

    @guarded
    def end(self, loop: Any, error: BaseException | None) -> None:
        paused = isinstance(error, GraphBubbleUp) and not isinstance(error, ParentCommand)
        status = getattr(loop, "status", None)
        if error is None and status == "out_of_steps":
            # LangGraph raises it once the loop has closed.
            limit = loop.config["recursion_limit"]
            error = GraphRecursionError(f"the limit of {limit} supersteps was reached{self._cycle()}")
        if paused or status == "draining":
            self._scope.set({keys.STATUS: "paused"})
        elif error is None:
            self._scope.set_payload(keys.OUTPUT, self._output(loop.output))
        if self._shape.state is not None:
            history = replace(self._shape.state, channels=(), schemas=(), supersteps=tuple(self._supersteps))
            self._scope.set_payload(keys.STATE, to_record(replace(history, **self._facts)) | self._shape.record)
        self._scope.end(None if isinstance(error, GraphBubbleUp) else error)
        self._close_thread(loop, paused)

    def _output(self, output: Any) -> Any:
        if self._shape.state is None or not isinstance(output, dict):
            return output
        return {key: self._copies[key][1] if key in self._copies else value for key, value in output.items()}

    def _entry(self, task: Any) -> Task:
        node = self._nodes.get(task.id)
        if node is None:
            writes = [(key, value) for key, value in task.writes if key in self._shape.channels]
            shape = self._shape.nodes.get(task.name, PLAIN_NODE)
            node = self._nodes[task.id] = NodeRun(task.name, shape, keyed=True)
            if self._attempts.get(task.id) != -1 and task.name != START:
                node.start(self._scope, task.input, self._copies, 1)
                node.state = replace(node.state, cached=True, sent=task.path[0] == "__pregel_push")
            node.returned(Command(update=writes))
            node.end(None)
        if node.scope:
            return Task(task.name, f"{node.scope.context.span_id:016x}")
        # The input is on the graph's span already.
        updates: tuple[Update, ...] = () if task.name == START and not self._facts["resumed"] else tuple(node.updates)
        return Task(task.name, updates=updates, routers=node.state.routers)

    def _refresh(self, loop: Any, names: Any, known: dict[str, Payload] | None = None) -> Values:
        """Copy these channels again, and return those that differ from their last copy, or from `known`."""
        before, now = {}, {}
        for key in names:
            channel = loop.channels[key]
            if not channel.is_available():
                self._copies.pop(key, None)
                continue
            value = channel.get()
            copy = HIDDEN if key in self._hidden else snapshot(value)
            if key in self._copies:
                before[key] = self._copies[key][1]
            self._copies[key] = (value, copy)
            if known is None or key not in known or known[key] != copy:
                now[key] = copy
        return values_since(before, now)

    def _remember(self, nodes: dict[str, NodeRun], writers: dict[str, str]) -> None:
        thread = self._thread
        for node in nodes.values():
            asked, unknown = node.asked()
            for key, origin in thread.origins.items():
                if not origin.read and (unknown or key in asked):
                    thread.origins[key] = replace(origin, read=True)
        for key, name in writers.items():
            thread.origins[key] = Origin(key, None if name == START else name)
        for node in nodes.values():
            for key in {key for router in node.state.routers for key in router.asked} & set(writers):
                thread.origins[key] = replace(thread.origins[key], read=True)
            for update in node.updates:
                for key in update.values.keys() - self._shape.channels.keys():
                    producer = None if node.name == START else node.name
                    thread.undeclared[key] = Origin(key, producer, undeclared={key: update.values[key]})

    def _close_thread(self, loop: Any, paused: bool) -> None:
        thread = self._thread
        thread.paused = self._scope.context if paused else None
        thread.versions = dict(getattr(loop, "checkpoint", {}).get("channel_versions", {}))
        for task_id, node in self._nodes.items():
            if node.paused and node.scope:
                thread.paused_nodes[task_id] = (node.scope.context, self._attempts[task_id])
        if not paused:
            thread.undeclared = {}
            # The caller has been handed the result.
            thread.origins = {key: replace(origin, read=True) for key, origin in thread.origins.items()}

    def _cycle(self) -> str:
        """The shortest run of supersteps that the graph was repeating when it stopped."""
        names = [" + ".join(step) for step in self._names if step != (START,)]
        for length in range(1, len(names) // 2 + 1):
            if names[-length:] == names[-2 * length : -length]:
                cycle = names[-length:]
                first = min(range(length), key=lambda place: names.index(cycle[place]))
                cycle = cycle[first:] + cycle[:first]
                return " in the cycle " + " → ".join([*cycle, cycle[0]])
        return f" after {' → '.join(names[-5:])}" if names else ""
