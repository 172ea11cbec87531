"""A run's flow: as inline SVG, or where arrows would tangle, as a table of producers against consumers."""

from rich.cells import cell_len

from handoff_trace.phrases import counted
from handoff_trace.results.flow import INPUT, NOBODY, OUTPUT, FlowChart, FlowEdge
from handoff_tui.reports.flow_map import Point, Stairs, edge_label, edge_sentence, edge_tone, node_name
from handoff_tui.reports.html.charts import CHAR_WIDTH, picture
from handoff_tui.reports.html.markup import Markup, tag

_CAPTION = "Who got what from whom: the share that arrived"
# In characters, the widest drawing that is still legible when shrunk to the page.
_WIDEST = 180
# In pixels, the height of a row and of a name's box.
_ROW, _BOX = 24, 22
_MOST_NAMES = 60


def flow_picture(flow: FlowChart) -> Markup:
    if not flow.edges:
        return Markup()
    if (stairs := Stairs.fitting(flow, _WIDEST, 2 * len(flow.names))) is None:
        return _grid(flow)
    # Lines lie under all labels, and those of losses over the others.
    edges = sorted(flow.edges, key=lambda edge: edge.lossy)
    shapes = [*(_line(stairs, edge) for edge in edges), *(_label(stairs, edge) for edge in edges)]
    for name, text in stairs.names.items():
        kind = "end" if name in (INPUT, OUTPUT) else "tool" if name in flow.tools else "step"
        shapes.append(_boxed(text, (stairs.lefts[name], stairs.rows[name]), node_name(name), kind))
    return picture(_CAPTION, (stairs.width + 1) * CHAR_WIDTH, stairs.height * _ROW, *shapes)


def _line(stairs: Stairs, edge: FlowEdge) -> Markup:
    (start, y), (x, _), *head = stairs.paths[edge]
    way = 1 if start < x else -1
    line = f"M{(start + 1 - way / 2) * CHAR_WIDTH:.1f} {(y + 0.5) * _ROW}H{(x + 1) * CHAR_WIDTH - 6 * way:.1f}"
    if head:
        line += f"q{6 * way} 0 {6 * way} {6 * way}V{(head[0][1] + 0.5 + way / 2) * _ROW}"
        line += f"m-4 {-6 * way}l4 {6 * way}l4 {-6 * way}"
    return tag("path", d=line, class_=f"route {edge_tone(edge)}" + " loose" * (not head))


def _label(stairs: Stairs, edge: FlowEdge) -> Markup:
    return _boxed(stairs.text(edge), stairs.labels[edge], edge_sentence(edge), f"share {edge_tone(edge)}")


def _boxed(text: str, at: Point, title: str, kind: str) -> Markup:
    x, y, width = (at[0] + 0.5) * CHAR_WIDTH, (at[1] + 0.5) * _ROW, cell_len(text) * CHAR_WIDTH
    box = tag("rect", x=x, y=y - _BOX / 2, width=width, height=_BOX, rx=6)
    words = tag("text", text.strip(), x=x + width / 2, y=y + 4, text_anchor="middle")
    return tag("g", tag("title", title), box, words, class_=kind)


def _grid(flow: FlowChart) -> Markup:
    """Of very many names, those with a loss are kept."""
    lossy = {name for edge in flow.edges if edge.lossy for name in edge.ends}
    kept = {*sorted(flow.names, key=lambda name: name not in lossy)[:_MOST_NAMES], NOBODY}
    edges = {edge.ends: edge for edge in flow.edges if kept.issuperset(edge.ends)}
    rows, columns = ([n for n in (*flow.names, NOBODY) if n in side] for side in map(set, zip(*edges, strict=True)))

    def cell(edge: FlowEdge | None) -> Markup:
        return tag("td", edge_label(edge), title=edge_sentence(edge), class_=edge_tone(edge)) if edge else tag("td")

    head = tag("tr", tag("th", "from ╲ to", class_="quiet"), *(tag("th", node_name(name, flow)) for name in columns))
    body = (tag("tr", tag("th", node_name(row, flow)), *(cell(edges.get((row, n))) for n in columns)) for row in rows)
    rest = len(flow.edges) - len(edges)
    caption = _CAPTION + (f" (the viewer shows {counted(rest, 'more edge')})" if rest else "")
    return tag("figure", tag("figcaption", caption), tag("table", head, *body, class_="flow"), class_="scrolls")
