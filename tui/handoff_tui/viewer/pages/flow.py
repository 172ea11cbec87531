"""The pipeline drawn as boxes and arrows; where that does not fit, as a list of steps with their routes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise

from rich.cells import cell_len

from handoff_trace.results.flow import INPUT, OUTPUT, FlowChart, FlowEdge
from handoff_tui.viewer.layout.lines import Line, Styled, bar, fit, label
from handoff_tui.viewer.layout.stacking import Fixed, Layout
from handoff_tui.wording import percent

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_STROKES = dict(enumerate(" │││─╯╮┤─╰╭├─┴┬┼"))
# More than this is a tangle at any width.
_MOST_ROUTES = 16
Point = tuple[int, int]


def flow_layout(flow: FlowChart, width: int, height: int) -> Layout:
    """A drawing of more than `height` lines gives way to the list, if that is shorter."""
    if not flow.routes:
        return Fixed()
    drawn = _Drawing(flow).lines(width) if len(flow.routes) <= _MOST_ROUTES else None
    return Fixed(*(drawn if drawn and len(drawn) <= max(height, len(flow.routes)) else _listed(flow, width)))


def _share(route: FlowEdge) -> Styled:
    share = "" if route.survived is None else percent(route.survived) + " of facts" * route.reworded
    if route.lossy:
        return f"✗ {share}".rstrip(), "loss bold"
    return share, "good" if route.survived == 1 else "note"


def _name(step: str) -> Styled:
    return label(step.strip("()"), "muted") if step in (INPUT, OUTPUT) else label(step, "bold", longest=32)


def _listed(flow: FlowChart, width: int) -> Iterator[Line]:
    depths = {step: depth for depth, layer in enumerate(flow.layers) for step in layer}
    outgoing: dict[str, list[FlowEdge]] = {step: [] for step in depths}
    for route in flow.routes:
        outgoing[route.producer].append(route)
    edge = max(cell_len(_name(step)[0]) for step, routes in outgoing.items() if routes)
    room = max(len(_share(route)[0]) for route in flow.routes)
    for step, routes in outgoing.items():
        for place, route in enumerate(routes):
            fork = "──" if len(routes) == 1 else "─┬" if place == 0 else " ╰" if route is routes[-1] else " ├"
            role = "loss" if route.lossy else "muted"
            line = [
                *fit([] if place else [_name(step)], edge),
                (f" {fork}─ ", "muted"),
                *fit([_share(route)], room, right=True),
                (" ", ""),
                *(bar(route.survived, 8, _share(route)[1]) if route.survived is not None else [("─" * 8, role)]),
                ("▶ ", role),
                _name(route.consumer),
                (" ↺ loop" if depths[route.consumer] <= depths[step] else "", "muted"),
            ]
            yield fit(line, width)


@dataclass
class _Box:
    layer: int
    top: int = 0
    outgoing: list[FlowEdge] = field(default_factory=list)
    incoming: list[FlowEdge] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return max(len(self.outgoing), len(self.incoming))


class _Drawing:
    """Each route has its own row at both of its boxes, and its own track wherever it turns, so no two can be confused.

    A route to any but the next layer runs along a lane below the boxes. Gap N lies to the left of layer N.
    """

    def __init__(self, flow: FlowChart) -> None:
        self._flow = flow
        self._boxes = {step: _Box(depth) for depth, layer in enumerate(flow.layers) for step in layer}
        order = {step: place for place, step in enumerate(self._boxes)}
        for route in sorted(flow.routes, key=lambda r: (self._detours(r), order[r.producer], order[r.consumer])):
            self._boxes[route.producer].outgoing.append(route)
            self._boxes[route.consumer].incoming.append(route)
        heights = [sum(self._boxes[step].rows + 2 for step in layer) for layer in flow.layers]
        self._height = max(heights)
        for layer, height in zip(flow.layers, heights, strict=True):
            top = (self._height - height) // 2
            feeds = [route for route in self._boxes[layer[0]].incoming if not self._detours(route)]
            if len(layer) == len(feeds) == 1:
                # A lone step with one feeder stands level with it.
                top = min(self._rows(feeds[0])[0] - 1, self._height - height)
            for step in layer:
                self._boxes[step].top = top
                top += self._boxes[step].rows + 2
        self._cells: dict[Point, Styled] = {}
        self._strokes: dict[Point, int] = {}

    def lines(self, width: int) -> list[Line] | None:
        """None if it is wider than this, or if two routes would share a stretch."""
        layers = self._flow.layers
        lanes = {route: self._height + n for n, route in enumerate(filter(self._detours, self._flow.routes))}
        tracks = self._tracks(lanes)
        labels = [0] + [
            max((len(_share(r)[0]) + 3 for step in layer for r in self._boxes[step].outgoing), default=0)
            for layer in layers
        ]
        # A route runs on for a cell after its label, before it turns.
        labels = [room + bool(room and turns) for room, turns in zip(labels, tracks, strict=True)]
        inner = [max(cell_len(_name(step)[0]) for step in layer) + 4 for layer in layers]
        heads = [2 * any(self._boxes[step].incoming for step in layer) for layer in layers] + [0]
        gaps = [labelled + len(turns) + head for labelled, turns, head in zip(labels, tracks, heads, strict=True)]
        starts = list(accumulate((gap + box for gap, box in zip(gaps, inner, strict=False)), initial=0))
        if starts[-1] + gaps[-1] > width:
            return None

        def track(gap: int, route: FlowEdge, leaving: bool) -> int:
            return starts[gap] + labels[gap] + tracks[gap].index((route, leaving))

        for route in self._flow.routes:
            out, into = self._boxes[route.producer].layer + 1, self._boxes[route.consumer].layer
            (y0, y1), x0, x1 = self._rows(route), starts[out], starts[into] + gaps[into] - 1
            path = [(x0, y0), (x1, y1)]
            if route in lanes:
                down, up = track(out, route, True), track(into, route, False)
                path[1:1] = [(down, y0), (down, lanes[route]), (up, lanes[route]), (up, y1)]
            elif y0 != y1:
                path[1:1] = [(track(out, route, True), y) for y in (y0, y1)]
            role = "loss" if route.lossy else "muted"
            if not self._stroke(path, role):
                return None
            text, text_role = _share(route)
            self._write((x0 + 1, y0), (f" {text} " if text else "", text_role))
            self._write((x1, y1), ("▶", role))
        for step, box in self._boxes.items():
            self._box(step, box, starts[box.layer] + gaps[box.layer], inner[box.layer])
        return [self._line(y, starts[-1] + gaps[-1]) for y in range(self._height + len(lanes))]

    def _detours(self, route: FlowEdge) -> bool:
        return self._boxes[route.consumer].layer != self._boxes[route.producer].layer + 1

    def _rows(self, route: FlowEdge) -> tuple[int, int]:
        producer, consumer = self._boxes[route.producer], self._boxes[route.consumer]
        return producer.top + 1 + producer.outgoing.index(route), consumer.top + 1 + consumer.incoming.index(route)

    def _tracks(self, lanes: dict[FlowEdge, int]) -> list[list[tuple[FlowEdge, bool]]]:
        """For each gap, the turns from left to right, ordered so that the routes of a fan do not cross."""
        turns: list[list[tuple[tuple[int, int], FlowEdge, bool]]] = [[] for _ in range(len(self._flow.layers) + 1)]
        for route in self._flow.routes:
            y0, y1 = self._rows(route)
            out = turns[self._boxes[route.producer].layer + 1]
            if route in lanes:
                out.append(((0, -y0), route, True))
                turns[self._boxes[route.consumer].layer].append(((3, y1), route, False))
            elif y0 != y1:
                out.append(((1, -y0) if y1 > y0 else (2, y0), route, True))
        return [[(route, leaving) for _, route, leaving in sorted(gap, key=lambda turn: turn[0])] for gap in turns]

    def _stroke(self, path: list[Point], role: str) -> bool:
        for (x0, y0), (x1, y1) in pairwise(path):
            if y0 == y1:
                links = [((x, y0), _RIGHT, (x + 1, y0), _LEFT) for x in range(min(x0, x1), max(x0, x1))]
            else:
                links = [((x0, y), _DOWN, (x0, y + 1), _UP) for y in range(min(y0, y1), max(y0, y1))]
            for first, forward, second, back in links:
                if self._strokes.get(first, 0) & forward:
                    return False
                for point, direction in ((first, forward), (second, back)):
                    self._strokes[point] = self._strokes.get(point, 0) | direction
                    self._cells[point] = _STROKES[self._strokes[point]], role
        return True

    def _box(self, step: str, box: _Box, x: int, width: int) -> None:
        name, role = _name(step)
        frame = "faint" if step in (INPUT, OUTPUT) else "accent"
        self._write((x, box.top), (f"╭{'─' * (width - 2)}╮", frame))
        for y in range(box.top + 1, box.top + box.rows + 1):
            self._write((x, y), (f"│{' ' * (width - 2)}│", frame))
        self._write((x, box.top + box.rows + 1), (f"╰{'─' * (width - 2)}╯", frame))
        left, y = x + (width - cell_len(name)) // 2, box.top + (box.rows + 1) // 2
        # A name may hold wide characters, so it takes one cell and empties the others that it covers.
        self._cells |= {(left + n, y): ("" if n else name, role) for n in range(cell_len(name))}

    def _write(self, at: Point, piece: Styled) -> None:
        self._cells |= {(at[0] + n, at[1]): (character, piece[1]) for n, character in enumerate(piece[0])}

    def _line(self, y: int, width: int) -> Line:
        cells = (self._cells.get((x, y), (" ", "")) for x in range(width))
        return [("".join(text for text, _ in run), role) for role, run in groupby(cells, key=lambda cell: cell[1])]
