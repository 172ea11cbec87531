"""A run's flow as inline SVG."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len

from handoff_trace.results.flow import FlowChart, FlowEdge
from handoff_tui.reports.html.charts import CHAR_WIDTH, picture
from handoff_tui.reports.html.markup import Markup, tag
from handoff_tui.wording import percent

_BOX, _ROW, _GAP, _LANE = 30, 56, 150, 20
# How far along its route a label may stand, in order of preference.
_PLACES = (0.5, 0.8, 0.2, 0.65, 0.35)
_LINE = 13


@dataclass(frozen=True, slots=True)
class _StepBox:
    layer: int
    left: float
    right: float
    middle: float


@dataclass(frozen=True, slots=True)
class _Label:
    text: str
    x: float
    y: float

    def overlaps(self, other: "_Label") -> bool:
        reach = (len(self.text) + len(other.text)) * CHAR_WIDTH / 2
        return abs(self.x - other.x) < reach and abs(self.y - other.y) < _LINE


def flow_picture(flow: FlowChart) -> Markup:
    if not flow.routes:
        return Markup()
    boxes = _lay_out(flow)
    lane = float(_ROW * max(map(len, flow.layers)))
    shapes: list[Markup] = []
    labels: list[_Label] = []
    for route in flow.routes:
        start, end = boxes[route.producer], boxes[route.consumer]
        # A loop, or a route that skips a layer, gets a lane of its own under the boxes.
        direct = end.layer == start.layer + 1
        lane += 0 if direct else _LANE
        shapes += _route(route, start, end, None if direct else lane - 8, labels)
    for name, box in boxes.items():
        width = box.right - box.left
        shapes.append(tag("rect", x=box.left, y=box.middle - _BOX / 2, width=width, height=_BOX, rx=6, class_="step"))
        shapes.append(tag("text", name, x=box.left + width / 2, y=box.middle + 4, text_anchor="middle"))
    width = max(box.right for box in boxes.values()) + 24
    return picture("The flow, with the share of each payload that arrived", width, lane + 4, *shapes)


def _lay_out(flow: FlowChart) -> dict[str, _StepBox]:
    boxes, left, tallest = {}, 24.0, max(map(len, flow.layers))
    for layer, names in enumerate(flow.layers):
        right = left + max(map(cell_len, names)) * CHAR_WIDTH + 24
        for row, name in enumerate(names):
            boxes[name] = _StepBox(layer, left, right, (row + 0.5 + (tallest - len(names)) / 2) * _ROW)
        left = right + _GAP
    return boxes


def _route(
    route: FlowEdge, start: _StepBox, end: _StepBox, lane: float | None, labels: list[_Label]
) -> Iterator[Markup]:
    """Its label keeps clear of those in `labels`, and joins them."""
    tone = "loss" if route.lossy else "quiet"
    share = "" if route.survived is None else percent(route.survived) + " of facts" * route.reworded
    text, x = f"✗ {share}" if route.lossy else share, (start.right + end.left) / 2
    if lane is None:
        line = f"C{x:.0f} {start.middle} {x:.0f} {end.middle} {end.left:.0f} {end.middle}"
        choices = [_Label(text, *_along(start, end, place)) for place in _PLACES]
    else:
        line, choices = f"h10V{lane}H{end.left - 14:.0f}V{end.middle}h14", [_Label(text, x, lane)]
    labels.append(label := min(choices, key=lambda choice: sum(map(choice.overlaps, labels))))
    yield tag("path", d=f"M{start.right:.0f} {start.middle}{line}m-6 -4l6 4l-6 4", class_=f"route {tone}")
    yield tag("text", text, x=label.x, y=label.y - 5, text_anchor="middle", class_=tone)


def _along(start: _StepBox, end: _StepBox, place: float) -> tuple[float, float]:
    """A point of the curve between two boxes."""
    risen = place**2 * (3 - 2 * place)
    advanced = 1.5 * place * (1 - place) + place**3
    return start.right + (end.left - start.right) * advanced, start.middle + (end.middle - start.middle) * risen
