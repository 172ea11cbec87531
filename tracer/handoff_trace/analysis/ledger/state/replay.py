"""Replaying one graph run, superstep by superstep, and the graphs inside its nodes with it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from handoff_trace.analysis.ledger.state.borders import GraphResult, Pause, brought_out, load_checkpoint, undeclared
from handoff_trace.analysis.ledger.state.gaps import Replaced, StateRun, WritesRefused
from handoff_trace.analysis.ledger.state.graphs import Graph, GraphNode
from handoff_trace.analysis.ledger.state.merges import KeyUpdate, changed_in_place
from handoff_trace.analysis.ledger.state.reading import Given, Outer, ReplayedState, trace_back
from handoff_trace.analysis.ledger.state.records import UNSET, KeyValue, PendingWrite, StateWrite, Visit, WithheldWrite
from handoff_trace.analysis.ledger.state.survival import Choice
from handoff_trace.analysis.ledger.state.values import is_blank
from handoff_trace.spans.payload import UNRECORDED, is_unknown
from handoff_trace.spans.state import START, NodeTask, Router, Superstep, Update


@dataclass(slots=True)
class _Round:
    """What the superstep under way has produced. None of it is visible before the superstep ends."""

    writes: dict[str, list[PendingWrite]] = field(default_factory=dict)
    withheld: list[WithheldWrite] = field(default_factory=list)
    # Objects that nodes changed in place, with whether the node's input came from a Send.
    changes: dict[str, list[tuple[StateWrite, bool]]] = field(default_factory=dict)
    routed: list[tuple[str, Visit]] = field(default_factory=list)


class GraphReplay:
    def __init__(self, graph: Graph, run: StateRun, pause: Pause, outer: Outer | None = None) -> None:
        self._graph, self._run, self._pause = graph, run, pause
        self._state = ReplayedState(graph, run, outer)
        self._result = GraphResult(self._state)
        self._round = _Round()

    def run(self) -> GraphResult:
        graph = self._graph
        load_checkpoint(self._state, self._pause)
        nodes = {node.step.id: node for node in graph.nodes}
        supersteps = graph.state.supersteps or _guessed(graph)
        listed = {task.span for superstep in supersteps for task in superstep.tasks}
        # Attempts that failed, and the nodes of a superstep that never ended.
        unlisted = deque(node for node in graph.nodes if node.step.id not in listed)
        for superstep in supersteps:
            self._superstep(superstep, nodes, unlisted)
        for node in unlisted:
            self._node(node, applies=False)
        for task in graph.state.unfinished:
            self._spanless(task, applies=False)
        if self._state.outer is None and graph.status != "paused":
            self._give_up(self._state.withheld)
        return self._result

    def _superstep(self, superstep: Superstep, nodes: dict[str, GraphNode], unlisted: deque[GraphNode]) -> None:
        for task in superstep.tasks:
            if node := nodes.get(task.span or ""):
                while unlisted and unlisted[0].step.start_ns < node.step.start_ns:
                    self._node(unlisted.popleft(), applies=False)
                self._node(node, applies=True)
            elif task.name == START:
                self._input(task)
            else:
                self._spanless(task, applies=True)
        self._end_superstep(superstep)

    def _input(self, task: NodeTask) -> None:
        state, graph, outer = self._state, self._graph, self._state.outer
        values = task.updates[0].values if task.updates else graph.input
        if not isinstance(values, dict) or is_unknown(values):
            return
        by = state.visits[START] = outer.visit if outer else Visit(None, wrote=values)
        schema, wrote = graph.schema(graph.state.input_schema), {}
        for key, value in values.items():
            wrote[key] = writes = trace_back(key, value, by, outer.given if outer else {}).writes
            if not writes or key in state.computed:
                continue
            if key in schema.fields:
                self._write(key, PendingWrite(by, value, writes, from_graph=outer is not None))
            elif outer is None:
                self._round.withheld += [] if graph.inferred else [undeclared(graph, key, writes[-1])]
            elif outer.given.get(key, UNSET).value != value:
                self._round.withheld.append(WithheldWrite(key, writes[-1], "input_schema", by, schema))
        self._route(by, task.routers, wrote)

    def _spanless(self, task: NodeTask, *, applies: bool) -> None:
        """Part of an agent's turn, or a node that ended before a pause."""
        wrote = _values(task.updates)
        if task.inner:
            visit = Visit(self._graph.name, self._graph.span, frozenset(task.asked), unknown=True, wrote=wrote)
            self._state.receive_whole(visit)
        else:
            visit = Visit(task.name, unknown=True, wrote=wrote, earlier=True)
        self._result.commands += [(visit, update) for update in task.updates if update.to_parent]
        if applies:
            self._route(visit, task.routers, self._returned(visit, task.updates, self._state.values, []))

    def _node(self, node: GraphNode, *, applies: bool) -> None:
        state = self._state
        visit = state.visits[node.step.id] = _visit(node)
        given = state.receive(node, visit)
        outer = Outer(state, node, visit, given)
        results = [GraphReplay(graph, self._run, self._pause, outer).run() for graph in node.graphs]
        self._result.commands += [(visit, update) for update in node.updates if update.to_parent]
        if not applies:
            return
        wrote = self._returned(visit, node.updates, given, results)
        for result in results:
            self._round.withheld += result.left_behind(visit)
        for key, value in node.state.assigned.items():
            if value != given.get(key, UNSET).value and (key in state.channels or not node.state.sent):
                self._round.withheld.append(WithheldWrite(key, StateWrite(visit, value), "assigned", visit))
        for key in node.state.changed.keys() & state.channels.keys():
            change = StateWrite(visit, node.state.changed[key])
            self._round.changes.setdefault(key, []).append((change, node.state.sent))
        self._route(visit, node.state.routers, wrote)

    def _returned(
        self, visit: Visit, updates: Sequence[Update], given: Given, results: list[GraphResult]
    ) -> dict[str, tuple[StateWrite, ...]]:
        state, wrote = self._state, {}
        computed = state.computed.union(*(result.state.computed for result in results))
        for update in updates:
            for key, value in update.values.items():
                pending = brought_out(results, key, value, visit) or PendingWrite.own(visit, value)
                wrote[key] = pending.writes
                if key in state.channels:
                    self._write(key, replace(pending, forced=key in update.forced))
                elif key not in computed and not key.startswith("__") and given.get(key, UNSET).value != value:
                    withheld = undeclared(self._graph, key, pending.writes[-1])
                    self._round.withheld.append(replace(withheld, at=visit, inner=pending.from_graph))
        return wrote

    def _write(self, key: str, pending: PendingWrite) -> None:
        if key in self._state.channels:
            self._round.writes.setdefault(key, []).append(pending)

    def _route(self, visit: Visit, routers: Sequence[Router], wrote: dict[str, tuple[StateWrite, ...]]) -> None:
        for router in routers:
            self._state.route(visit, router, wrote)
            self._round.routed += [(key, visit) for key in router.asked if key not in router.missed]
            for key, value in router.assigned.items():
                if value != visit.wrote.get(key, self._state.values.get(key, UNSET).value):
                    write = StateWrite(visit, value)
                    self._round.withheld.append(WithheldWrite(key, write, "assigned", visit, router=router))

    def _end_superstep(self, superstep: Superstep) -> None:
        state, ended, self._round = self._state, self._round, _Round()
        self._apply_changes(superstep, ended)
        if superstep.refused:
            self._refuse(ended)
            return
        if superstep.tasks and superstep.tasks[0].name != START:
            state.history.count_round({key: [each.by for each in many] for key, many in ended.writes.items()})
        for key in dict.fromkeys([*ended.writes, *(key for key in superstep.after.values if key in state.channels)]):
            self._apply_writes(key, ended.writes.get(key, []), superstep)
        # A router sees its own node's writes, but not those of the nodes beside it.
        for key, visit in ended.routed:
            if len(ended.writes.get(key, ())) < 2:
                self._run.note_reading(key, visit, by_name=True)
        state.withheld += [
            each
            for each in ended.withheld
            if not is_blank(each.write.value) and each.write.value != state.values.get(each.key, UNSET).value
        ]

    def _refuse(self, ended: _Round) -> None:
        history = self._state.history
        for key, many in ended.writes.items():
            if len(many) > 1 and (channel := self._state.channels[key]).kind == "plain":
                shown = [pending.writes[-1] for pending in many]
                self._run.add(
                    WritesRefused(key=key, write=shown[0], seen=None, shown=shown, state=history, channel=channel)
                )

    def _apply_changes(self, superstep: Superstep, ended: _Round) -> None:
        state, leaked = self._state, superstep.leaked
        for key in dict.fromkeys([*ended.changes, *(key for key in leaked.values if key in state.values)]):
            old, changes = state.values.get(key, UNSET), ended.changes.get(key, [])
            if key not in leaked.values:
                # The node had a copy.
                lost = [write for write, sent in changes if key not in write.by.wrote and not sent]
                ended.withheld += [WithheldWrite(key, write, "assigned", write.by) for write in lost]
            elif changes:
                now, by = leaked.whole(key, old.value), changes[0][0].by
                state.values[key], gaps = changed_in_place(state.history, state.channels[key], old, now, by)
                self._run.add(*gaps)
            else:
                state.values[key] = KeyValue(leaked.whole(key, old.value), old.writes)

    def _apply_writes(self, key: str, pending: list[PendingWrite], superstep: Superstep) -> None:
        state, after = self._state, superstep.after
        channel, old = state.channels[key], state.values.get(key, UNSET)
        if key in after.values:
            value = after.whole(key, old.value)
        else:
            value = pending[-1].value if channel.kind == "plain" else UNRECORDED
        if not pending:
            state.values[key] = KeyValue(value, old.writes)
            return
        tried: Choice = "order" if key in superstep.by_order else "value" if key in superstep.by_value else None
        state.values[key], gaps = KeyUpdate(state.history, channel, old, pending, value, tried).apply()
        # The graph around this one still holds what it handed in. If that is replaced there too, it is told there.
        outside = state.outer.state.values.get(key, UNSET).writes if state.outer else ()
        self._run.add(*(gap for gap in gaps if not (isinstance(gap, Replaced) and gap.write in outside)))
        if state.withheld and state.values[key].writes != old.writes and not is_blank(value):
            self._give_up([each for each in state.withheld if key in (each.key, each.meant)])

    def _give_up(self, old: list[WithheldWrite]) -> None:
        """No node will ask for these any more."""
        self._run.add(*[self._state.missed(each) for each in old if not each.settled and not each.write.read])
        self._state.withheld = [each for each in self._state.withheld if each not in old]


def _values(updates: Sequence[Update]) -> dict[str, object]:
    return {key: value for update in updates for key, value in update.values.items()}


def _visit(node: GraphNode) -> Visit:
    step, state, wrote = node.step, node.state, _values(node.updates)
    unknown = step.reads is None and not state.is_graph
    whole = isinstance(step.input, dict) and step.input.keys() <= wrote.keys()
    echoes = state.returned_state or (unknown and whole and not state.cached)
    return Visit(step.name, step, frozenset(step.reads or state.asked), unknown, wrote, echoes)


def _guessed(graph: Graph) -> tuple[Superstep, ...]:
    """A graph that is still running, or was killed, has not recorded its supersteps. Its nodes are taken in turn."""
    if graph.status != "open":
        return ()
    nodes = [NodeTask(node.step.name, node.step.id) for node in graph.nodes if node.step.status == "ok"]
    return tuple(Superstep((task,)) for task in [NodeTask(START), *nodes])
