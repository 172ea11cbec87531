"""A run's flow as inline SVG."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len

from handoff_trace.results.flow import FlowChart, FlowEdge
from handoff_tui.reports.html.charts import CHAR_WIDTH, picture
from handoff_tui.reports.html.markup import Markup, tag
from handoff_tui.wording import percent

_BOX, _ROW, _GAP, _LANE = 30, 48, 96, 20


@dataclass(frozen=True, slots=True)
class _StepBox:
    layer: int
    left: float
    right: float
    middle: float


def flow_picture(flow: FlowChart) -> Markup:
    if not flow.routes:
        return Markup()
    boxes = _lay_out(flow)
    lane = float(_ROW * max(map(len, flow.layers)))
    shapes: list[Markup] = []
    for route in flow.routes:
        start, end = boxes[route.producer], boxes[route.consumer]
        # A loop, or a route that skips a layer, gets a lane of its own under the boxes.
        direct = end.layer == start.layer + 1
        lane += 0 if direct else _LANE
        fans_out = sum(other.producer == route.producer for other in flow.routes) > 1
        shapes += _route(route, start, end, None if direct else lane - 8, fans_out)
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


def _route(route: FlowEdge, start: _StepBox, end: _StepBox, lane: float | None, fans_out: bool) -> Iterator[Markup]:
    tone = "loss" if route.lossy else "quiet"
    x, y = (start.right + end.left) / 2, (start.middle + end.middle) / 2
    if lane is None:
        line = f"C{x:.0f} {start.middle} {x:.0f} {end.middle} {end.left:.0f} {end.middle}"
        if start.middle != end.middle:
            x, y = (end.left - 26, end.middle) if fans_out else (start.right + 26, start.middle)
    else:
        line, y = f"h10V{lane}H{end.left - 14:.0f}V{end.middle}h14", lane
    yield tag("path", d=f"M{start.right:.0f} {start.middle}{line}m-6 -4l6 4l-6 4", class_=f"route {tone}")
    share = "" if route.survived is None else percent(route.survived) + " of facts" * route.reworded
    yield tag("text", f"✗ {share}" if route.lossy else share, x=x, y=y - 5, text_anchor="middle", class_=tone)
