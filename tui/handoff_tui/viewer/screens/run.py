"""One run: its faults, its tasks, and its flow and steps."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from handoff_trace.model.faults import fault_key
from handoff_trace.results.ablation import ArmVerdict
from handoff_trace.results.faults import RunFault
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.faults import fault_weight
from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.lines import Line
from handoff_tui.viewer.layout.wrapping import paragraph
from handoff_tui.viewer.losses import Position
from handoff_tui.viewer.pages.grades import outcome_layout
from handoff_tui.viewer.pages.overview import coverage, overview, totals
from handoff_tui.viewer.pages.reasons import fault_layout, lost_facts
from handoff_tui.viewer.pages.run_tables import Picked, TaskGrid, fault_cells, fault_columns
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.bars import Bar, BarItem
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows
from handoff_tui.wording import counted


@dataclass(frozen=True, slots=True)
class _Loaded:
    summary: RunSummary
    totals: Line
    faults: list[RunFault]
    verdicts: list[ArmVerdict]
    grid: TaskGrid


class RunScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Open the fault's diff, or the task's trace"),
        Binding("t", "turns", "turns", tooltip="Read the trace's conversation turn by turn"),
        Binding("w", "why", "why", tooltip="Follow the task's expected values, or what the fault lost"),
        Binding("s", "steps", "steps", tooltip="Let the flow and the steps fill the screen, or put them back"),
        Binding("c", "app.compare", "compare", tooltip="Compare the run with another"),
        Binding("f", "only_trouble", "only wrong", tooltip="List only the tasks that went wrong, or all again"),
        Binding("v", "history", "history", tooltip="Follow a value of the task through its steps"),
    ]
    AUTO_FOCUS = "#tasks"

    def __init__(self, session: ViewerSession, run_id: str) -> None:
        super().__init__(session)
        self.run_id = run_id
        self.faults: Rows[RunFault] = Rows("Faults", id="faults", key=lambda fault: fault_key(fault.first))
        self.tasks: Rows[Outcome] = Rows("Tasks", id="tasks", key=lambda outcome: outcome.trace_id)
        self._overview = PagePane("Pipeline", id="overview")
        self._detail = PagePane(id="answers")
        self._loading_run = Background(self)
        self._loaded: _Loaded | None = None
        self._version: Hashable = None
        self._only_trouble = False

    def panes(self) -> ComposeResult:
        yield Bar(
            lambda _: ([BarItem(self._loaded.totals if self._loaded else self._waiting())], BarItem([])), id="totals"
        )
        yield self.faults
        yield Container(self.tasks, self._detail, classes="split")
        yield self._overview

    def on_mount(self) -> None:
        self.set_interval(0.5, self._show_progress)

    def crumbs(self) -> Sequence[str]:
        return [self.run_name(self.run_id)]

    def position(self) -> Position:
        """The cursor starts on the first task, which the user has then not chosen."""
        outcome = self.tasks.item if self.tasks.has_focus and self.tasks.cursor else None
        return Position(self.run_id, outcome.trace_id if outcome else None)

    def store_changed(self) -> None:
        if (version := self.session.version(self.run_id)) != self._version or not self._loaded:
            self._version = version
            self._loading_run.run(self._load, self._show)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "turns" or bool(self._loaded and self._loaded.summary.with_conversation)

    @on(Rows.Chosen)
    def action_open(self) -> None:
        if fault := self._fault:
            self.viewer.open_diff(Position(self.run_id, fault.first.trace_id, fault.first.handoff_id))
        elif outcome := self.tasks.item:
            self.viewer.open_trace(self.run_id, outcome.trace_id)

    def action_why(self) -> None:
        if fault := self._fault:
            self.viewer.open_why(self.run_id, fault.first.trace_id, lost_facts([fault.first]))
        elif outcome := self.tasks.item:
            self.viewer.open_why(self.run_id, outcome.trace_id)

    def action_turns(self) -> None:
        if outcome := self.tasks.item:
            self.viewer.open_conversation(self.run_id, outcome.trace_id, outcome.conversation)

    def action_steps(self) -> None:
        self.toggle_class("-steps")
        (self._overview if self.has_class("-steps") else self.tasks).focus()

    def action_back(self) -> None:
        if self.has_class("-steps"):
            self.action_steps()
        else:
            super().action_back()

    def action_history(self) -> None:
        if outcome := self.tasks.item:
            self.viewer.open_history(self.run_id, outcome.trace_id)

    def action_only_trouble(self) -> None:
        self._only_trouble = not self._only_trouble
        self._list_tasks()

    @property
    def _fault(self) -> RunFault | None:
        return self.faults.item if self.faults.has_focus else None

    @on(Rows.Moved)
    @on(events.DescendantFocus)
    def _describe(self) -> None:
        if self._loaded is None:
            return
        run = self._loaded.summary
        if fault := self._fault:
            self._detail.show(partial(fault_layout, fault, run), fault.boundary)
        elif (outcome := self.tasks.item) and not self._detail.has_focus:
            self._detail.show(partial(outcome_layout, outcome), outcome.label)
        unseen = f" · s lists {len(run.blind_spots):,} not seen" if run.blind_spots else ""
        followed = f"{counted(run.values, 'value')} followed{unseen}" if run.faults else ""
        self.faults.retitle("Faults", (fault and fault_weight(fault, run)) or followed)

    def _show_progress(self) -> None:
        if self._loaded is None:
            self.repaint_bars()

    def _waiting(self) -> Line:
        done = counted(self.session.analysed[self.run_id], "trace")
        return [(f"Reading the run: {done} so far. n finds the first loss without waiting.", "muted")]

    def _load(self) -> _Loaded:
        summary, results = self.session.summary(self.session.run(self.run_id)), self.session.results
        return _Loaded(summary, totals(summary), results.faults(summary), results.verdicts(summary), TaskGrid(summary))

    def _show(self, loaded: _Loaded) -> None:
        self._loaded, run, prices = loaded, loaded.summary, self.session.results.settings.prices
        columns = fault_columns(loaded.faults, run)
        self.faults.show(loaded.faults, columns, lambda fault: fault_cells(fault, run), partial(coverage, run))
        self._overview.show(partial(overview, run, loaded.verdicts, prices), keep_place=True)
        self._list_tasks()
        self.refresh_bindings()
        self.repaint_bars()

    def _list_tasks(self) -> None:
        if self._loaded is None:
            return
        run, grid = self._loaded.summary, self._loaded.grid
        places = [place for place in grid.order if run.is_wrong[place]] if self._only_trouble else grid.order
        nothing = "None went wrong. Press f to list all." if run.outcomes else "None yet."
        self.tasks.show(
            Picked(run.outcomes, places), grid.columns, grid.cells, partial(paragraph, nothing, role="muted")
        )
        self._describe()
        count = counted(len(run.outcomes), grid.noun)
        self.tasks.retitle(
            f"{grid.noun.title()}s", f"{len(places):,} wrong of {count}" if self._only_trouble else count
        )
