"""A run's pipeline as a graph: its steps in layers, and how much of each payload crossed between them."""

from collections.abc import Iterable
from dataclasses import dataclass

from handoff_trace.results.outcome import Outcome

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
    tallies: dict[tuple[str, str], _Tally] = {}
    started: dict[str, None] = {}
    for outcome in outcomes:
        started.update((step.name, None) for step in outcome.steps)
        for edge in outcome.edges:
            ends = edge.producer or INPUT, edge.consumer or OUTPUT
            if ends not in tallies or (edge.lossy and not tallies[ends].lossy):
                tallies[ends] = _Tally(edge.lossy)
            if edge.lossy == (tally := tallies[ends]).lossy and edge.survived is not None:
                tally.shares += edge.survived
                tally.count += 1
    routes = _telling([Route(*ends, t.shares / t.count if t.count else None, t.lossy) for ends, t in tallies.items()])
    linked = dict.fromkeys(name for route in routes for name in (route.producer, route.consumer))
    order = [name for name in dict.fromkeys([INPUT, *started, *linked]) if name in linked and name != OUTPUT]
    return Flow(_layers([*order, OUTPUT] if OUTPUT in linked else order, routes), tuple(routes))


@dataclass(slots=True)
class _Tally:
    lossy: bool
    shares: float = 0.0
    count: int = 0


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
