"""The flow map, alike in the viewer and the web page: where its names and arrows go, and what is written on them."""

from typing import Literal

from rich.cells import cell_len

from handoff_trace.phrases import counted
from handoff_trace.results.flow import INPUT, NOBODY, OUTPUT, FlowChart, FlowEdge
from handoff_tui.wording import one_line, percent

# Arrows tangle beyond this many names or crossings.
_MOST_NAMES, _MOST_CROSSINGS = 40, 24
_LONGEST_NAME, _MOST_SLACK = 32, 8
Point = tuple[int, int]
_CHANGES = {"came": "+", "went": "−", "shrank": "▼"}
# For the kinds of fault of which a share says nothing: the label, and its brief form.
_WITHOUT_SHARE = {"omitted": ("omits", "omit"), "duplicated": ("twice", "×2")}


def node_name(name: str, flow: FlowChart | None = None) -> str:
    if name in (INPUT, OUTPUT, NOBODY):
        return name.strip("()")
    shown = one_line(name if len(name) <= _LONGEST_NAME or not flow else f"…{name[1 - _LONGEST_NAME :]}")
    return f"ƒ {shown}" if flow and name in flow.tools else shown


def edge_tone(edge: FlowEdge) -> Literal["loss", "note", "good", "muted"]:
    if edge.lossy:
        return "loss"
    if edge.fault or edge.change or edge.consumer == NOBODY:
        return "note"
    return "good" if edge.share == 1 else "muted"


def edge_label(edge: FlowEdge, *, brief: bool = False) -> str:
    """Such as "✗ 14%". A `brief` one fits a cell of the grid."""
    if edge.consumer == NOBODY:
        return f"○{edge.values:,}" if brief else f"○ {edge.values:,} unused"
    change, loss = _CHANGES.get(edge.change or "", ""), "✗" * edge.lossy
    figure = "" if edge.share is None else percent(edge.share)
    if edge.change == "went":
        figure = "gone"
    elif edge.fault and (words := _WITHOUT_SHARE.get(edge.fault.first.kind)):
        figure = words[brief]
    if edge.change == "shrank" and edge.before is not None and not brief:
        return f"{loss} {percent(edge.before)} → {figure}".strip()
    if brief:
        return f"{change or loss}{figure}"[:5] or "?"
    return " ".join(filter(None, ["↺" * (edge.producer == edge.consumer), loss, change, figure])) or "?"


def edge_route(edge: FlowEdge) -> str:
    return " → ".join(map(node_name, dict.fromkeys(edge.ends)))


def edge_sentence(edge: FlowEdge) -> str:
    route = edge_route(edge)
    if edge.consumer == NOBODY:
        return f"{node_name(edge.producer)}: all or part of {counted(edge.values, 'value')} reached nobody"
    now, before = ("some" if share is None else percent(share) for share in (edge.share, edge.before))
    if edge.change:
        said = {"came": f"new, {now} arrives", "went": f"{before} arrived, and now nothing does"}
        return f"{route}: {said.get(edge.change, f'{before} arrived, and now {now} does')}"
    if edge.fault:
        return f"{route}: {' '.join(filter(None, [edge.fault.key, edge.fault.headline]))}"
    if edge.share is None:
        return f"{route}: nothing recorded it before it arrived, so it was not compared"
    return f"{route}: {now} of {counted(edge.values, 'value')} arrived"


