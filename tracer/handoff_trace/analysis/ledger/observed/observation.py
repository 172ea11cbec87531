"""What every gap that watched code showed has: its line, and the step in which that ran."""

from bisect import bisect_right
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
        trace, time = self.flow.trace, self.observation.time_ns
        around = [n for n in (self.node, *trace.ancestors(self.node)) if isinstance(n, Step | Tool)]
        last = bisect_right(trace.nodes, time, key=lambda node: node.start_ns)
        recent = [n for n in reversed(trace.nodes[max(last - RECENT, 0) : last]) if isinstance(n, Step | Tool)]
        running = (n for n in (*around[:1], *recent, *around) if n.start_ns <= time <= (n.end_ns or time))
        named = {name: n for n in reversed((*around, *recent)) for name in (n.name, _last(n.name))}
        # A function's step spans only its model calls, so its helpers may run before or after that.
        steps = [(_last(name), named.get(name) or named.get(_last(name))) for name in self.observation.callers]
        calling = next((step for _, step in steps if step), None)
        innermost = max(filter(None, (next(running, None), calling)), key=_start, default=None)
        return dict(steps[:1]).get(own := self.observation.function) or named.get(own) or innermost

    def placed(self, route: Route) -> Route:
        return replace(route, basis="observed", observation=self.observation, source=self.observation.source)


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def _start(node: Node) -> int:
    return node.start_ns
