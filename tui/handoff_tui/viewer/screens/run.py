"""One run: what it lost, its flow, its tasks and its steps."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from handoff_trace.model.faults import fault_key
from handoff_trace.phrases import counted
from handoff_trace.results.ablation import ArmVerdict
from handoff_trace.results.faults import RunFault
from handoff_trace.results.flow import FlowChart, run_flow
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.faults import fault_weight
from handoff_tui.reports.flow_map import edge_route
from handoff_tui.viewer.layout.lines import Line
from handoff_tui.viewer.layout.wrapping import paragraph
from handoff_tui.viewer.navigator import Position
from handoff_tui.viewer.pages.grades import outcome_layout
from handoff_tui.viewer.pages.overview import coverage, overview, totals
from handoff_tui.viewer.pages.preview import edge_layout
from handoff_tui.viewer.pages.reasons import fault_code, fault_layout, lost_facts
from handoff_tui.viewer.pages.run_tables import Picked, TaskGrid, fault_cells, fault_columns
from handoff_tui.viewer.screens.base import WIDE, ViewerScreen
from handoff_tui.viewer.screens.limits import LimitsScreen
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.bars import Bar, BarItem
from handoff_tui.viewer.widgets.flow_map import FlowMap
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows

# With no more than this many, the list of tasks leaves its room to the flow.
_FEW_TASKS = 3
# The lines of the three bars, and of the frames of the losses and the flow.
_FRAMES = 7


@dataclass(frozen=True, slots=True)
class _Loaded:
    summary: RunSummary
    totals: Line
    faults: list[RunFault]
    verdicts: list[ArmVerdict]
    grid: TaskGrid
    flow: FlowChart


class RunScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Open the loss's diff, or the task's trace"),
        Binding("m", "map", "map", tooltip="Choose an edge of the flow map"),
        Binding("t", "timeline", "prompts", tooltip="Show the prompts of the task or its conversation over time"),
        Binding("s", "steps", "steps", tooltip="Show the steps and what was not seen, or put them away"),
        Binding("L", "limits", "limits", tooltip="List the limits that were not reached"),
        Binding("w", "why", "why", tooltip="Follow the task's expected values, or what was lost"),
        Binding("o", "source", "Open the loss's line of code in $EDITOR", show=False),
        Binding("c", "app.compare", "compare", tooltip="Compare the run with another"),
        Binding("f", "only_trouble", "only wrong", tooltip="List only the tasks that went wrong, or all again"),
        Binding("v", "history", "values", tooltip="List the task's values, and where each went"),
    ]
    AUTO_FOCUS = "#tasks"

    def __init__(self, session: ViewerSession, run_id: str) -> None:
        super().__init__(session)
        self.run_id = run_id
        self.faults: Rows[RunFault] = Rows("Losses", id="faults", key=lambda fault: fault_key(fault.first))
        self.tasks: Rows[Outcome] = Rows("Tasks", id="tasks", key=lambda outcome: outcome.trace_id)
        self._overview = PagePane("Steps", id="overview")
        self.flow = FlowMap()
        self._detail = PagePane(id="answers")
        self._loaded: _Loaded | None = None
        self._version: Hashable = None
        self._only_trouble = False

    def panes(self) -> ComposeResult:
        yield Bar(
            lambda _: ([BarItem(self._loaded.totals if self._loaded else self._waiting())], BarItem([])), id="totals"
        )
        yield self.faults
        yield self.flow
        yield Container(Container(self.tasks, self._overview, id="lists"), self._detail, classes="split")

    def on_mount(self) -> None:
        self.set_interval(0.5, self._show_progress)

    def on_resize(self) -> None:
        """The flow gets what the other panes can spare, and the losses get what it leaves."""
        height, faults = self.size.height, min(max(self.faults.virtual_size.height, 1), self.size.height // 6)
        tasks = len(self._loaded.summary.outcomes) if self._loaded else 0
        below = tasks + 3 if tasks <= _FEW_TASKS and self.size.width < WIDE else max(height // 4, 7)
        room = height - below - _FRAMES
        self.flow.allow(room - faults)
        self.faults.styles.max_height = max(faults, room - self.flow.virtual_size.height) + 2

    def crumbs(self) -> Sequence[str]:
        return [self.run_name(self.run_id)]

    def position(self) -> Position:
        """The cursor starts on the first task, which the user has then not chosen."""
        outcome = self.tasks.item if self.tasks.has_focus and self.tasks.cursor else None
        return Position(self.run_id, outcome.trace_id if outcome else None)

    def store_changed(self) -> None:
        if (version := self.session.version(self.run_id)) != self._version or not self._loaded:
            self._version = version
            self.reading.run(self._load, self._show)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        run = self._loaded.summary if self._loaded else None
        return {"timeline": bool(run and run.usage.llm_calls), "limits": bool(run and run.limits)}.get(action, True)

    @on(FlowMap.Chosen)
    def _edge_chosen(self, message: FlowMap.Chosen) -> None:
        self.viewer.open_edge(self.run_id, message.edge)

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

    def action_map(self) -> None:
        self.remove_class("-steps")
        self.flow.focus()

    def action_timeline(self) -> None:
        if outcome := self.tasks.item:
            self.viewer.open_timeline(self.run_id, outcome.trace_id)

    def action_limits(self) -> None:
        if self._loaded:
            self.app.push_screen(LimitsScreen(self.session, self._loaded.summary))

    def action_source(self) -> None:
        fault = self._fault or self.faults.item
        self.viewer.edit(fault_code(fault, self._loaded.summary) if fault and self._loaded else None)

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
        if self.flow.has_focus:
            return self.flow.edge.fault if self.flow.edge else None
        return self.faults.item if self.faults.has_focus else None

    @on(Rows.Moved)
    @on(FlowMap.Moved)
    @on(events.DescendantFocus)
    def _describe(self) -> None:
        if self._loaded is None:
            return
        run = self._loaded.summary
        if fault := self._fault:
            self._detail.show(partial(fault_layout, fault, run), fault.boundary)
        elif self.flow.has_focus and (edge := self.flow.edge):
            if self._detail.display:
                self._detail.show(partial(edge_layout, self.session, self.run_id, edge), edge_route(edge))
        elif (outcome := self.tasks.item) and not self._detail.has_focus:
            self._detail.show(partial(outcome_layout, outcome), outcome.task or self._loaded.grid.noun.title())
        kinds = dict.fromkeys("losses" if each.first.is_loss else "notes" for each in run.faults)
        unseen = "s lists what was not seen" if run.faults and run.blind_spots else ""
        self.faults.retitle(
            " and ".join(kinds or ["losses"]).capitalize(), (fault and fault_weight(fault, run)) or unseen
        )

    def _show_progress(self) -> None:
        if self._loaded is None:
            self.repaint_bars()

    def _waiting(self) -> Line:
        done = counted(self.session.analysed[self.run_id], "trace")
        return [(f"Reading the run: {done} so far. n finds the first loss without waiting.", "muted")]

    def _load(self) -> _Loaded:
        summary, results = self.session.summary(self.session.run(self.run_id)), self.session.results
        line, faults, verdicts = totals(summary, results.settings), results.faults(summary), results.verdicts(summary)
        return _Loaded(summary, line, faults, verdicts, TaskGrid(summary), run_flow(summary, faults))

    def _show(self, loaded: _Loaded) -> None:
        self._loaded, run, settings = loaded, loaded.summary, self.session.results.settings
        columns = fault_columns(loaded.faults, run)
        self.faults.show(loaded.faults, columns, lambda fault: fault_cells(fault, run), partial(coverage, run))
        self._overview.show(partial(overview, run, loaded.verdicts, settings), keep_place=True)
        self.set_class(len(run.outcomes) <= _FEW_TASKS, "-few")
        self.flow.show(loaded.flow, loaded.faults)
        self.on_resize()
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
