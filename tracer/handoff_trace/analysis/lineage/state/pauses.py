"""What a paused graph held, for the run that comes after it, in whatever process."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from handoff_trace.analysis.lineage.state.fates import Missed, StateLineage, WithheldWrite
from handoff_trace.analysis.lineage.state.graphs import Graph
from handoff_trace.analysis.lineage.state.records import UNSET, KeyValue, StateHistory, StateWrite, Visit
from handoff_trace.analysis.lineage.state.values import extends, is_blank
from handoff_trace.model.payloads import has_unknown
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.state import Origin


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

    def thrown_away(self, graph: Graph, lineage: StateLineage) -> Iterator[Missed]:
        """The work of paused subgraphs that did not go on from where they were."""
        now = {state.path: state for state in lineage.states}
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
