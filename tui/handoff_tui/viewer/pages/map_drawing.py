"""The flow map in a terminal: arrows, or where those would tangle or not fit, a grid of producers and consumers."""

from itertools import groupby

from rich.cells import cell_len

from handoff_trace.results.flow import INPUT, NOBODY, OUTPUT, FlowChart, FlowEdge
from handoff_tui.reports.flow_map import Point, Stairs, edge_label, edge_tone, node_name
from handoff_tui.viewer.layout.lines import Line, Styled, fit
from handoff_tui.viewer.layout.stacking import Fixed, Layout

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_STROKES = dict(enumerate(" │││─╯╮┤─╰╭├─┴┬┼"))
# With the space before it, the narrowest column of the grid, and the narrowest whose title has more than a number.
_CELL, _NAMED_CELL = 5, 9
_CORNER = "from ╲ to"


def flow_picture(flow: FlowChart, width: int, height: int) -> "Arrows | Grid":
    if (stairs := Stairs.fitting(flow, width, height)) is None:
        return Grid(flow, width)
    return Arrows(stairs.spread(max(width * 3 // 4, stairs.width)))


def flow_layout(flow: FlowChart, width: int, height: int) -> Layout:
    """Without a cursor, and no more than its start."""
    if not flow.edges:
        return Fixed()
    picture = flow_picture(flow, width, height)
    lines = [picture.line(y, None) for y in range(min(picture.height, height))]
    more = f"and {picture.height - height:,} more rows: enter opens the whole map"
    return Fixed(*lines, *[[(more, "muted")]] * (picture.height > height))


def _name(flow: FlowChart, step: str) -> Styled:
    role = "muted" if step in (INPUT, OUTPUT, NOBODY) else "model" if step in flow.tools else "bold"
    return node_name(step, flow), role


def _role(edge: FlowEdge, chosen: FlowEdge | None) -> str:
    if edge is chosen:
        return "cut" if edge.lossy else "chosen"
    return "loss bold" if edge.lossy else edge_tone(edge)


class Grid:
    """A row for each producer and a column for each consumer. Where their names do not fit, columns go by the number
    of the consumer's own row. Where not all fit even so, they follow the cursor."""

    header = 1

    def __init__(self, flow: FlowChart, width: int) -> None:
        self._edges = {edge.ends: edge for edge in flow.edges}
        self._names = {name: _name(flow, name) for name in (*flow.names, NOBODY)}
        producers, consumers = ({edge.ends[side] for edge in flow.edges} for side in (0, 1))
        self._rows = [name for name in flow.names if name in producers]
        self._columns = [name for name in self._names if name in consumers]
        longest = max(cell_len(text) for text, _ in self._names.values())
        self._cells = [max(cell_len(self._names[name][0]) + 2, _CELL + 1) for name in self._columns]
        self._numbers: dict[str, str] = {}
        if max(longest, len(_CORNER)) + sum(self._cells) > width:
            self._rows = [name for name in flow.names if name != OUTPUT]
            digits = len(str(len(self._rows)))
            self._numbers = {name: f"{n:>{digits}} " for n, name in enumerate(self._rows, 1)}
            self._numbers |= {NOBODY: "○", OUTPUT: "out"}
            longest += digits + 1
            self._cells = [max((width - longest - 2) // len(self._columns), _CELL, digits + 1)] * len(self._columns)
        self._margin = min(max(longest, len(_CORNER)), max(width - sum(self._cells) - 2, width // 3))
        self._shown = max((width - self._margin - 2) // self._cells[0], 1) if self._numbers else len(self._columns)
        self._first, self.height = 0, self.header + len(self._rows)
        xs, ys = ({name: place for place, name in enumerate(each)} for each in (self._columns, self._rows))
        places = {pair: (xs[pair[1]], self.header + ys[pair[0]]) for pair in self._edges}
        self.places: dict[tuple[str, str], Point] = dict(sorted(places.items(), key=lambda each: each[1][::-1]))

    def line(self, y: int, chosen: FlowEdge | None) -> Line:
        if chosen:
            x = self.places[chosen.ends][0]
            self._first = max(min(self._first, x), x - self._shown + 1)
        columns = range(self._first, min(self._first + self._shown, len(self._columns)))
        if y < self.header:
            return self._title_line(columns, chosen)
        producer = self._rows[y - self.header]
        text, role = self._names[producer]
        name = text, "accent bold" if chosen and producer in chosen.ends else role
        line = fit([(self._numbers.get(producer, ""), "muted"), name], self._margin)
        for x in columns:
            edge = self._edges.get((producer, self._columns[x]))
            cell = (edge_label(edge, brief=True), _role(edge, chosen)) if edge else ("·", "faint")
            line += fit([cell], self._cells[x], right=True)
        return line

    def _title_line(self, columns: range, chosen: FlowEdge | None) -> Line:
        line = fit([(_CORNER, "muted"), (" ◀" * (columns.start > 0), "note")], self._margin)
        for x in columns:
            name = self._columns[x]
            text, role = self._names[name]
            if self._numbers and self._cells[x] < _NAMED_CELL:
                text, role = self._numbers[name].strip(), "muted"
            elif name not in (NOBODY, OUTPUT):
                text = self._numbers.get(name, "").lstrip() + text
            title = text, "accent bold" if chosen and chosen.consumer == name else role
            line += [(" ", ""), *fit([title], self._cells[x] - 1, right=True)]
        return [*line, (" ▶" * (columns.stop < len(self._columns)), "note")]


class Arrows:
    """Lines join only at a label. Elsewhere the upright one passes over."""

    header = 0

    def __init__(self, stairs: Stairs) -> None:
        self._stairs, self.height = stairs, stairs.height
        places = {edge.ends: place for edge, place in stairs.labels.items()}
        self.places = dict(sorted(places.items(), key=lambda each: each[1][::-1]))
        self._cells: dict[Point, Styled] = {}
        self._chosen: FlowEdge | None = None

    def line(self, y: int, chosen: FlowEdge | None) -> Line:
        if chosen is not self._chosen or not self._cells:
            self._chosen = chosen
            self._draw()
        cells = (self._cells.get((x, y), (" ", "")) for x in range(self._stairs.width))
        return [("".join(text for text, _ in run), role) for role, run in groupby(cells, key=lambda cell: cell[1])]

    def _draw(self) -> None:
        stairs, chosen = self._stairs, self._chosen
        # Where edges share a line, the one that is drawn last colours it.
        edges = sorted(stairs.paths, key=lambda edge: (edge is chosen, edge.lossy))
        self._cells = self._lines(edges)
        for edge in edges:
            (x, y), path = stairs.labels[edge], stairs.paths[edge]
            self._cells |= {(x + n, y): (text, _role(edge, chosen)) for n, text in enumerate(stairs.text(edge))}
            if len(path) > 2:
                self._cells[path[2]] = "▼" if y < stairs.rows[edge.consumer] else "▲", self._ink(edge)
        for name, text in stairs.names.items():
            role = _name(stairs.flow, name)[1].replace("bold", "step")
            # A name may hold wide characters, so it takes one cell and empties the others that it covers.
            x, y = stairs.lefts[name], stairs.rows[name]
            self._cells |= {(x + n, y): ("" if n else text, role) for n in range(cell_len(text))}

    def _lines(self, edges: list[FlowEdge]) -> dict[Point, Styled]:
        paths = self._stairs.paths
        corners = {path[1] for path in paths.values() if len(path) > 2}
        level: dict[Point, Styled] = {}
        upright: dict[Point, Styled] = {}
        joints: dict[Point, int] = dict.fromkeys(corners, 0)
        for edge in edges:
            ((start, y), (x, _), *head), ink = paths[edge], self._ink(edge)
            level |= {(n, y): ("─" if head else "╌", ink) for n in range(min(start, x), max(start, x) + 1)}
            for _, end in head:
                upright |= {(x, n): ("│", ink) for n in range(min(y, end), max(y, end) + 1)}
                joints[x, y] |= (_LEFT if start < x else _RIGHT) | (_DOWN if y < end else _UP)
        for (x, y), joint in joints.items():
            is_forward = joint & _LEFT
            joint |= (_LEFT | _RIGHT) * ((x + 1 if is_forward else x - 1, y) in level)
            joint |= (_UP | _DOWN) * ((x, y - 1 if is_forward else y + 1) in upright)
            upright[x, y] = _STROKES[joint], upright[x, y][1]
        return level | upright

    def _ink(self, edge: FlowEdge) -> str:
        return "loss" if edge.lossy else "accent bold" if edge is self._chosen else "muted"
