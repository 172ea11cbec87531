"""A run's pipeline as a graph: its steps in layers, and how much of each payload crossed between them."""

from dataclasses import dataclass

from handoff_trace.results.totals import EdgeTotals, Totals

# The run's own input and output. A step may be called "input", but not this.
INPUT, OUTPUT = "(input)", "(output)"


@dataclass(frozen=True, slots=True)
class FlowEdge:
    """Every handoff from one step to another."""

    producer: str
    consumer: str
    # The mean share that arrived: of the handoffs with a loss where there are any, so that intact ones cannot hide it.
    # None where it is unknown, or where a step took the part that it wanted and nothing was lost.
    survived: float | None
    lossy: bool
    # A model put it in other words, and `survived` is a share of its facts.
    reworded: bool = False


@dataclass(frozen=True, slots=True)
class FlowChart:
    # A step lies to the right of those that feed it. A route to the same or an earlier layer is a loop.
    layers: tuple[tuple[str, ...], ...]
    routes: tuple[FlowEdge, ...]


def run_flow(run: Totals) -> FlowChart:
    worst: dict[tuple[str, str], EdgeTotals] = {}
    for edge in run.by_edge.values():
        ends = edge.producer or INPUT, edge.consumer or OUTPUT
        worst[ends] = max(worst.get(ends, edge), edge, key=lambda each: (each.lossy, each.reworded))
    routes = _telling([FlowEdge(*ends, _share(edge), edge.lossy, edge.reworded) for ends, edge in worst.items()])
    linked = dict.fromkeys(name for route in routes for name in (route.producer, route.consumer))
    order = [name for name in dict.fromkeys([INPUT, *run.by_step, *linked]) if name in linked and name != OUTPUT]
    return FlowChart(_layers([*order, OUTPUT] if OUTPUT in linked else order, routes), tuple(routes))


def _share(edge: EdgeTotals) -> float | None:
    return edge.survived if edge.lossy or edge.reworded or edge.survived == 1 else None


def _telling(routes: list[FlowEdge]) -> list[FlowEdge]:
    """In shared state every step sees the input and feeds the output. Those count at the ends, or with a loss."""
    inner = [r for r in routes if r.producer not in (INPUT, r.consumer) and r.consumer != OUTPUT]
    fed, feeding = {route.consumer for route in inner}, {route.producer for route in inner}
    return [
        route
        for route in routes
        if route.lossy
        or not (
            (route.producer == INPUT and (route.consumer in fed or route.consumer == OUTPUT))
            or (route.consumer == OUTPUT and route.producer in feeding)
        )
    ]


def _layers(order: list[str], routes: list[FlowEdge]) -> tuple[tuple[str, ...], ...]:
    """`order` is that of first start, so a route against it closes a loop and sets no layer."""
    producers: dict[str, list[str]] = {}
    for route in routes:
        producers.setdefault(route.consumer, []).append(route.producer)
    depths: dict[str, int] = {}
    for name in order:
        depths[name] = max((depths[before] + 1 for before in producers.get(name, ()) if before in depths), default=0)
    layers: dict[int, list[str]] = {}
    for name, depth in depths.items():
        layers.setdefault(depth, []).append(name)
    return tuple(tuple(layers[depth]) for depth in sorted(layers))
