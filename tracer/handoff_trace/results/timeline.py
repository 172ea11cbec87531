"""When each span ran, without model loading. A replayed call takes its recorded time, and moves what follows."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence

from handoff_trace.model.trace import Node, Step, Trace
from handoff_trace.spans import keys
from handoff_trace.spans.contract import ContractCheck
from handoff_trace.spans.payload import read_json_attribute
from handoff_trace.spans.state import GraphState, read_state

# Each executor, with those that it depends on.
Plan = Mapping[str, tuple[str, ...]]
# A span that ran beside its siblings: its id, the id of the first of them, and the ids of those that it waited for.
_Beside = tuple[str, tuple[str, list[str]]]


class Timeline:
    """Milliseconds since the trace began."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._origin = trace, trace.nodes[0].start_ns
        # By span id: how much longer it takes than the clock shows, and how much later it starts within its parent.
        self._longer: dict[str, float] = {}
        self._later: dict[str, float] = {}
        self._untimed: set[str] = set()
        for call in trace.calls:
            if call.served and call.latency_ms is None:
                self._untimed.update(node.id for node in (call, *trace.ancestors(call)))
            elif call.latency_ms is not None and call.duration_ms not in (None, call.latency_ms):
                self._longer[call.id] = call.latency_ms - (call.duration_ms or 0)
        if self._longer:
            self._reschedule()

    def start(self, node: Node) -> float:
        moved = (self._later.get(each.id, 0) for each in (node, *self._trace.ancestors(node))) if self._later else ()
        return self._clock(node.start_ns) + sum(moved)

    def end(self, node: Node) -> float | None:
        """None while it runs."""
        if (ms := node.duration_ms) is None:
            return None
        return self.start(node) + max(ms + self._longer.get(node.id, 0), 0)

    def duration(self, *nodes: Node) -> float | None:
        """From the first start to the last end. None if unfinished, or if a replayed call's time was not recorded."""
        ends = [end for node in nodes if node.id not in self._untimed and (end := self.end(node)) is not None]
        return max(ends) - min(map(self.start, nodes)) if len(ends) == len(nodes) else None

    def _clock(self, ns: int) -> float:
        return (ns - self._origin) / 1e6

    def _reschedule(self) -> None:
        trace = self._trace
        downwards = list(trace.roots)
        met = {node.id for node in downwards}
        for node in downwards:
            downwards += [child for child in trace.children(node) if child.id not in met]
            met.update(child.id for child in trace.children(node))
        for parent in reversed(downwards):
            if children := trace.children(parent):
                self._longer.setdefault(parent.id, self._schedule(children, parent))
        self._schedule(trace.roots, None)

    def _schedule(self, siblings: Sequence[Node], parent: Node | None) -> float:
        """Each waits for those that had ended when it started. Returns how much later the last one ends."""
        # The clock of a replay cannot show that calls ran side by side, but a graph's rounds and a plan do.
        is_replayed = any(call.served for call in self._trace.calls)
        beside = dict([*_rounds(parent, siblings), *_planned(siblings)]) if is_replayed else {}
        running: list[tuple[float, float]] = []
        late: dict[str, float] = {}
        ended = moved = -math.inf
        for node in siblings:
            while running and running[0][0] <= self._clock(node.start_ns):
                ended, new_end = heapq.heappop(running)
                moved = max(moved, new_end)
            first, waits = beside.get(node.id, (node.id, []))
            usual = self._later.get(first, moved - ended if moved > -math.inf else 0.0)
            self._later[node.id] = max((late[other] for other in waits if other in late), default=usual)
            late[node.id] = self._later[node.id] + self._longer.get(node.id, 0)
            if node.end_ns is not None:
                heapq.heappush(running, (self._clock(node.end_ns), self._clock(node.end_ns) + late[node.id]))
        if not running:
            return 0.0
        return max(moved, *(new_end for _, new_end in running)) - max(end for end, _ in running)


def _rounds(graph: Node | None, siblings: Sequence[Node]) -> Iterator[_Beside]:
    if graph and keys.STATE in graph.span.attributes:
        state = read_state(read_json_attribute(graph.span.attributes, keys.STATE))
        places = {node.id: place for place, node in enumerate(siblings)}
        for superstep in state.supersteps if isinstance(state, GraphState) else ():
            spans = sorted((task.span for task in superstep.tasks if task.span in places), key=places.__getitem__)
            yield from ((span, (spans[0], [])) for span in spans)


def _planned(siblings: Sequence[Node]) -> Iterator[_Beside]:
    """An executor waits for its dependencies and for its own last attempt."""
    plan: Plan = {}
    latest: dict[str, str] = {}
    first = ""
    for step in (node for node in siblings if isinstance(node, Step)):
        if step.name in plan:
            first = first or step.id
            yield step.id, (first, [latest[name] for name in (step.name, *plan[step.name]) if name in latest])
            latest[step.name] = step.id
        else:
            plan, latest, first = plan_of(step) or plan, {}, ""


def plan_of(step: Step) -> Plan | None:
    """The plan in a step's output: `{executor, task, depends_on}` records, bare or under one key."""
    records = step.output
    if isinstance(records, dict) and len(records) == 1:
        (records,) = records.values()
    if not isinstance(records, list) or not records:
        return None
    plan = {}
    for record in records:
        if not (isinstance(record, dict) and "executor" in record and isinstance(record.get("depends_on"), list)):
            return None
        plan[str(record["executor"])] = tuple(map(str, record["depends_on"]))
    check = ContractCheck.read(step.span.attributes)
    return None if check and check.result in ("retried", "refused") else plan
