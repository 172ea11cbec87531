"""A run as a graph: its steps and tools in order, and how much of what each made reached each other."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Literal

from handoff_trace.model.findings import Analysis, Handoff, Write
from handoff_trace.model.ledger import Edge, Value
from handoff_trace.model.trace import Node
from handoff_trace.results.baseline.falls import PROMPTS, Fall
from handoff_trace.results.faults import RunFault
from handoff_trace.results.prompts import PROGRAM_DATA, maker_of
from handoff_trace.results.routes import Flow, Route, Supply, supply_key
from handoff_trace.results.run_summary import RunSummary

# The run's own input and output, and where a value ends that reached nobody. No step has such a name.
INPUT, OUTPUT, NOBODY = "(input)", "(output)", "(nobody)"
# More steps than this whose names differ only by a number are the branches of one fan-out, and are drawn as one.
_MOST_ALIKE = 4

Ends = tuple[str, str]
# From a producer and a consumer to the names under which they are drawn.
_Naming = Callable[[str | None, str | None], Ends]


@dataclass(frozen=True, slots=True, eq=False)
class FlowEdge:
    """Everything that went from one step or tool to another."""

    producer: str
    consumer: str
    # The mean share that arrived. Where some values had a loss it is theirs, so that intact ones cannot hide it.
    share: float | None
    values: int = 0
    # The worst fault on the way, and the id of a trace that shows the edge at its worst.
    fault: RunFault | None = None
    example: str = ""
    # Against an earlier run, and the share there.
    change: Literal["came", "went", "shrank"] | None = None
    before: float | None = None
    # It has a loss, or it fell so far that the baseline would fail.
    lossy: bool = False
    # The kind and key of the values that it is about.
    supplies: frozenset[tuple[str, str | None]] = frozenset()

    @property
    def ends(self) -> Ends:
        return self.producer, self.consumer


@dataclass(frozen=True)
class FlowChart:
    # In order of first start, so that an edge to an earlier name closes a loop.
    names: tuple[str, ...]
    edges: tuple[FlowEdge, ...]
    tools: frozenset[str] = frozenset()

    @property
    def arrows(self) -> list[FlowEdge]:
        """Without the loose ends, and without the losses inside one step."""
        return [edge for edge in self.edges if edge.consumer not in (NOBODY, edge.producer)]


def run_flow(run: RunSummary, measured: Sequence[RunFault] = ()) -> FlowChart:
    """`measured` is its faults with their effects, where those are at hand."""
    flow, faults = run.flow, measured or run.faults
    producers = dict.fromkeys(supply.producer for supply in flow.supplies.values() if supply.producer)
    drawn = _drawn_names([*run.by_step, *flow.consumers, *producers])

    def ends(producer: str | None, consumer: str | None) -> Ends:
        return drawn.get(producer or INPUT, producer or INPUT), drawn.get(consumer or OUTPUT, consumer or OUTPUT)

    placed = _placed(faults, flow, ends)
    lost = {pair for fault, pair in placed if fault.first.is_loss}
    edges = _routed(flow, ends, lost) | _loose_ends(flow, ends)
    if not run.values and not faults:
        # A text that is known only from the prompt that holds it has not been shown to arrive whole.
        edges = {pair: replace(edge, share=None) for pair, edge in edges.items()}
    for fault, pair in reversed(placed):
        if pair in edges or fault.first.is_loss:
            edges[pair] = _with_fault(edges.get(pair, FlowEdge(*pair, None)), fault)
    return _chart_of(run, drawn, edges.values())


def _placed(faults: Sequence[RunFault], flow: Flow, ends: _Naming) -> list[tuple[RunFault, Ends]]:
    """Each with its edge. A finding names no producer for the input, and none for the program's data."""
    supplied = ((flow.supplies[route.supply], route.consumer or None) for route in flow.routes.values())
    came = {(_maker(supply), consumer) for supply, consumer in supplied if supply.kind != "instructions"}
    placed = []
    for fault in faults:
        producer, consumer = fault.first.producer, fault.first.consumer
        is_data = not producer and (PROGRAM_DATA, consumer) in came and (None, consumer) not in came
        placed.append((fault, ends(PROGRAM_DATA if is_data else producer, consumer)))
    return placed


