"""One task's traces in two runs, side by side."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Horizontal

from handoff_trace.model.findings import Analysis
from handoff_tui.viewer.navigator import Position
from handoff_tui.viewer.pages.tree import Branch, branches
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.trace_view import TraceView


class PairScreen(ViewerScreen):
    AUTO_FOCUS = "#tree"

    def __init__(self, session: ViewerSession, task: str, sides: tuple[Position, Position]) -> None:
        super().__init__(session)
        self._task_name, self._sides = task, sides
        self.views = [TraceView(self._title(side.run_id)) for side in sides]

    def panes(self) -> ComposeResult:
        yield Horizontal(*self.views)

    def crumbs(self) -> Sequence[str]:
        return [" beside ".join(self.run_name(side.run_id) for side in self._sides), self._task_name]

    def position(self) -> Position:
        return self._sides[self._side]

    def text(self) -> str:
        return self.views[self._side].text()

    def store_changed(self) -> None:
        self.reading.run(self._load, self._show)

    @property
    def _side(self) -> int:
        return int(self.views[1].has_focus_within)

    def _title(self, run_id: str) -> str:
        run = self.session.find(run_id)
        is_twin = len({self.run_name(side.run_id) for side in self._sides}) == 1
        return self.run_name(run_id) + f" {run_id[:8]}" * is_twin + (" (replayed)" if run and run.replayed else "")

    def _load(self) -> list[tuple[Analysis, list[Branch]]]:
        analyses = (self.session.analysis(side.run_id, side.trace_id or "") for side in self._sides)
        return [(analysis, branches(analysis)) for analysis in analyses]

    def _show(self, loaded: list[tuple[Analysis, list[Branch]]]) -> None:
        for view, side, (analysis, rows) in zip(self.views, self._sides, loaded, strict=True):
            run = self.session.find(side.run_id)
            view.show(analysis, rows, live=bool(run and run.live))
