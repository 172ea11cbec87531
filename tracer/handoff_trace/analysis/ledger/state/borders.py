"""The borders of a graph's run: what it takes from a checkpoint or a pause, and what comes out of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rapidfuzz.distance import OSA

from handoff_trace.analysis.ledger.state.gaps import Doubled, Missed, StateRun
from handoff_trace.analysis.ledger.state.graphs import Graph
from handoff_trace.analysis.ledger.state.merges import returned_again
from handoff_trace.analysis.ledger.state.reading import Outer, ReplayedState
from handoff_trace.analysis.ledger.state.records import (
    UNSET,
    Barrier,
    KeyValue,
    PendingWrite,
    StateHistory,
    StateWrite,
    Visit,
    WithheldWrite,
)
from handoff_trace.analysis.ledger.state.values import extends, is_blank, text_bytes
from handoff_trace.model.payloads import has_unknown, holds
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.state import Origin, Update


@dataclass(frozen=True, slots=True)
class Pause:
    # The paused graph and the paused graphs inside it, by their paths. Empty where there was no pause, or no record.
    states: dict[tuple[str | None, ...], StateHistory] = field(default_factory=dict)

    def loaded(self, path: tuple[str | None, ...], origin: Origin, value: Payload) -> KeyValue:
        """A value that a graph found in its checkpoint, with who wrote it."""
        held = self.states[path].values.get(origin.name, UNSET) if path in self.states else None
        if held and held.value == value and held.writes:
            return KeyValue(value, tuple(map(_from_before, held.writes)))
        if held and not path and held.value != value and not (held.writes and has_unknown(held.value)):
            return KeyValue(value, (StateWrite(Visit(None, earlier=True, edits=True), value),))
        return KeyValue(value, (StateWrite(Visit(origin.producer, earlier=True), value, read=origin.read),))

    def thrown_away(self, graph: Graph, run: StateRun) -> Iterator[Missed]:
        """The work of paused subgraphs that did not go on from where they were."""
        now = {state.path: state for state in run.states}
        for path, paused in self.states.items():
            again = now.get(path)
            if not path or (again.resumed if again else graph.status != "ok"):
                continue
            for key, held in paused.values.items():
                redone = again.values.get(key, UNSET) if again else UNSET
                seen = None if redone is UNSET else redone.value
                outside = self.states.get(path[:-1], paused).values.get(key, UNSET).writes
                for write in held.writes:
                    own = write.by.name and not write.by.earlier and write not in outside
                    if own and not is_blank(write.value) and not extends(write.value, redone.value):
                        withheld = WithheldWrite(key, _from_before(write), "restart", Visit(path[-1]))
                        yield Missed(key=key, write=withheld.write, seen=seen, state=now[()], withheld=withheld)


def _from_before(write: StateWrite) -> StateWrite:
    """Its spans are in another trace."""
    by = Visit(write.by.name, earlier=True, edits=write.by.edits)
    return StateWrite(by, write.value, read=write.read or write.maybe_read)


def load_checkpoint(state: ReplayedState, pause: Pause) -> None:
    record = state.graph.state
    state.values |= {key: KeyValue(value) for key, value in record.start.items() if key in state.channels}
    for origin in record.origins:
        if origin.name in origin.undeclared:
            by = Visit(origin.producer, earlier=True, wrote=origin.undeclared)
            state.withheld.append(undeclared(state.graph, origin.name, StateWrite(by, by.wrote[origin.name])))
        elif origin.name in state.values:
            state.values[origin.name] = pause.loaded(state.history.path, origin, record.start[origin.name])
    for update in record.edits:
        caller = Visit(None, wrote=update.values, edits=True)
        for key, value in update.values.items():
            _edit(state, key, StateWrite(caller, value))
    if state.outer and state.outer.node.state.is_graph and record.resumed:
        _stale(state, state.outer)


def undeclared(graph: Graph, key: str, write: StateWrite) -> WithheldWrite:
    is_input = write.by.name is None and not write.by.edits
    schema = graph.schema(graph.state.input_schema if is_input else None)
    names = schema.fields if is_input else [channel.name for channel in graph.state.channels]
    meant = next((name for name in names if name not in write.by.wrote and _is_misspelling(key, name)), None)
    return WithheldWrite(key, write, "undeclared", write.by, schema, meant=meant)


def _edit(state: ReplayedState, key: str, write: StateWrite) -> None:
    """The checkpoint has the edit already, so what the key held before is worked out from it."""
    if key not in state.channels:
        if key not in state.computed and not is_blank(write.value):
            state.withheld.append(undeclared(state.graph, key, write))
        return
    now: Payload = state.values.get(key, UNSET).value
    if now == write.value:
        state.values[key] = KeyValue(now, (write,))
    elif isinstance(now, list) and isinstance(write.value, list) and extends(write.value, now):
        before = now[: len(now) - len(write.value)]
        old = KeyValue(before, (StateWrite(Visit(None, earlier=True), before, read=True),))
        state.values[key] = KeyValue(now, (*old.writes, write) if before else (write,))
        pending = PendingWrite(write.by, write.value, (write,))
        for again in returned_again(key, old, pending, [write.value], now):
            place = {"state": state.history, "channel": state.channels[key], "shown": (again, write)}
            state.run.add(Doubled(key=key, write=again, seen=now, by=write.by, **place))  # type: ignore[arg-type]


def _stale(state: ReplayedState, outer: Outer) -> None:
    """A resumed subgraph takes no input, so it lacks what the caller changed around it."""
    edits = [(key, held.writes[-1]) for key, held in outer.given.items() if held.writes and held.writes[-1].by.edits]
    edits += [(each.key, each.write) for each in outer.state.withheld if each.barrier == "own_checkpoint"]
    taken = state.graph.schema(state.graph.state.input_schema).fields
    for key, write in edits:
        if key in taken and not extends(write.value, state.values.get(key, UNSET).value):
            state.withheld.append(WithheldWrite(key, write, "own_checkpoint", outer.visit))


def _is_misspelling(written: str, declared: str) -> bool:
    a, b = (name.casefold().replace("_", "").replace("-", "") for name in (written, declared))
    numbered = a.rstrip("0123456789") == b.rstrip("0123456789") and a != b
    return not numbered and OSA.distance(a, b) <= (0 if len(b) < 4 else 1 if len(b) < 9 else 2)


@dataclass(slots=True)
class GraphResult:
    state: ReplayedState
    # Updates that its nodes addressed to the parent graph.
    commands: list[tuple[Visit, Update]] = field(default_factory=list)

    def made_inside(self) -> dict[str, KeyValue]:
        """The keys that were written inside the graph, and not merely handed in."""
        outer = self.state.outer
        given = {held.writes[-1] for held in outer.state.values.values() if held.writes} if outer else set()
        return {
            key: held
            for key, held in self.state.values.items()
            if held.writes and held.writes[-1] not in given and not (outer and held.writes[-1].by is outer.visit)
        }

    def left_behind(self, visit: Visit) -> Iterator[WithheldWrite]:
        """`visit` is the node that ran the graph."""
        state = self.state
        yield from (each for each in state.withheld if not each.settled and each.barrier != "own_checkpoint")
        state.run.add(*map(state.missed, self._ignored_commands(visit)))
        schema = state.graph.schema(state.graph.state.output_schema)
        for key, held in self.made_inside().items():
            if key in visit.wrote:
                continue
            hidden = key not in schema.fields
            barrier: Barrier = "parent_command" if self.commands else "output_schema" if hidden else "graph_result"
            if barrier != "graph_result" or not (text_bytes(held.value) and holds(visit.wrote, held.value)):
                # It may be the graph's own if its writer made it from what it was handed, or a function left it out.
                private = key in held.writes[-1].by.asked or not (state.outer and state.outer.node.state.is_graph)
                yield WithheldWrite(key, held.writes[-1], barrier, visit, schema, inner=private)

    def _ignored_commands(self, visit: Visit) -> Iterator[WithheldWrite]:
        outer = self.state.outer
        taken = {target for update in (outer.node.updates if outer else ()) for target in update.goto}
        for inner, update in self.commands:
            lost = {
                key: value
                for key, value in update.values.items()
                if not (is_blank(value) or key in self.state.computed or extends(value, visit.wrote.get(key)))
            }
            yield from (WithheldWrite(key, StateWrite(inner, lost[key]), "second_command", inner) for key in lost)
            for target in () if lost or not taken else [target for target in update.goto if target not in taken]:
                yield WithheldWrite("", StateWrite(inner, target), "second_goto", inner)


def brought_out(results: Sequence[GraphResult], key: str, value: Payload, by: Visit) -> PendingWrite | None:
    """The node's write as that of the inner nodes, if it is a value from one of its graphs."""
    for result in reversed(results):
        for inner, update in result.commands:
            if update.values.get(key, UNRECORDED) == value:
                return PendingWrite.own(inner, value)
        same = result.state.values.get(key, UNSET)
        renamed = result.made_inside().values() if same.value != value and text_bytes(value) else ()
        if held := next((held for held in (same, *renamed) if held.writes and held.value == value), None):
            return PendingWrite(by, value, held.writes, from_graph=True)
    return None