def _chart_of(run: RunSummary, drawn: dict[str, str], edges: Collection[FlowEdge]) -> FlowChart:
    steps = [drawn[name] for name in run.by_step]
    prompting = {drawn[name] for name, consumer in run.flow.consumers.items() if consumer.calls}
    tools = {drawn[each.producer] for each in run.flow.supplies.values() if each.kind == "result" and each.producer}
    return _chart(steps, _without_bystanders(edges, prompting), frozenset(tools.difference(steps)))


def changed_flow(before: FlowChart, after: FlowChart, fallen: Iterable[Fall]) -> FlowChart:
    """The later flow, with what came, went or shrank."""
    old, new = ({edge.ends: edge for edge in chart.edges if edge.consumer != NOBODY} for chart in (before, after))
    falls = {(_maker(fall) or INPUT, fall.consumer): fall for fall in fallen if fall.kind != PROMPTS}
    edges = []
    for pair, edge in (old | new).items():
        if pair not in new:
            has_fallen = pair in falls or (pair[0], None) in falls
            edges.append(replace(edge, change="went", share=0, before=edge.share, lossy=has_fallen))
        elif pair not in old:
            edges.append(replace(edge, change="came"))
        elif fall := falls.get(pair):
            less = replace(edge, before=fall.before, share=fall.after, supplies=frozenset({(fall.kind, fall.key)}))
            edges.append(replace(less, change="shrank", lossy=True))
        elif edge.lossy and not old[pair].lossy:
            edges.append(replace(edge, change="shrank", before=old[pair].share))
        else:
            edges.append(edge)
    tools = before.tools | after.tools
    places = {name: place for chart in (before, after) for place, name in enumerate(chart.names) if name not in tools}
    return _chart(sorted(places, key=places.__getitem__), edges, tools)


def handoff_along(edge: FlowEdge, analysis: Analysis) -> Handoff | None:
    """The value of which least came along the edge in this trace. It may be one that did not come at all."""
    crossings = _crossings(edge, analysis)
    if (worst := min(crossings, key=lambda each: (each.handoff_id is None, each.share), default=None)) is None:
        return None
    value = worst.value
    return analysis.handoff(worst.handoff_id or "") or Handoff(
        id=f"{value.id} {worst.consumer_id}",
        writes=(Write(_maker(value), value.text, value.span_id),),
        consumer=worst.consumer,
        consumer_id=worst.consumer_id,
        key=value.key,
        seen="\n".join(value.text[start:end] for start, end in worst.arrived),
        call_id=None if worst.hop == "received" else worst.consumer_id,
    )


def is_drawn_as(name: str | None, drawn: str) -> bool:
    """A name of None is the run's input or output."""
    return drawn in (INPUT, OUTPUT) if name is None else drawn == name or drawn.startswith(f"{_family(name)} ×")


def _crossings(edge: FlowEdge, analysis: Analysis) -> Iterator[Edge]:
    """For each value that the consumer could have got, its edge in the ledger, or else an empty one."""
    trace, ledger = analysis.trace, analysis.ledger
    calls = [call for call in trace.calls if is_drawn_as(trace.name_of(call), edge.consumer)]
    steps = [step for step in trace.steps if is_drawn_as(step.name, edge.consumer)]
    last: Node | None = max(calls or steps, key=attrgetter("start_ns"), default=None)
    for value in ledger.values:
        if not is_drawn_as(_maker(value), edge.producer) or (value.kind, supply_key(value)) not in edge.supplies:
            continue
        along = [each for each in ledger.edges_of(value) if is_drawn_as(each.consumer, edge.consumer)]
        # To a step that calls a model, only what is in a prompt has come.
        along = [each for each in along if each.hop != "received" or not calls or each.handoff_id]
        if along:
            yield max(along, key=lambda each: (each.handoff_id is not None, each.share))
        elif last and value.time_ns <= last.start_ns and value.span_id in trace.by_id:
            ends: dict[str, Any] = {"value": value, "consumer": trace.name_of(last), "consumer_id": last.id}
            yield Edge(**ends, hop="prompted" if calls else "received", arrived=(), basis="matched")


