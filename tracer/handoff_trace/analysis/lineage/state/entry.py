"""How a graph's state begins: its checkpoint, what the caller changed in that, and keys that no schema declares."""

from rapidfuzz.distance import OSA

from handoff_trace.analysis.lineage.state.doubles import returned_again
from handoff_trace.analysis.lineage.state.fates import Doubled, WithheldWrite
from handoff_trace.analysis.lineage.state.graphs import Graph
from handoff_trace.analysis.lineage.state.pauses import Pause
from handoff_trace.analysis.lineage.state.reading import Outer, ReplayedState
from handoff_trace.analysis.lineage.state.records import UNSET, KeyValue, PendingWrite, StateWrite, Visit
from handoff_trace.analysis.lineage.state.values import extends, is_blank
from handoff_trace.spans.payload import Payload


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
            state.lineage.add(Doubled(key=key, write=again, seen=now, by=write.by, **place))  # type: ignore[arg-type]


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
