"""A handoff: what was produced beside what was seen, and why they differ."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from handoff_trace.model.faults import fault_key
from handoff_trace.model.findings import Handoff
from handoff_trace.model.ledger import Hop
from handoff_tui.viewer.layout.lines import Line
from handoff_tui.viewer.navigator import Position
from handoff_tui.viewer.pages.handoff import HandoffInTrace, hop_layout
from handoff_tui.viewer.pages.marks import route_of, trace_name, value_name
from handoff_tui.viewer.pages.reasons import lost_facts, reasons
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.bars import Bar, BarItem
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.wording import short_source

_HOP_NAMES: dict[Hop, str] = {
    "received": "produced → received",
    "prompted": "received → prompted",
    "model": "the whole prompt",
}


class DiffScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "source", "edit", tooltip="Open the line of code in $EDITOR"),
        Binding("right,l", "hop(1)", "tabs", tooltip="Go to the next tab", key_display="←→"),
        Binding("left,h", "hop(-1)", "Go to the previous tab", show=False),
        Binding("w", "why", "why", tooltip="Follow each fact that was lost, to where it vanished"),
        Binding("r", "replay", "replay", tooltip="Send the consumer's call again with the lost text put back"),
        Binding("t", "trace", "trace", tooltip="Show it in its trace"),
        Binding("u", "unify", "unified", tooltip="Switch between side by side and unified"),
        Binding("v", "history", "values", tooltip="Follow the value through the steps"),
        Binding("f", "collapse", "Expand or collapse the equal stretches", show=False),
        Binding("full_stop", "change(1)", "Go to the next change", show=False),
        Binding("comma", "change(-1)", "Go to the previous change", show=False),
        Binding("right_square_bracket", "handoff(1)", "Go to the trace's next diff", show=False),
        Binding("left_square_bracket", "handoff(-1)", "Go to the trace's previous diff", show=False),
    ]
    AUTO_FOCUS = "#diff"

    def __init__(self, session: ViewerSession, shown: HandoffInTrace) -> None:
        super().__init__(session)
        self.shown, self.hop = shown, shown.first_hop
        self.diff, self._why = PagePane(id="diff"), PagePane(id="why")
        self._unified, self._collapsed = False, True

    def panes(self) -> ComposeResult:
        yield Bar(self._hops, id="hops")
        yield self._why
        yield self.diff

    def on_mount(self) -> None:
        self._unified = self.app.size.width < 70
        self.show(self.shown)

    def show(self, shown: HandoffInTrace) -> None:
        self.shown, self.hop = shown, shown.first_hop
        where = short_source(shown.code.source) if shown.code else ""
        title = f"{finding.headline} ({finding.kind})" if (finding := next(iter(shown.findings), None)) else ""
        self._why.show(lambda width: reasons(shown, width, self._effect(shown.handoff)), title, where)
        self.query_one("#hops").display = len(shown.hops) > 1
        self.refresh_bindings()
        self._draw()

    def crumbs(self) -> Sequence[str]:
        trace = self.shown.analysis.trace
        return [self.run_name(trace.run_id), trace_name(trace), route_of(self.shown.handoff)]

    def position(self) -> Position:
        trace = self.shown.analysis.trace
        return Position(trace.run_id, trace.id, self.shown.handoff.id)

    def text(self) -> str:
        return self.shown.text(self.hop) if self.diff.has_focus else super().text()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"source": self.shown.code is not None, "hop": len(self.shown.hops) > 1}.get(action, True)

    def action_hop(self, by: int) -> None:
        hops = self.shown.hops
        self.action_go_to_hop(hops[(hops.index(self.hop) + by) % len(hops)])

    def action_go_to_hop(self, hop: Hop) -> None:
        self.hop = hop
        self._draw()

    def action_unify(self) -> None:
        self._unified = not self._unified
        self._draw()

    def action_collapse(self) -> None:
        self._collapsed = not self._collapsed
        self._draw()

    def action_change(self, direction: int) -> None:
        if not self.diff.jump(direction):
            self.viewer.say(f"No {'later' if direction > 0 else 'earlier'} change in this diff.")

    def action_handoff(self, by: int) -> None:
        if handoffs := self.shown.analysis.handoffs:
            place = next((n + by for n, each in enumerate(handoffs) if each.id == self.shown.handoff.id), 0)
            self.show(HandoffInTrace(self.shown.analysis, handoffs[place % len(handoffs)]))

    def action_trace(self) -> None:
        trace = self.shown.analysis.trace
        self.viewer.open_trace(trace.run_id, trace.id, self.shown.handoff.id)

    def action_history(self) -> None:
        trace = self.shown.analysis.trace
        self.viewer.open_history(trace.run_id, trace.id, value_name(self.shown.handoff))

    def action_why(self) -> None:
        trace = self.shown.analysis.trace
        self.viewer.open_why(trace.run_id, trace.id, lost_facts(self.shown.handoff.findings))

    def action_replay(self) -> None:
        from handoff_tui.viewer.screens.replay import ReplayScreen

        self.app.push_screen(ReplayScreen(self.session, self.shown))

    def action_source(self) -> None:
        self.viewer.edit(self.shown.code)

    def _effect(self, handoff: Handoff) -> str:
        """What an experiment showed of its faults, if their run has been read. Called in a thread."""
        sites = {fault_key(finding) for finding in handoff.findings}
        run = self.session.summaries.get(handoff.findings[0].run_id) if sites else None
        faults = self.session.results.faults(run) if run else []
        return "; ".join(fault.cost.effect for fault in faults if fault.cost and fault_key(fault.first) in sites)

    def _draw(self) -> None:
        shown, hop, unified, collapsed = self.shown, self.hop, self._unified, self._collapsed
        title = " · ".join(filter(None, [route_of(shown.handoff), shown.handoff.key]))
        self.diff.show(lambda width: hop_layout(shown, hop, Sides(width, unified, collapsed)), title)
        self.repaint_bars()

    def _hops(self, width: int) -> tuple[list[BarItem], BarItem]:
        parts = []
        for hop in self.shown.hops:
            here = [finding.is_loss for finding in self.shown.findings if self.shown.hop_of(finding) == hop]
            mark, role = ("✗ ", "loss") if any(here) else ("· ", "note") if here else ("", "muted")
            name = mark + self._name_of(hop)
            line: Line = [(f"[{name}]", "chosen") if hop == self.hop else (f" {name} ", role), ("  ", "")]
            parts.append(BarItem(line, f"go_to_hop({hop!r})"))
        return parts, BarItem([])

    def _name_of(self, hop: Hop) -> str:
        if hop == "received" and self.shown.handoff.facts:
            return "given → reworded"
        return "produced → prompted" if hop == "prompted" and "received" not in self.shown.hops else _HOP_NAMES[hop]