def _maker(each: Value | Supply | Fall) -> str | None:
    return maker_of(each.producer, each.kind)


def _family(name: str) -> str:
    return re.sub(r"\d+", "#", name)


def _drawn_names(names: Iterable[str]) -> dict[str, str]:
    families = {name: _family(name) for name in names}
    sizes = Counter(families.values())
    return {name: f"{to} ×{sizes[to]:,}" if sizes[to] > _MOST_ALIKE else name for name, to in families.items()}


def _routed(flow: Flow, ends: _Naming, lost: set[Ends]) -> dict[Ends, FlowEdge]:
    """A loss is drawn once, between the ends that its fault names, which are in `lost`."""
    routes: dict[Ends, list[Route]] = {}
    for route in flow.routes.values():
        supply = flow.supplies[route.supply]
        pair = ends(_maker(supply), route.consumer)
        # That a step reads its own instructions and replies goes without saying.
        if (route.lossy and pair in lost) or (route.reached and supply.kind != "instructions"):
            routes.setdefault(pair, []).append(route)
    return {pair: _edge(pair, each, flow, pair in lost) for pair, each in routes.items() if pair[0] != pair[1]}


def _loose_ends(flow: Flow, ends: _Naming) -> dict[Ends, FlowEdge]:
    edges: dict[Ends, FlowEdge] = {}
    for supply in (supply for supply in flow.supplies.values() if supply.unaccounted):
        pair = ends(_maker(supply), NOBODY)
        values = supply.unaccounted + (edges[pair].values if pair in edges else 0)
        edges[pair] = FlowEdge(*pair, None, values, example=supply.example or "")
    return edges


def _with_fault(edge: FlowEdge, fault: RunFault) -> FlowEdge:
    is_loss = fault.first.is_loss
    share = fault.kept if is_loss and fault.kept is not None else edge.share
    return replace(edge, share=share, fault=fault, lossy=edge.lossy or is_loss)


def _edge(ends: Ends, routes: Sequence[Route], flow: Flow, has_loss: bool) -> FlowEdge:
    # An answer is one value, so a step's earlier drafts are not missing from it.
    offered = sum(route.edges if ends[1] == OUTPUT else flow.offered(route) for route in routes)
    lossy = sum(route.lossy for route in routes) if has_loss else 0
    arrived = sum(route.lossy_arrived if lossy else route.arrived for route in routes)
    example = min(routes, key=lambda route: route.worst).example
    supplies = frozenset((flow.supplies[route.supply].kind, flow.supplies[route.supply].key) for route in routes)
    values = lossy or offered
    return FlowEdge(*ends, arrived / values, values, example=example, lossy=lossy > 0, supplies=supplies)


def _without_bystanders(edges: Collection[FlowEdge], prompting: set[str]) -> list[FlowEdge]:
    """A step that calls no model and makes nothing, such as a graph's node that runs tools, only sees values go by.

    It is drawn if it lost one, or if it is where a producer's values end.
    """
    busy = {OUTPUT, NOBODY, *prompting, *(edge.producer for edge in edges)}
    heard = {edge.producer for edge in edges if edge.consumer in prompting}
    return [edge for edge in edges if edge.consumer in busy or edge.producer not in heard or edge.fault or edge.lossy]


def _chart(steps: Sequence[str], edges: Iterable[FlowEdge], tools: frozenset[str]) -> FlowChart:
    """A name that is no step's, such as a tool's, comes just before the first step that it feeds."""
    edges, known = tuple(edges), set(steps)
    feeders: dict[str, list[str]] = {}
    for edge in (edge for edge in edges if edge.producer not in known):
        feeders.setdefault(edge.consumer, []).append(edge.producer)
    linked = dict.fromkeys(name for edge in edges for name in edge.ends)
    order = [INPUT, *(name for step in steps for name in (*feeders.get(step, ()), step)), *linked]
    names = [name for name in dict.fromkeys(order) if name in linked and name not in (OUTPUT, NOBODY)]
    return FlowChart((*names, *[OUTPUT] * (OUTPUT in linked)), edges, tools)
