"""A trace: the tree of its spans with a waterfall, and the chosen span in full."""

import re
from typing import ClassVar, cast

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from handoff_trace.model.findings import Analysis
from handoff_trace.model.trace import Call
from handoff_trace.phrases import counted
from handoff_tui.viewer.layout.columns import Column, widest
from handoff_tui.viewer.layout.lines import Line
from handoff_tui.viewer.layout.stacking import Layout, spaced
from handoff_tui.viewer.navigator import Navigator
from handoff_tui.viewer.pages.handoff import HandoffInTrace, hop_layout
from handoff_tui.viewer.pages.marks import route_of
from handoff_tui.viewer.pages.reasons import reasons
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.pages.span import raw_layout, raw_text, span_layout, span_text
from handoff_tui.viewer.pages.tree import Branch, branch_costs, branch_label, visible_rows
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows

# The first rows set the width of the names.
_MEASURED = 300
_SIDE_BY_SIDE = 70


class TraceView(Container):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "collapse", "Collapse or expand the span", show=False),
        Binding("left,h", "collapse(True)", "Collapse the span, or go to its parent", show=False),
        Binding("right,l", "collapse(False)", "Expand the span", show=False),
        Binding("a", "raw", "attributes", tooltip="Show or hide the span's raw attributes"),
    ]

    def __init__(self, title: str = "Spans") -> None:
        super().__init__(classes="split")
        self.analysis: Analysis | None = None
        self.spans: Rows[Branch] = Rows(title, id="tree", key=lambda branch: branch.id)
        self.detail = PagePane(id="detail")
        self.sought: re.Pattern[str] | None = None
        self._title = title
        self._branches: list[Branch] = []
        self._collapsed: set[str] = set()
        self._live = self._raw = False
        self._columns: list[Column] = []

    def compose(self) -> ComposeResult:
        yield self.spans
        yield self.detail

    def show(self, analysis: Analysis, branches: list[Branch], *, live: bool) -> None:
        is_update, nodes = self.analysis is not None, analysis.trace.nodes
        self.analysis, self._branches, self._live = analysis, branches, live
        names = [
            branch_label(branch, collapsed=False, live=live) for branch in branches[:_MEASURED] if not branch.handoff
        ]
        self._columns = [
            Column("span", min(widest("span", names), 72), least=24),
            Column("tokens", 7 if analysis.trace.calls else 0, right=True, optional=2),
            Column("time", 7, right=True),
            Column("waterfall", 16, least=12, optional=1, grows=True),
        ]
        self.spans.retitle(self._title, counted(len(nodes), "span"))
        self._list()
        if is_update:
            self._describe(keep_place=True)

    def text(self) -> str:
        branch = self.spans.item
        if branch is None or self.analysis is None:
            return ""
        if branch.node and (self._raw or not branch.handoff):
            return raw_text(branch.node.span) if self._raw else span_text(branch.node)
        return HandoffInTrace(self.analysis, branch.handoff).text("received") if branch.handoff else ""

    def action_collapse(self, shut: bool | None = None) -> None:
        if (branch := self.spans.item) is None:
            return
        if branch.has_children and shut != (branch.id in self._collapsed):
            self._collapsed ^= {branch.id}
            self._list()
        elif shut:
            self.spans.go_to(lambda other: other.id == branch.parent)

    def action_raw(self) -> None:
        self._raw = not self._raw
        self._describe()

    @on(Rows.Moved)
    def _moved(self) -> None:
        self._describe()

    @on(Rows.Chosen)
    def _chosen(self) -> None:
        branch, analysis, viewer = self.spans.item, self.analysis, cast(Navigator, self.app)
        if branch and analysis and branch.handoff:
            viewer.show_diff(analysis, branch.handoff)
        elif branch and analysis and isinstance(branch.node, Call):
            viewer.open_prompt(analysis.trace.run_id, analysis.trace.id, branch.id)
        else:
            self.detail.focus()

    def _list(self) -> None:
        self.spans.show(list(visible_rows(self._branches, self._collapsed)), self._columns, self._cells)

    def _cells(self, branch: Branch) -> list[Line]:
        name = branch_label(branch, collapsed=branch.id in self._collapsed, live=self._live)
        return [name] if branch.handoff else [name, *branch_costs(branch, self.spans.width_of_column(3))]

    def _describe(self, *, keep_place: bool = False) -> None:
        branch, analysis, raw, live = self.spans.item, self.analysis, self._raw, self._live
        if branch is None or analysis is None:
            return

        def page(width: int) -> Layout:
            if branch.handoff and not (raw and branch.node):
                shown = HandoffInTrace(analysis, branch.handoff)
                sides = Sides(width, unified=width < _SIDE_BY_SIDE, collapsed=False)
                return spaced([reasons(shown, width), hop_layout(shown, shown.first_hop, sides)])
            assert branch.node
            return raw_layout(branch.node.span, width) if raw else span_layout(analysis, branch, width, live=live)

        name = route_of(branch.handoff) if branch.handoff else branch.node.name if branch.node else ""
        hint = "enter opens the diff" if branch.handoff else "enter lists its sources" * isinstance(branch.node, Call)
        titles = f"{name} · raw" if raw and branch.node else name, hint
        self.detail.show(page, *titles, keep_place=keep_place, sought=self.sought, at_top=True)
