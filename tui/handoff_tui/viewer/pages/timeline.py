"""When each span ran. A call that was served from a recording takes its recorded time, and moves what follows it."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

from handoff_trace.model.trace import Call, Node, Tool, Trace
from handoff_tui.viewer.layout.lines import Line


@dataclass(frozen=True, slots=True)
class Timing:
    # Shares of the whole trace.
    start: float
    end: float
    # None when it has not ended, or holds a served call whose time was not recorded.
    ms: float | None


def timings(trace: Trace) -> dict[str, Timing]:
    served = [call for call in trace.calls if call.served and call.end_ns is not None]
    untimed = {node.id for call in served if call.latency_ms is None for node in (call, *trace.ancestors(call))}
    extra = sorted(
        (call.end_ns or 0, max((call.latency_ms or 0) - (call.duration_ms or 0), 0) * 1e6) for call in served
    )
    ends, shifts = [end for end, _ in extra], list(accumulate((ns for _, ns in extra), initial=0.0))
    first = min(node.start_ns for node in trace.nodes)

    def at(ns: int) -> float:
        return ns - first + shifts[bisect_right(ends, ns)]

    whole = max(at(node.end_ns or node.start_ns) for node in trace.nodes) or 1

    def timing(node: Node) -> Timing:
        start, end = at(node.start_ns), whole if node.end_ns is None else at(node.end_ns)
        ms = None if node.end_ns is None or node.id in untimed else (end - start) / 1e6
        return Timing(start / whole, end / whole, node.latency_ms if isinstance(node, Call) else ms)

    return {node.id: timing(node) for node in trace.nodes}


def waterfall(node: Node, timing: Timing, width: int) -> Line:
    left = max(min(int(timing.start * width), width - 1), 0)
    length = max(min(round(timing.end * width), width) - left, 1)
    role = "model" if isinstance(node, Call) else "note" if isinstance(node, Tool) else "accent"
    return [(" " * left, ""), (("╌" if node.end_ns is None else "━") * length, "loss" if node.error else role)]
