"""A run's pipeline as a graph: its steps in layers, and how much of each payload crossed between them."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from handoff_trace.analysis.outcome import Edge, Outcome

# The run's own input and output. A step may be called "input", but not this.
INPUT, OUTPUT = "(input)", "(output)"


@dataclass(frozen=True, slots=True)
class Route:
    """Every handoff from one step to another."""

    producer: str
    consumer: str
    # The mean share that arrived: of the handoffs with a loss where there are any, so that intact ones cannot hide it.
    survived: float | None
    lossy: bool


@dataclass(frozen=True, slots=True)
class Flow:
    # A step lies to the right of those that feed it. A route to the same or an earlier layer is a loop.
    layers: tuple[tuple[str, ...], ...]
    routes: tuple[Route, ...]


def flow_of(outcomes: Iterable[Outcome]) -> Flow:
    edges: dict[tuple[str, str], list[Edge]] = {}
    started: dict[str, None] = {}
    for outcome in outcomes:
        started |= dict.fromkeys(step.name for step in outcome.steps)
        for edge in outcome.edges:
            edges.setdefault((edge.producer or INPUT, edge.consumer or OUTPUT), []).append(edge)
    routes = _telling([_route(*ends, crossings) for ends, crossings in edges.items()])
    linked = dict.fromkeys(name for route in routes for name in (route.producer, route.consumer))
    order = [name for name in dict.fromkeys([INPUT, *started, *linked]) if name in linked and name != OUTPUT]
    return Flow(_layers([*order, OUTPUT] if OUTPUT in linked else order, routes), tuple(routes))


def _route(producer: str, consumer: str, edges: list[Edge]) -> Route:
    lossy = [edge for edge in edges if edge.lossy]
    shares = [edge.survived for edge in lossy or edges if edge.survived is not None]
    return Route(producer, consumer, fmean(shares) if shares else None, bool(lossy))


def _telling(routes: list[Route]) -> list[Route]:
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


def _layers(order: list[str], routes: list[Route]) -> tuple[tuple[str, ...], ...]:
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
