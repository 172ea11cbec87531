"""What every gap that watched code showed has: its line, and the step in which that ran."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from handoff_trace.analysis.ledger.gaps import Gap, Route
from handoff_trace.model.trace import Node, Observation, Step, Tool

# A text is looked for by this many characters of its words.
PROBE = 60
# The step that ran a line is looked for among this many that began before it.
RECENT = 64


@dataclass(eq=False)
class Observed(Gap):
    observation: Observation
    # The span that its outcome reached first.
    node: Node

    @cached_property
    def at(self) -> Node | None:
        """The step or tool in which the line ran."""
        trace, seen = self.flow.trace, self.observation
        around = _work([self.node, *trace.ancestors(self.node)])
        last = bisect_right(trace.nodes, seen.time_ns, key=_start)
        recent = _work(reversed(trace.nodes[max(last - RECENT, 0) : last]))
        # A function's step spans only its model calls, so the line may have run before or after that.
        since = _work(each for each in trace.nodes[last : last + RECENT] if each.start_ns < self.node.start_ns)
        named = {name: each for each in reversed((*around, *recent, *since)) for name in (each.name, _last(each.name))}
        callers = [named.get(name) or named.get(_last(name)) for name in seen.callers]
        if callers and callers[0] and _last(seen.callers[0]) == seen.function:
            return callers[0]
        if own := named.get(seen.function):
            return own
        running = (each for each in (*around[:1], *recent, *around) if _runs_at(each, seen.time_ns))
        return max(filter(None, (next(running, None), next(filter(None, callers), None))), key=_start, default=None)

    def placed(self, route: Route) -> Route:
        return replace(route, basis="observed", observation=self.observation, source=self.observation.source)


def _work(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if isinstance(node, Step | Tool)]


def _runs_at(node: Node, time_ns: int) -> bool:
    return node.start_ns <= time_ns <= (node.end_ns or time_ns)


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def _start(node: Node) -> int:
    return node.start_ns
