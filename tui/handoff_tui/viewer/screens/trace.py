"""One trace."""

import re
from collections.abc import Hashable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from handoff_trace.model.findings import Analysis
from handoff_tui.viewer.navigator import Position
from handoff_tui.viewer.pages.marks import trace_name, value_name
from handoff_tui.viewer.pages.reasons import lost_facts
from handoff_tui.viewer.pages.tree import Branch, branches
from handoff_tui.viewer.screens.base import OfTrace
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.trace_view import TraceView


class TraceScreen(OfTrace):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("w", "why", "why", tooltip="Follow what was lost here, or else the task's expected values"),
        Binding("t", "timeline", "prompts", tooltip="Show the prompts of the trace or its conversation over time"),
        Binding("v", "history", "values", tooltip="Follow a value through the steps"),
    ]
    AUTO_FOCUS = "#tree"

    def __init__(
        self,
        session: ViewerSession,
        run_id: str,
        trace_id: str,
        at: str | None = None,
        sought: re.Pattern[str] | None = None,
    ) -> None:
        """`at` is the id of the span or handoff to start on."""
        super().__init__(session, run_id, trace_id)
        self._at = at
        self.view = TraceView()
        self.view.sought = sought
        self._version: Hashable = None

    def panes(self) -> ComposeResult:
        yield self.view

    def crumbs(self) -> Sequence[str]:
        trace = self.view.analysis.trace if self.view.analysis else None
        return [self.run_name(self.run_id), trace_name(trace) if trace else "…"]

    def position(self) -> Position:
        """The last handoff above the cursor, so that the next loss is at or below it."""
        above = self.view.spans.items[: self.view.spans.cursor]
        return Position(self.run_id, self.trace_id, next((b.id for b in reversed(above) if b.handoff), None))

    def text(self) -> str:
        return self.view.text()

    def store_changed(self) -> None:
        run = self.session.find(self.run_id)
        if run and (run.version != self._version or self.view.analysis is None):
            self._version = run.version
            self.reading.run(self._load, self._show)

    def action_why(self) -> None:
        handoff = self.view.spans.item.handoff if self.view.spans.item else None
        self.viewer.open_why(self.run_id, self.trace_id, lost_facts(handoff.findings if handoff else ()))

    def action_timeline(self) -> None:
        self.viewer.open_timeline(self.run_id, self.trace_id)

    def action_history(self) -> None:
        handoff = self.view.spans.item.handoff if self.view.spans.item else None
        self.viewer.open_history(self.run_id, self.trace_id, value_name(handoff) if handoff else None)

    def _load(self) -> tuple[Analysis, list[Branch]]:
        analysis = self.read_analysis()
        return analysis, branches(analysis)

    def _show(self, loaded: tuple[Analysis, list[Branch]]) -> None:
        run = self.session.find(self.run_id)
        self.view.show(*loaded, live=bool(run and run.live))
        if self._at:
            self.view.spans.go_to(lambda branch: branch.id == self._at)
            self._at = None
        self.repaint_bars()
