"""How long the parts of a trace took, without model loading. For a replayed call, its recorded time stands in."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from handoff_trace.model.trace import Node, Trace
from handoff_trace.results.measures import Measure
from handoff_trace.spans import keys
from handoff_trace.spans.payload import read_json
from handoff_trace.spans.state import GraphState, read_state


class Latencies:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        # By span id: what to add to its time on the clock, and whether a replayed call in it has no recorded time.
        self._added: defaultdict[str, float] = defaultdict(float)
        self._unknown: set[str] = set()
        self._overlap = 0.0
        self._is_replayed = any(call.served for call in trace.calls)
        for call in trace.calls:
            if call.served and call.latency_ms is None:
                self._unknown.update(node.id for node in (call, *trace.ancestors(call)))
            elif call.latency_ms is not None and call.duration_ms is not None:
                self._add(call, call.latency_ms - call.duration_ms)
        # The clock of a replay cannot show that calls ran side by side, but a graph's rounds do. Inner graphs first.
        for graph in reversed(trace.nodes) if self._is_replayed else ():
            for spans in _rounds(graph):
                times = [self._added[span] for span in spans]
                self._overlap += sum(times) - max(times)
                self._add(graph, max(times) - sum(times))

    def of(self, *nodes: Node) -> float | None:
        """Milliseconds from the first start to the last end; None if unknown or unfinished."""
        ends = [node.end_ns for node in nodes if node.end_ns is not None and node.id not in self._unknown]
        if len(ends) < len(nodes):
            return None
        on_the_clock = (max(ends) - min(node.start_ns for node in nodes)) / 1e6
        return max(on_the_clock + sum(self._added[node.id] for node in nodes), 0.0)

    def of_trace(self, tops: Sequence[Node], measures: Sequence[Measure]) -> float | None:
        """A replayed plan takes the time of its critical path, as it did when it ran."""
        total, values = self.of(*tops), {measure.name: measure.value for measure in measures}
        path, steps = values.get("critical path"), values.get("total step time")
        if total is None or path is None or steps is None or not self._is_replayed or self._overlap:
            return total
        return max(total - (steps - path), path)

    def _add(self, node: Node, ms: float) -> None:
        if ms:
            for each in (node, *self._trace.ancestors(node)):
                self._added[each.id] += ms


def _rounds(node: Node) -> Iterator[list[str]]:
    """The span ids of each group of a graph's nodes that ran in parallel."""
    if keys.STATE in node.span.attributes:
        state = read_state(read_json(node.span.attributes[keys.STATE]))
        for superstep in state.supersteps if isinstance(state, GraphState) else ():
            if spans := [task.span for task in superstep.tasks if task.span]:
                yield spans
