"""Two runs against each other."""

from collections.abc import Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from handoff_trace.phrases import counted
from handoff_trace.results.comparison import Comparison, compare_runs
from handoff_trace.results.flow import FlowChart, changed_flow, run_flow
from handoff_tui.viewer.layout.columns import Column
from handoff_tui.viewer.layout.wrapping import paragraph
from handoff_tui.viewer.navigator import Position
from handoff_tui.viewer.pages import run_list
from handoff_tui.viewer.pages.comparison import PairRow, pair_cells, pair_columns, pair_rows, totals_layout
from handoff_tui.viewer.pages.run_list import RunRow
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.screens.pair import PairScreen
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.flow_map import FlowMap
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows


def choose_and_compare(origin: ViewerScreen, run_id: str) -> None:
    """Ask for the other run, unless there is only one. The older of the two is the baseline."""
    session = origin.session
    runs = session.runs or {}
    others = [run for run in runs.values() if run.id != run_id]

    def compare(other: str | None) -> None:
        if other:
            baseline, candidate = (each for each in runs if each in (run_id, other))
            origin.app.push_screen(CompareScreen(session, baseline, candidate))

    if not others or run_id not in runs:
        origin.viewer.say("There is no other run to compare this one with.")
    elif len(others) == 1:
        compare(others[0].id)
    else:
        rows = run_list.arranged(others, session.summaries, "", run_list.STARTED, True)
        origin.app.push_screen(_RunPicker(f"Compare {runs[run_id].name} with", rows), compare)


class _RunPicker(ModalScreen[str]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Close")]

    def __init__(self, title: str, rows: list[RunRow]) -> None:
        super().__init__(classes="dialog")
        self._rows = rows
        self._list: Rows[RunRow] = Rows(id="others", key=lambda row: row.run.id)
        self._list.retitle(title, "enter compares · esc closes")

    def compose(self) -> ComposeResult:
        yield self._list

    def on_mount(self) -> None:
        self._list.show(self._rows, run_list.columns(self._rows, run_list.STARTED, True), run_list.cells)

    @on(Rows.Chosen)
    def _chosen(self) -> None:
        self.dismiss(self._list.item.run.id if self._list.item else None)


class CompareScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "both traces", tooltip="Open the task's two traces side by side"),
        Binding("m", "map", "map", tooltip="Choose an edge of the flow map"),
        Binding("s", "swap", "swap", tooltip="Swap the baseline and the candidate"),
    ]
    AUTO_FOCUS = "#pairs"

    def __init__(self, session: ViewerSession, baseline: str, candidate: str) -> None:
        super().__init__(session)
        self._baseline, self._candidate = baseline, candidate
        self.pairs: Rows[PairRow] = Rows(
            "Tasks", id="pairs", key=lambda row: (row.candidate.trace_id, row.flip and row.flip.field)
        )
        self._totals = PagePane("Before and after", id="both")
        self.flow = FlowMap()

    def panes(self) -> ComposeResult:
        yield self._totals
        yield self.flow
        yield self.pairs

    def on_mount(self) -> None:
        self._totals.show(lambda width: paragraph("Reading both runs…", width, "muted"))

    def on_resize(self) -> None:
        height = self.size.height
        self.flow.allow(height * 3 // 5 - min(len(self.pairs.items) + 3, height // 4) - 4)

    def crumbs(self) -> Sequence[str]:
        names = [self.run_name(run_id) for run_id in (self._candidate, self._baseline)]
        if names[0] == names[1]:
            names = [f"{names[0]} {self._candidate[:8]}", self._baseline[:8]]
        return [" against ".join(names)]

    def position(self) -> Position:
        return Position(self._candidate, self.pairs.item.candidate.trace_id if self.pairs.item else None)

    def store_changed(self) -> None:
        baseline, candidate = self._baseline, self._candidate

        def load() -> tuple[Comparison, list[PairRow], list[Column], FlowChart]:
            comparison = compare_runs(*(self.session.summary(self.session.run(each)) for each in (baseline, candidate)))
            rows = pair_rows(comparison)
            flow = changed_flow(run_flow(comparison.baseline), run_flow(comparison.candidate), comparison.falls)
            return comparison, rows, pair_columns(rows), flow

        self.reading.run(load, lambda loaded: self._show(*loaded))

    def action_map(self) -> None:
        self.add_class("-changed")
        self.flow.focus()

    def action_swap(self) -> None:
        self._baseline, self._candidate = self._candidate, self._baseline
        self.pairs.show([], (), pair_cells)
        self.store_changed()

    @on(FlowMap.Chosen)
    def _edge_chosen(self, message: FlowMap.Chosen) -> None:
        self.viewer.open_edge(self._baseline if message.edge.change == "went" else self._candidate, message.edge)

    @on(Rows.Chosen)
    def action_open(self) -> None:
        if row := self.pairs.item:
            sides = Position(self._baseline, row.baseline.trace_id), Position(self._candidate, row.candidate.trace_id)
            self.app.push_screen(PairScreen(self.session, row.name, sides))

    def _show(self, comparison: Comparison, rows: list[PairRow], columns: list[Column], flow: FlowChart) -> None:
        self.flow.show(flow)
        # A small terminal has room for the map only where it has something to add.
        self.set_class(any(edge.change for edge in flow.edges), "-changed")
        self._totals.show(lambda width: totals_layout(comparison, width), keep_place=True)
        self.pairs.show(
            rows, columns, pair_cells, lambda width: paragraph("These runs share no task or input.", width, "muted")
        )
        self.on_resize()
        changed = counted(sum(row.baseline.answer != row.candidate.answer for row in rows), "other answer")
        self.pairs.retitle("Tasks", counted(len(comparison.flips), "flip") if comparison.test else changed)
        self.repaint_bars()
