"""The rows of a trace: its spans as a tree, with each handoff before the step that it feeds."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from handoff_trace.analysis.findings import Analysis, Handoff
from handoff_trace.analysis.model import Call, Node, Step, Tool
from handoff_tui.viewer.layout.lines import Line, label
from handoff_tui.viewer.pages.marks import grade_mark, route_of, severity_mark, status_mark
from handoff_tui.wording import duration, number

# Deeper spans are drawn at this depth, so that their names stay in view.
_DEEPEST = 10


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


def branches(analysis: Analysis) -> list[Branch]:
    trace = analysis.trace
    spans = {handoff.id: handoff for handoff in analysis.handoffs if handoff.id in trace.by_id}
    feeding: dict[str | None, list[Handoff]] = {}
    for handoff in analysis.handoffs:
        if handoff.id not in spans:
            consumer = handoff.consumer_id if handoff.consumer_id in trace.by_id else None
            feeding.setdefault(None if consumer in (root.id for root in trace.roots) else consumer, []).append(handoff)

    def below(node: Node) -> list[Node | Handoff]:
        items = [item for child in trace.children(node) for item in (*feeding.get(child.id, ()), child)]
        return [*items, *feeding.get(None, ())] if node is trace.root else items

    rows: list[Branch] = []
    met: set[str] = set()
    # Imported spans may name each other as parents, and then no root leads to them.
    for top in (*trace.roots, *trace.nodes):
        pending: list[tuple[Node | Handoff, str | None, str, str]] = [(top, None, "", "")]
        while pending:
            item, parent, guide, inherited = pending.pop()
            if isinstance(item, Handoff):
                rows.append(Branch(item.id, parent, guide, None, item, False))
            elif item.id not in met:
                met.add(item.id)
                children = below(item)
                rows.append(Branch(item.id, parent, guide, item, spans.get(item.id), bool(children)))
                inherited = inherited[-2 * _DEEPEST :]
                for place, child in enumerate(reversed(children)):
                    fork, rest = ("├ ", "│ ") if place else ("╰ ", "  ")
                    pending.append((child, item.id, inherited + fork, inherited + rest))
    return rows


def unfolded(rows: list[Branch], folded: Collection[str]) -> Iterator[Branch]:
    hidden: set[str] = set()
    for branch in rows:
        if branch.parent in hidden or branch.parent in folded:
            hidden.add(branch.id)
        else:
            yield branch


def branch_label(branch: Branch, *, folded: bool, live: bool) -> Line:
    line: Line = [(branch.guide, "faint")]
    if handoff := branch.handoff:
        worst = min(handoff.findings, key=lambda finding: not finding.is_loss, default=None)
        line += [severity_mark(worst.is_loss) if worst else ("→ ", "muted"), label(route_of(handoff), "muted")]
        line.append(label(f" {handoff.key}" if handoff.key else "", "" if worst else "muted"))
        if worst:
            line.append(label(f" {worst.headline}", "loss" if worst.is_loss else "note"))
        return [*line, (" (inferred)" if handoff.inferred else "", "muted")]
    if (node := branch.node) is None:
        return line
    mark, role = (
        ("◆ ", "model") if isinstance(node, Call) else ("ƒ ", "note") if isinstance(node, Tool) else ("• ", "bold")
    )
    if branch.has_children:
        mark = "▸ " if folded else "▾ "
    line += [(mark, "muted" if role == "bold" else role), label(node.name, role)]
    if isinstance(node, Step) and node.attempt:
        line.append((f" attempt {node.attempt}", "note"))
    if node.scores:
        line += [(" ", ""), *(grade_mark(score.correct) for score in node.scores[:12])]
    status = status_mark(node.status, live=live)
    return [*line, (" ", ""), *status] if status else line


def branch_costs(branch: Branch) -> tuple[Line, Line]:
    """Its tokens and its time."""
    node = branch.node
    if node is None or branch.handoff:
        return [], []
    if not isinstance(node, Call):
        return [], [] if node.duration_ms is None else [(duration(node.duration_ms), "muted")]
    known = node.input_tokens is not None and node.output_tokens is not None
    tokens = (node.input_tokens or 0) + (node.output_tokens or 0) if known else None
    return [(number(tokens), "muted")], [(duration(node.latency_ms), "muted")]


def waterfall(node: Node | None, start_ns: int, end_ns: int, width: int) -> Line:
    if node is None or width < 1:
        return []
    scale = width / max(end_ns - start_ns, 1)
    left = min(int((node.start_ns - start_ns) * scale), width - 1)
    right = max(round(((node.end_ns or end_ns) - start_ns) * scale), left + 1)
    role = (
        "loss" if node.error else "model" if isinstance(node, Call) else "note" if isinstance(node, Tool) else "accent"
    )
    return [(" " * left, ""), (("╌" if node.end_ns is None else "━") * (min(right, width) - left), role)]
