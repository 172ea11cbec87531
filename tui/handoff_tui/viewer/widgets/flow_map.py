"""The flow map, with a cursor that goes from edge to edge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from handoff_trace.model.faults import fault_key
from handoff_trace.results.faults import RunFault
from handoff_trace.results.flow import FlowChart, FlowEdge
from handoff_tui.reports.flow_map import edge_sentence
from handoff_tui.viewer.pages.map_drawing import Arrows, Grid, flow_picture
from handoff_tui.viewer.widgets.pane import Pane

_NOTHING = "Nothing was seen going from one step to another."
_HINT = "the share that arrived · m chooses an edge"


class FlowMap(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "open", tooltip="Open the edge's diff, or what reached nobody"),
        Binding("right,l", "along(1)", "Go to the next edge", show=False),
        Binding("left,h", "along(-1)", "Go to the previous edge", show=False),
    ]

    @dataclass
    class Chosen(Message):
        edge: FlowEdge

    class Moved(Message):
        """The cursor may be on another edge."""

    def __init__(self) -> None:
        super().__init__("Flow", id="flow")
        self.edge: FlowEdge | None = None
        self._room = 0
        self._flow: FlowChart | None = None
        self._edges: dict[tuple[str, str], FlowEdge] = {}
        self._picture: Arrows | Grid | None = None

    def show(self, flow: FlowChart, ranking: Sequence[RunFault] = ()) -> None:
        """The cursor stays on its edge. It starts on the worst, which is that of the first fault in `ranking`."""
        self._flow, self._edges = flow, {edge.ends: edge for edge in flow.edges}
        ranks = {fault_key(fault.first): place for place, fault in enumerate(ranking)}

        def rank(edge: FlowEdge) -> tuple[int, ...]:
            return not edge.lossy, not edge.change, ranks.get(edge.fault and fault_key(edge.fault.first), len(ranks))

        worst = min(flow.edges, key=rank, default=None)
        self.edge = self._edges.get(self.edge.ends, worst) if self.edge else worst
        self.on_resize()

    def allow(self, lines: int) -> None:
        """A map that needs more lines is drawn closer, and then scrolls."""
        self._room = max(lines, 3)
        self.styles.max_height = self._room + 2
        self.on_resize()

    def on_resize(self) -> None:
        if self._flow and self.size.width:
            tallest = self.size.height if self.is_maximized else self._room
            self._picture = flow_picture(self._flow, self.text_width, tallest) if self._flow.edges else None
            self.virtual_size = Size(0, self._picture.height if self._picture else 1)
            self._go_to(self.edge)

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self._go_to(self.edge)

    def on_click(self, event: events.Click) -> None:
        if event.chain > 1:
            self.action_choose()

    def action_choose(self) -> None:
        if self.edge:
            self.post_message(self.Chosen(self.edge))

    def action_along(self, by: int) -> None:
        if self._picture and self.edge:
            order = list(self._picture.places)
            self._go_to(self._edges[order[max(min(order.index(self.edge.ends) + by, len(order) - 1), 0)]])

    def action_move(self, lines: int) -> None:
        """To the nearest edge in the row that far away."""
        if not self._picture or not self.edge:
            return
        x, y = self._picture.places[self.edge.ends]
        ahead = {ends: place for ends, place in self._picture.places.items() if (place[1] - y) * lines > 0}
        if ahead:
            nearest = min(ahead, key=lambda ends: (abs(ahead[ends][1] - y - lines), abs(ahead[ends][0] - x)))
            self._go_to(self._edges[nearest])

    def action_edge(self, direction: int) -> None:
        self.action_along(direction * len(self._edges))

    def render_line(self, y: int) -> Strip:
        if (picture := self._picture) is None:
            return self.painted([(_NOTHING, "muted")] if self._flow and y == 0 else [])
        y += self.scroll_offset.y if y >= picture.header else 0
        return self.painted(picture.line(y, self.edge if self.has_focus else None) if y < picture.height else [])

    def _go_to(self, edge: FlowEdge | None) -> None:
        self.edge = edge
        if edge and self._picture:
            self.retitle("Flow", edge_sentence(edge) if self.has_focus else _HINT)
            y, room = self._picture.places[edge.ends][1], max(self.size.height - 1, self._picture.header)
            top = max(min(self.scroll_offset.y * self.has_focus, y - self._picture.header), y - room)
            self.scroll_to(y=top, animate=False, force=True)
            self.post_message(self.Moved())
        self.refresh()
