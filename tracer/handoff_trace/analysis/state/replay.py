"""Replaying one graph run, superstep by superstep, and the graphs inside its nodes with it."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from handoff_trace.analysis.state import strays
from handoff_trace.analysis.state.board import EMPTY, Board
from handoff_trace.analysis.state.ledger import Actor, Cell, Incident, Ledger, Part, Writing, mark_read
from handoff_trace.analysis.state.merges import fold, refused
from handoff_trace.analysis.state.mutations import leaked
from handoff_trace.analysis.state.strays import Stray, schema_named
from handoff_trace.analysis.state.subgraphs import Exit, brought_out, left_behind
from handoff_trace.analysis.state.tree import Graph, GraphNode
from handoff_trace.analysis.state.values import is_blank
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown
from handoff_trace.spans.state import START, Router, Superstep, Task, Update


class Replay:
    def __init__(self, graph: Graph, ledger: Ledger, outer: tuple[Board, GraphNode, Actor] | None = None) -> None:
        self._graph, self._ledger, self._board = graph, ledger, Board(graph, ledger, outer)
        self._exit = Exit(self._board)
        self._known = {key for schema in graph.state.schemas for key in schema.fields}
        # What the superstep under way has produced. None of it is visible before the superstep ends.
        self._writings: dict[str, list[Writing]] = {}
        self._strays: list[Stray] = []
        self._changes: dict[str, list[tuple[GraphNode, Part]]] = {}

    def run(self, given: dict[str, Cell] | None = None) -> Exit:
        """`given` is what the node around this graph had to build its input from."""
        graph, board = self._graph, self._board
        nodes = {node.step.id: node for node in graph.nodes}
        board.written = {key for node in graph.nodes for update in _updates(node) for key in update.values}
        self._load()
        supersteps = graph.state.supersteps or _guessed(graph)
        listed = {task.span for superstep in supersteps for task in superstep.tasks}
        # Attempts that failed, and the nodes of a superstep that never ended.
        unlisted = deque(node for node in graph.nodes if node.step.id not in listed)
        for superstep in supersteps:
            for task in superstep.tasks:
                if node := nodes.get(task.span or ""):
                    while unlisted and unlisted[0].step.start_ns < node.step.start_ns:
                        self._node(unlisted.popleft(), applies=False)
                    self._node(node, applies=True)
                else:
                    self._spanless(task, given or {})
            self._fold(superstep)
        for node in unlisted:
            self._node(node, applies=False)
        if board.outer is None:
            self._close()
        return self._exit

    def _load(self) -> None:
        state, board = self._graph.state, self._board
        board.cells = {key: Cell(value) for key, value in state.start.items() if key in board.channels}
        for origin in state.origins:
            actor = Actor(origin.producer, earlier=True, wrote=origin.undeclared)
            if origin.name in origin.undeclared:
                board.strays.append(strays.undeclared(state, origin.name, Part(actor, origin.undeclared[origin.name])))
            elif cell := board.cells.get(origin.name):
                board.cells[origin.name] = Cell(cell.value, (Part(actor, cell.value, read=origin.read),))

    def _spanless(self, task: Task, given: dict[str, Cell]) -> None:
        board, state = self._board, self._graph.state
        if task.name != START:
            actor = Actor(task.name, unknown=True, earlier=True)
            for update in task.updates:
                actor.wrote |= update.values
                for key, value in update.values.items():
                    self._write(key, Writing(actor, value, (Part(actor, value),)))
            return
        values = task.updates[0].values if task.updates else self._graph.step.input
        if not isinstance(values, dict) or is_unknown(values):
            return
        actor = board.actors[START] = board.outer[2] if board.outer else Actor(None, wrote=values)
        schema, parts = schema_named(state, state.input_schema), {}
        for key, value in values.items():
            cell = board.trace_back(key, value, actor, given) if board.outer else Cell(value, (Part(actor, value),))
            parts[key] = cell.parts
            if key in schema.fields and cell.parts:
                self._write(key, Writing(actor, value, cell.parts))
            elif cell.parts and not (board.outer and key in given and given[key].value == value):
                self._strays.append(
                    strays.left_out(key, cell.parts[-1], schema, "the input schema of the subgraph")
                    if board.outer
                    else strays.undeclared(state, key, cell.parts[-1])
                )
        self._route(actor, task.routers, parts)

    def _node(self, node: GraphNode, *, applies: bool) -> None:
        board, step, updates = self._board, node.step, _updates(node)
        actor = board.actors[step.id] = _actor(node, updates)
        given = board.receive(node, actor)
        exits = [Replay(graph, self._ledger, (board, node, actor)).run(given) for graph in node.graphs]
        self._exit.commands += [(actor, update) for update in updates if update.to_parent]
        if not applies:
            return
        parts: dict[str, tuple[Part, ...]] = {}
        for update in updates:
            for key, value in update.values.items():
                writing = brought_out(exits, key, value, actor) or self._own(actor, key, value, given, exits)
                parts[key] = writing.parts
                if key in board.channels:
                    self._write(key, replace(writing, forced=key in update.forced))
                elif key not in self._known and not key.startswith("__") and given.get(key, EMPTY).value != value:
                    stray = strays.undeclared(board.state, key, writing.parts[-1])
                    stray.notable = not writing.from_graph
                    self._strays.append(stray)
        for exit in exits:
            self._strays += left_behind(exit, node, actor, self._ledger)
        for key, value in node.state.assigned.items():
            if value != given.get(key, EMPTY).value and (key in board.channels or not node.state.sent):
                self._strays.append(strays.not_returned(key, Part(actor, value)))
        for key, value in node.state.changed.items():
            if key in board.channels:
                self._changes.setdefault(key, []).append((node, Part(actor, value)))
        self._route(actor, node.state.routers, parts)

    def _own(self, actor: Actor, key: str, value: Payload, given: dict[str, Cell], exits: list[Exit]) -> Writing:
        part = Part(actor, value)
        if isinstance(value, str) and value != given.get(key, EMPTY).value:
            read = {name: cell for name, cell in given.items() if name != key and actor.may_have_read(name)}
            self._board.note_cut_copy(part, read, direct=False)
            for exit in exits:
                self._board.note_cut_copy(part, exit.results(), direct=True)
        return Writing(actor, value, (part,))

    def _write(self, key: str, writing: Writing) -> None:
        if key in self._board.channels:
            self._writings.setdefault(key, []).append(writing)

    def _route(self, actor: Actor, routers: Sequence[Router], wrote: dict[str, tuple[Part, ...]]) -> None:
        """A router sees the state with its own node's writes applied, undeclared ones too."""
        board = self._board
        for router in routers:
            for key in {*board.cells, *wrote} if router.unknown else router.asked:
                channel = board.channels.get(key)
                replaces = (
                    key in wrote and channel and (channel.kind == "plain" or channel.rule in ("last", "last_set"))
                )
                held = () if replaces else board.cells.get(key, EMPTY).parts
                mark_read((*held, *wrote.get(key, ())), None, key in router.asked)
            for key in (key for key in router.asked if key not in wrote):
                self._ledger.report(board.missed_by_router(actor, router.name, key))
            for key, value in router.assigned.items():
                if value != actor.wrote.get(key, board.cells.get(key, EMPTY).value):
                    self._strays.append(strays.not_returned(key, Part(actor, value), router))

    def _fold(self, superstep: Superstep) -> None:
        board, ledger = self._board, self._ledger
        writings, changes, fresh = self._writings, self._changes, self._strays
        self._writings, self._changes, self._strays = {}, {}, []
        for key, changers in changes.items():
            if key in superstep.leaked.values:
                cell = board.cells.get(key, EMPTY)
                now = superstep.leaked.whole(key, cell.value)
                board.cells[key] = leaked(board.channels[key], cell, now, changers[0][1].actor, ledger)
            else:
                lost = [part for node, part in changers if key not in part.actor.wrote and not node.state.sent]
                fresh += [strays.not_returned(key, part) for part in lost]
        for key in superstep.leaked.values.keys() & (board.cells.keys() - changes.keys()):
            board.cells[key] = Cell(superstep.leaked.whole(key, board.cells[key].value), board.cells[key].parts)
        if superstep.refused:
            clashes = [key for key, many in writings.items() if len(many) > 1 and board.channels[key].kind == "plain"]
            ledger.report(refused(board.channels[key], writings[key]) for key in clashes)
            return
        after = superstep.after
        for key in dict.fromkeys([*writings, *(key for key in after.values if key in board.channels)]):
            channel, old = board.channels[key], board.cells.get(key, EMPTY)
            value = after.whole(key, old.value) if key in after.values else UNRECORDED
            if key not in writings:
                board.cells[key] = Cell(value, old.parts)
                continue
            if key not in after.values and channel.kind == "plain":
                value = writings[key][-1].value
            board.cells[key] = self._merged(key, old, writings[key], value)
            if board.cells[key].parts != old.parts and not is_blank(value):
                self._retire([stray for stray in board.strays if key in (stray.key, stray.meant)])
        board.strays += [
            stray
            for stray in fresh
            if not is_blank(stray.part.value) and stray.part.value != board.cells.get(stray.key, EMPTY).value
        ]

    def _merged(self, key: str, old: Cell, writings: list[Writing], value: Payload) -> Cell:
        ledger, count = self._ledger, len(self._ledger.incidents)
        cell = fold(self._board.channels[key], old, writings, value, ledger)
        if self._board.outer:
            # The graph around this one still holds what it handed in. If that is replaced there too, it is told there.
            outer = self._board.outer[0].cells.get(key, EMPTY).parts
            for incident in [i for i in ledger.incidents[count:] if i.kind == "overwritten" and i.part in outer]:
                ledger.incidents.remove(incident)
                incident.part.reported.discard("overwritten")
        return cell

    def _retire(self, old: list[Stray]) -> None:
        self._ledger.report(self._unasked(old))
        self._board.strays = [stray for stray in self._board.strays if stray not in old]

    def _close(self) -> None:
        if self._graph.step.status == "paused":
            return
        for stray in self._board.strays:
            # A misspelt result that the caller now lacks.
            unset = stray.meant and not self._board.cells.get(stray.meant, EMPTY).parts
            if unset and not stray.settled and not stray.part.read and stray.part.actor.name:
                stray.message += f" `{stray.meant}` was never set."
                self._ledger.report([stray.incident("yes", None)])
        self._retire(self._board.strays)

    def _unasked(self, old: list[Stray]) -> Iterator[Incident]:
        for stray in old:
            if stray.notable and not stray.settled and not stray.part.read:
                stray.message += " No node is known to have asked for it."
                yield stray.incident("no", None)


def _updates(node: GraphNode) -> tuple[Update, ...]:
    output, update = node.step.output, node.state.update
    if update and isinstance(output, dict) and not is_unknown(output):
        return (replace(update, values=output),)
    return node.state.updates


def _actor(node: GraphNode, updates: Sequence[Update]) -> Actor:
    step, state = node.step, node.state
    wrote = {key: value for update in updates for key, value in update.values.items()}
    unknown = step.reads is None and not state.is_graph
    whole = isinstance(step.input, dict) and step.input.keys() <= wrote.keys()
    return Actor(
        step.name,
        step.id,
        asked=frozenset(step.reads or state.asked),
        unknown=unknown,
        wrote=wrote,
        echoes=state.returned_state or (unknown and whole and not state.cached),
        caps=state.caps,
        picks=frozenset(key for key, _ in state.picks),
        source=step.source,
    )


def _guessed(graph: Graph) -> tuple[Superstep, ...]:
    """A graph that is still running, or was killed, has not recorded its supersteps. Its nodes are taken in turn."""
    if graph.step.status != "open":
        return ()
    nodes = [Task(node.step.name, node.step.id) for node in graph.nodes if node.step.status == "ok"]
    return tuple(Superstep((task,)) for task in [Task(START), *nodes])