class Stairs:
    """The names go down a diagonal in order of time. An edge runs along its producer's row, and turns into its
    consumer's column at its label. Loops lie below the diagonal. Places are counted in a terminal's cells.

        input ─ 100% ─┬────────── 100% ─╮
                      ▼                 │
                   planner ───── ✗ 14% ─┤
                                        ▼
                                    executor
    """

    def __init__(self, flow: FlowChart, *, wide: bool, tall: bool, slack: int = 0) -> None:
        """A `wide` map centres its names and pads its labels. A `tall` one gives each arrowhead a row of its own.

        `slack` lengthens the line before each label.
        """
        self.flow, self._wide, self._tall, self._slack = flow, wide, tall, slack
        self.names = {name: f" {node_name(name, flow)} " for name in flow.names}
        self._into: dict[str, list[FlowEdge]] = {}
        for edge in flow.arrows:
            self._into.setdefault(edge.consumer, []).append(edge)
        self.rows = self._rows()
        # By consumer, its column, and the first and last row of the line that runs there.
        self._columns: dict[str, int] = {}
        spans = {name: [self.rows[end] for edge in edges for end in edge.ends] for name, edges in self._into.items()}
        self._spans = {name: (min(rows), max(rows)) for name, rows in spans.items()}
        self.lefts: dict[str, int] = {}
        self._place_names()
        # For each edge, the corners of its line, and where its label starts. An arrow's last corner is its head.
        self.paths: dict[FlowEdge, list[Point]] = {}
        self.labels: dict[FlowEdge, Point] = {}
        self._reached = {name: left + cell_len(self.names[name]) for name, left in self.lefts.items()}
        for edge in flow.arrows:
            self._route(edge)
        for edge in (edge for edge in flow.edges if edge not in self.paths):
            self._dangle(edge)
        self.width, self.height = max(self._reached.values()), max(self.rows.values()) + 1

    @classmethod
    def fitting(cls, flow: FlowChart, width: int, height: int) -> "Stairs | None":
        """The roomiest for that width and, if possible, that height. None if its arrows would tangle or not fit."""
        if len(flow.names) > _MOST_NAMES or (first := cls(flow, wide=True, tall=True)).crossings > _MOST_CROSSINGS:
            return None
        choices = (cls(flow, wide=wide, tall=first.height <= height) for wide in (True, False))
        return next((stairs for stairs in choices if stairs.width <= width), None)

    def spread(self, width: int) -> "Stairs":
        """With longer lines, where that width has room to spare."""
        slack = min((width - self.width) // max(len(self._columns), 1), _MOST_SLACK)
        return Stairs(self.flow, wide=self._wide, tall=self._tall, slack=slack)

    @property
    def crossings(self) -> int:
        passed = {
            (edge.producer, name)
            for edge, path in self.paths.items()
            for name in self._lines_at(path[0][1])
            if min(path[0][0], path[1][0]) < self._columns[name] < max(path[0][0], path[1][0])
        }
        return len(passed - {edge.ends for edge in self.paths})

    def text(self, edge: FlowEdge) -> str:
        return f" {edge_label(edge)} " if self._wide or edge.consumer == NOBODY else edge_label(edge)

    def _rows(self) -> dict[str, int]:
        rows: dict[str, int] = {}
        y, has_head_below = -1, False
        for name in self.flow.names:
            from_above = [edge.producer in rows for edge in self._into.get(name, ())]
            rows[name] = y = y + 1 + (self._tall and (any(from_above) or has_head_below))
            has_head_below = not all(from_above)
        return rows

    def _room(self, consumer: str, *, loops: bool) -> int:
        """What the labels of its loops need to the right of its column, or those of its other edges to the left."""
        edges = (edge for edge in self._into[consumer] if (self.rows[edge.producer] > self.rows[consumer]) == loops)
        return max((len(self.text(edge)) + 3 for edge in edges), default=2)

    def _lines_at(self, y: int) -> list[str]:
        """The consumers whose line passes that row, from left to right."""
        return [name for name in self._columns if self._spans[name][0] <= y <= self._spans[name][1]]

    def _place_names(self) -> None:
        # What the next column's labels must clear, what the column itself must, and the names that have no column.
        taken, least, sources = 0, 0, []
        for name, text in self.names.items():
            width = cell_len(text)
            loops = (self._columns[other] + self._room(other, loops=True) for other in self._lines_at(self.rows[name]))
            self.lefts[name] = left = max(loops, default=0)
            if name not in self._into:
                sources.append(name)
                taken = max(taken, left + width)
                continue
            room, before = self._room(name, loops=False) + self._slack, width // 2 if self._wide else width - 3
            self._columns[name] = x = max(taken + room - 1, least, left + before)
            self.lefts |= {source: x - room + 1 - cell_len(self.names[source]) for source in sources}
            self.lefts[name] = x - before
            taken, least, sources = x - before + width, x + self._room(name, loops=True), []

    def _route(self, edge: FlowEdge) -> None:
        x, y, end = self._columns[edge.consumer], self.rows[edge.producer], self.rows[edge.consumer]
        left = self.lefts[edge.producer]
        if y < end:
            self.paths[edge] = [(left + cell_len(self.names[edge.producer]), y), (x, y), (x, end - 1)]
            self.labels[edge] = x - len(self.text(edge)) - 1, y
            self._reached[edge.producer] = max(self._reached[edge.producer], x + 1)
        else:
            self.paths[edge], self.labels[edge] = [(left - 1, y), (x, y), (x, end + 1)], (x + 2, y)

    def _dangle(self, edge: FlowEdge) -> None:
        """A loose end, or a loss inside a step, takes the first free stretch of its row."""
        y, start, length = self.rows[edge.producer], self._reached[edge.producer], len(self.text(edge))
        x = start + 2
        for column in map(self._columns.__getitem__, self._lines_at(y)):
            x = column + 2 if x - 2 <= column <= x + length else x
        self.paths[edge], self.labels[edge] = [(start, y), (x - 1, y)], (x, y)
        self._reached[edge.producer] = x + length
