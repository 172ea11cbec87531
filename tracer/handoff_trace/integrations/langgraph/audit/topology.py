"""Which nodes of a graph can share a superstep, and which can repeat."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

from handoff_trace.integrations.langchain.functions import function_of
from handoff_trace.integrations.langgraph.audit.usage import KeyUse, usage_of
from handoff_trace.spans.state import START

END = "__end__"


@dataclass(frozen=True, slots=True)
class GraphEdge:
    target: str
    # The router or Command that may take it; None for an edge that is always taken.
    choice: str | None = None
    # That choice can take several edges at once.
    together: bool = False
    # The other nodes that the target waits for.
    waits_for: frozenset[str] = frozenset()


class Topology:
    def __init__(self, builder: Any) -> None:
        self._builder = builder
        self.subgraphs = {name: spec.runnable for name, spec in builder.nodes.items() if is_graph(spec.runnable)}
        self.usage = {name: _node_usage(spec.runnable) for name, spec in builder.nodes.items()}
        self.edges: dict[str, list[GraphEdge]] = {name: [] for name in (START, *builder.nodes)}
        # Nodes that a Send can run many times at once, and nodes whose router names no destination.
        self.sent: set[str] = set()
        self.unrouted: list[str] = []
        for start, end in sorted(builder.edges):
            self.edges[start].append(GraphEdge(end))
        for starts, end in sorted(builder.waiting_edges):
            for start in starts:
                self.edges[start].append(GraphEdge(end, waits_for=frozenset(starts) - {start}))
        for name, spec in builder.nodes.items():
            self._add_choice(name, "Command", set(spec.ends or ()) | self.usage[name].targets, self.usage[name])
        for name, branches in builder.branches.items():
            for label, branch in branches.items():
                usage = usage_of(function_of(branch.path))
                if branch.ends is None and not usage.complete:
                    self.unrouted.append(name)
                self._add_choice(name, label, set(branch.ends.values()) if branch.ends else usage.targets, usage)

    def parallel(self) -> dict[tuple[str, str], bool]:
        """Pairs of nodes that can run in one superstep; True unless it takes a choice on both sides."""
        pending = [
            (a.target, b.target, bool(a.choice) and not b.choice, bool(b.choice) and not a.choice)
            for a, b in self._forks()
        ]
        seen = set(pending)
        pairs = {(name, name): True for name in self.sent}
        for left, right, left_chosen, right_chosen in pending:
            if left == right or END in (left, right) or self._deferred(left) != self._deferred(right):
                continue
            pair = (min(left, right), max(left, right))
            pairs[pair] = pairs.get(pair, False) or not (left_chosen and right_chosen)
            for a, b in product(self._onward(left, right), self._onward(right, left)):
                step = (a.target, b.target, left_chosen or bool(a.choice), right_chosen or bool(b.choice))
                if step not in seen:
                    seen.add(step)
                    pending.append(step)
        return pairs

    def cycles(self) -> Iterator[tuple[list[str], bool]]:
        """A round of each cycle, and whether nothing can end it."""
        told: set[str] = set()
        for fixed_only in (True, False):
            for name in self._builder.nodes:
                if name not in told and (path := self._way_back(name, fixed_only)):
                    members = {other for other in self.reachable(name) if name in self.reachable(other)}
                    told |= members
                    leaves = any(edge.target not in members for member in members for edge in self.edges[member])
                    unknown = any(member in self.unrouted or not self.usage[member].complete for member in members)
                    yield path, fixed_only or not (leaves or unknown)

    def reachable(self, start: str) -> set[str]:
        found: set[str] = set()
        pending = [start]
        for name in pending:
            fresh = {edge.target for edge in self.edges.get(name, ())} - found
            found |= fresh
            pending += fresh
        return found

    def _add_choice(self, name: str, label: str, targets: set[str], usage: KeyUse) -> None:
        self.sent |= usage.sends & self.edges.keys()
        known = sorted((targets | usage.sends) & {*self.edges, END})
        self.edges[name] += [GraphEdge(target, label, usage.fans_out) for target in known]

    def _forks(self) -> Iterator[tuple[GraphEdge, GraphEdge]]:
        for edges in self.edges.values():
            for a, b in combinations((edge for edge in edges if not edge.waits_for), 2):
                if a.choice is None or a.choice != b.choice or a.together:
                    yield a, b

    def _onward(self, name: str, beside: str) -> list[GraphEdge]:
        """Without the joins that must still wait for the other branch."""
        coming = self.reachable(beside) - {beside}
        return [edge for edge in self.edges[name] if not edge.waits_for & coming]

    def _deferred(self, name: str) -> bool:
        return bool(self._builder.nodes[name].defer)

    def _way_back(self, start: str, fixed_only: bool) -> list[str] | None:
        paths, seen = [[start]], set()
        for path in paths:
            for edge in self.edges.get(path[-1], ()):
                if fixed_only and (edge.choice or edge.waits_for):
                    continue
                if edge.target == start:
                    return [*path, start]
                if edge.target not in seen:
                    seen.add(edge.target)
                    paths.append([*path, edge.target])
        return None


def is_graph(runnable: object) -> bool:
    return hasattr(runnable, "builder") and hasattr(runnable, "channels")


def _node_usage(runnable: Any) -> KeyUse:
    if not is_graph(runnable):
        return usage_of(function_of(runnable))
    # A subgraph hands back each key of its output that holds a value: those it writes, and those it was given.
    builder = runnable.builder
    inner = [_node_usage(spec.runnable) for spec in builder.nodes.values()]
    written = set().union(*(usage.writes for usage in inner))
    return KeyUse(
        asks=set().union(*(usage.asks for usage in inner)),
        writes=written & builder.schemas[builder.output_schema].keys(),
        complete=all(usage.complete for usage in inner),
    )
