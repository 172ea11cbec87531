"""The rows of a trace: its spans as a tree, with each handoff before the step that it feeds."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from handoff_trace.model.findings import Analysis, Handoff
from handoff_trace.model.trace import Call, Node, Step, Tool, Trace
from handoff_trace.results.timeline import Timeline
from handoff_trace.results.usage import known_sum
from handoff_tui.viewer.layout.lines import Line, joined, label
from handoff_tui.viewer.pages.marks import contract_mark, grade_mark, handoff_label, status_mark
from handoff_tui.wording import duration, number

# Deeper spans are drawn at this depth, so that their names stay in view.
_DEEPEST = 10
_BySpan = dict[str | None, list[Handoff]]


@dataclass(frozen=True, slots=True)
class Timing:
    # Shares of the whole trace.
    start: float
    end: float
    # None when it has not ended, or holds a served call whose time was not recorded.
    ms: float | None


@dataclass(frozen=True, slots=True)
class Branch:
    """A span, a handoff, or a handoff that is a span."""

    id: str
    parent: str | None
    # The lines that lead to it from its ancestors.
    guide: str
    node: Node | None
    handoff: Handoff | None
    has_children: bool
    timing: Timing | None = None


def branches(analysis: Analysis) -> list[Branch]:
    trace, times = analysis.trace, _timings(analysis.trace)
    spans = {handoff.id: handoff for handoff in analysis.handoffs if handoff.id in trace.by_id}
    feeding, following = _placed(trace, (handoff for handoff in analysis.handoffs if handoff.id not in spans))

    def below(node: Node) -> list[Node | Handoff]:
        items = [
            item
            for child in trace.children(node)
            for item in (*feeding.get(child.id, ()), child, *following.get(child.id, ()))
        ]
        return [*items, *feeding.get(None, ())] if node is trace.root else items

    rows: list[Branch] = []
    met: set[str] = set()
    # Imported spans may name each other as parents, and then no root leads to them.
    for top in (*trace.roots, *trace.nodes):
        pending: list[tuple[Node | Handoff, str | None, str, str]] = [(top, None, "", "")]
        if top.id not in met and top.parent_id not in trace.by_id:
            pending += [(handoff, None, "", "") for handoff in reversed(feeding.get(top.id, ()))]
        while pending:
            item, parent, guide, inherited = pending.pop()
            if isinstance(item, Handoff):
                rows.append(Branch(item.id, parent, guide, None, item, False))
            elif item.id not in met:
                met.add(item.id)
                children = below(item)
                rows.append(Branch(item.id, parent, guide, item, spans.get(item.id), bool(children), times[item.id]))
                inherited = inherited[-2 * _DEEPEST :]
                for place, child in enumerate(reversed(children)):
                    fork, rest = ("├ ", "│ ") if place else ("╰ ", "  ")
                    pending.append((child, item.id, inherited + fork, inherited + rest))
    return rows


def _placed(trace: Trace, handoffs: Iterable[Handoff]) -> tuple[_BySpan, _BySpan]:
    """Those that stand before the span that they feed, and the broken contracts that stand after their attempt."""
    feeding: _BySpan = {}
    following: _BySpan = {}
    for handoff in handoffs:
        attempt = trace.by_id.get(handoff.writes[0].span_id or "") if handoff.writes else None
        if (
            attempt
            and attempt.parent_id in trace.by_id
            and any(f.kind == "contract_violation" for f in handoff.findings)
        ):
            following.setdefault(attempt.id, []).append(handoff)
        else:
            consumer = trace.by_id.get(handoff.consumer_id or "")
            has_place = consumer is not None and consumer is not trace.root
            feeding.setdefault(handoff.consumer_id if has_place else None, []).append(handoff)
    return feeding, following


def visible_rows(rows: list[Branch], collapsed: Collection[str]) -> Iterator[Branch]:
    hidden: set[str] = set()
    for branch in rows:
        if branch.parent in hidden or branch.parent in collapsed:
            hidden.add(branch.id)
        else:
            yield branch


def branch_label(branch: Branch, *, collapsed: bool, live: bool) -> Line:
    line: Line = [(branch.guide, "faint")]
    if branch.handoff:
        return [*line, *handoff_label(branch.handoff)]
    if (node := branch.node) is None:
        return line
    mark, role = (
        ("◆ ", "model") if isinstance(node, Call) else ("ƒ ", "note") if isinstance(node, Tool) else ("• ", "bold")
    )
    if branch.has_children:
        mark = "▸ " if collapsed else "▾ "
    line += [(mark, "muted" if role == "bold" else role), label(node.name, role)]
    if isinstance(node, Step) and node.role == "container":
        line[-1:] = [label(node.name), (" (runs its steps)" if branch.has_children else "", "muted")]
    if isinstance(node, Step) and node.attempt:
        line.append((f" attempt {node.attempt}", "note"))
    if isinstance(node, Step) and node.state and node.state.get("resumed") is True:
        line.append((" resumed", "note"))
    if node.scores:
        line += [(" ", ""), *(grade_mark(score.correct) for score in node.scores[:12])]
    return joined([line, contract_mark(node), status_mark(node.status, live=live)], (" ", ""))


def branch_costs(branch: Branch, waterfall_width: int) -> tuple[Line, Line, Line]:
    """Its tokens, its time and its bar."""
    node, timing = branch.node, branch.timing
    if node is None or timing is None:
        return [], [], []
    tokens = number(known_sum([node.input_tokens, node.output_tokens])) if isinstance(node, Call) else ""
    time = "" if node.end_ns is None else duration(timing.ms)
    return [(tokens, "muted")], [(time, "muted")], _waterfall(node, timing, waterfall_width)


def _timings(trace: Trace) -> dict[str, Timing]:
    timeline = Timeline(trace)
    times = [(node, timeline.start(node), timeline.end(node)) for node in trace.nodes]
    whole = max(start if end is None else end for _, start, end in times) or 1
    return {
        node.id: Timing(start / whole, 1 if end is None else end / whole, timeline.duration(node))
        for node, start, end in times
    }


def _waterfall(node: Node, timing: Timing, width: int) -> Line:
    left = max(min(int(timing.start * width), width - 1), 0)
    length = max(min(round(timing.end * width), width) - left, 1)
    role = "model" if isinstance(node, Call) else "note" if isinstance(node, Tool) else "accent"
    return [(" " * left, ""), (("╌" if node.end_ns is None else "━") * length, "loss" if node.error else role)]
