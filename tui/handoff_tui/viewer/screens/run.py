"""One run: its findings, its flow and steps, and its tasks."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from handoff_trace.model.faults import fault_key
from handoff_trace.results.ablation import ArmVerdict
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.summary import RunSummary
from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.columns import Column
from handoff_tui.viewer.layout.lines import Line
from handoff_tui.viewer.layout.stacking import Layout
from handoff_tui.viewer.layout.wrapping import paragraph
from handoff_tui.viewer.losses import Position
from handoff_tui.viewer.pages.grades import outcome_layout
from handoff_tui.viewer.pages.overview import no_losses, no_payloads, overview, totals
from handoff_tui.viewer.pages.run_tables import FindingRow, Picked, TaskGrid, finding_rows
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.session import RunFigures, ViewerSession
from handoff_tui.viewer.widgets.bars import Bar, BarItem
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows
from handoff_tui.wording import counted


@dataclass(frozen=True, slots=True)
class _Loaded:
    summary: RunSummary
    totals: Line
    figures: RunFigures
    verdicts: list[ArmVerdict]
    findings: tuple[list[FindingRow], list[Column]]
    grid: TaskGrid


class RunScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Open the finding's diff, or the task's trace"),
        Binding("c", "app.compare", "compare", tooltip="Compare the run with another"),
        Binding("v", "history", "history", tooltip="Follow a value of the task through its steps"),
        Binding("f", "only_trouble", "only wrong", tooltip="List only the tasks that went wrong, or all again"),
    ]
    AUTO_FOCUS = "#tasks"

    def __init__(self, session: ViewerSession, run_id: str) -> None:
        super().__init__(session)
        self.run_id = run_id
        self.findings: Rows[FindingRow] = Rows("Findings", id="findings", key=lambda row: fault_key(row.group.first))
        self.tasks: Rows[Outcome] = Rows("Tasks", id="tasks", key=lambda outcome: outcome.trace_id)
        self._overview = PagePane("Pipeline", id="overview")
        self._answers = PagePane(id="answers")
        self._loading_run = Background(self)
        self._loaded: _Loaded | None = None
        self._version: Hashable = None
        self._only_trouble = False

    def panes(self) -> ComposeResult:
        yield Bar(
            lambda _: ([BarItem(self._loaded.totals if self._loaded else self._waiting())], BarItem([])), id="totals"
        )
        yield self.findings
        yield self._overview
        yield Container(self.tasks, self._answers, classes="split")

    def on_mount(self) -> None:
        self.set_interval(0.5, self._show_progress)

    def crumbs(self) -> Sequence[str]:
        return [self.run_name(self.run_id)]

    def position(self) -> Position:
        outcome = self.tasks.item
        return Position(self.run_id, outcome.trace_id if outcome and self.tasks.has_focus else None)

    def store_changed(self) -> None:
        runs = [self.session.find(self.run_id), *self.session.arms(self.run_id)]
        if (version := tuple(run and run.version for run in runs)) != self._version or not self._loaded:
            self._version = version
            self._loading_run.run(self._load, self._show)

    @on(Rows.Chosen)
    def action_open(self) -> None:
        if self.findings.has_focus and (row := self.findings.item):
            first = row.group.first
            self.viewer.open_diff(Position(self.run_id, first.trace_id, first.handoff_id))
        elif outcome := self.tasks.item:
            self.viewer.open_trace(self.run_id, outcome.trace_id)

    def action_history(self) -> None:
        if outcome := self.tasks.item:
            self.viewer.open_history(self.run_id, outcome.trace_id)

    def action_only_trouble(self) -> None:
        self._only_trouble = not self._only_trouble
        self._list_tasks()

    @on(Rows.Moved, "#tasks")
    def _describe_task(self) -> None:
        if outcome := self.tasks.item:
            self._answers.show(lambda width: outcome_layout(outcome, width), outcome.label)

    def _show_progress(self) -> None:
        if self._loaded is None:
            self.repaint_bars()

    def _waiting(self) -> Line:
        done = counted(self.session.analysed[self.run_id], "trace")
        return [(f"Reading the run: {done} so far. n finds the first loss without waiting.", "muted")]

    def _load(self) -> _Loaded:
        summary, figures = self.session.read(self.session.run(self.run_id))
        verdicts = self.session.verdicts(summary)
        findings = finding_rows(figures.digest.groups, figures.traces, verdicts)
        return _Loaded(summary, totals(summary), figures, verdicts, findings, TaskGrid(summary, figures.digest))

    def _show(self, loaded: _Loaded) -> None:
        self._loaded, summary, prices = loaded, loaded.summary, self.session.config.prices

        def no_findings(width: int) -> Layout:
            if not summary.outcomes:
                return paragraph("It has no traces yet.", width, "muted")
            if summary.has_payloads:
                return no_losses(loaded.figures.digest.flow, width)
            return paragraph(no_payloads(loaded.figures.payload_hint), width, "note")

        self.findings.show(*loaded.findings, lambda row: row.cells, no_findings)
        self._overview.show(
            lambda width: overview(summary, loaded.figures.digest.flow, loaded.verdicts, prices, width), keep_place=True
        )
        self._list_tasks()
        self.repaint_bars()

    def _list_tasks(self) -> None:
        if self._loaded is None:
            return
        outcomes, grid = self._loaded.summary.outcomes, self._loaded.grid
        shown = Picked(outcomes, self._loaded.figures.digest.wrong) if self._only_trouble else outcomes
        nothing = "None went wrong. Press f to list all." if outcomes else "None yet."
        self.tasks.show(shown, grid.columns, grid.cells, lambda width: paragraph(nothing, width, "muted"))
        self._describe_task()
        count = counted(len(outcomes), grid.noun)
        self.tasks.retitle(f"{grid.noun.title()}s", f"{len(shown):,} wrong of {count}" if self._only_trouble else count)
