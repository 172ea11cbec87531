"""The list of runs, with what the chosen one lost."""

from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from handoff_trace.errors import HandoffTraceError
from handoff_trace.phrases import counted
from handoff_trace.results.run_info import RunInfo
from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.lines import Line
from handoff_tui.viewer.layout.stacking import Layout
from handoff_tui.viewer.layout.wrapping import paragraph
from handoff_tui.viewer.navigator import Position
from handoff_tui.viewer.pages import run_list
from handoff_tui.viewer.pages.run_list import RunRow
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.session import ViewerSession, is_large
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows


class RunsScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Open the run"),
        Binding("c", "app.compare", "compare", tooltip="Compare the run with another"),
        Binding("f", "filter", "filter", tooltip="Filter by name, pipeline, model, id or status"),
        Binding("s", "sort", "sort", tooltip="Sort by the next column"),
        Binding("S", "reverse", "Reverse the order", show=False),
    ]
    AUTO_FOCUS = "#runs"

    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session)
        self.runs: Rows[RunRow] = Rows("Runs", id="runs", key=lambda row: row.run.id)
        self._preview = PagePane(id="preview")
        self._obstacle = PagePane("The store", id="obstacle")
        self._filter = Input(placeholder="name, pipeline, model, id, status or “losses”", id="filter")
        self._by, self._descending = run_list.STARTED, True
        # By whether it is for large runs: one of those takes minutes, and must not hold up the rest.
        self._lanes = {large: Background(self) for large in (False, True)}
        self._busy: set[bool] = set()
        self._previewed: object = None
        self._problems: dict[str, str] = {}

    def panes(self) -> ComposeResult:
        yield self._obstacle
        yield self._filter
        yield self.runs
        yield self._preview

    def position(self) -> Position | None:
        return Position(self.runs.item.run.id) if self.runs.item else None

    def status(self) -> Line:
        return []

    def store_changed(self) -> None:
        self._problems.clear()
        self.list_runs()

    def list_runs(self) -> None:
        runs = list((self.session.runs or {}).values())
        rows = run_list.arranged(runs, self.session.summaries, self._filter.value, self._by, self._descending)
        self._obstacle.display = bool(problem := self.viewer.problem)
        if problem:
            self._obstacle.show(lambda width: paragraph(problem, width, "note"))
        self.set_class(not rows, "-empty")
        self.runs.show(rows, run_list.columns(rows, self._by, self._descending), run_list.cells, self._nothing)
        shown = f"{len(rows):,} of " if len(rows) < len(runs) else ""
        self.runs.retitle("Runs", shown + counted(len(runs), "run") if runs else "")
        self._describe(keep_place=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "back" or bool(self._filter.display)

    @on(Rows.Chosen)
    def action_open(self) -> None:
        if position := self.position():
            self.viewer.open_run(position.run_id)

    def action_back(self) -> None:
        self._filter.value, self._filter.display = "", False
        self.runs.focus()

    def action_filter(self) -> None:
        self._filter.display = True
        self._filter.focus()

    def action_sort(self) -> None:
        self._sort((self._by + 1) % len(run_list.FIELDS))

    def action_reverse(self) -> None:
        self._sort(self._by)

    @on(Rows.TitleClicked)
    def _title_clicked(self, message: Rows.TitleClicked) -> None:
        self._sort(message.column)

    @on(Input.Changed)
    def _filtered(self) -> None:
        self.list_runs()

    @on(Input.Submitted)
    def _filter_done(self) -> None:
        self._filter.display = bool(self._filter.value)
        self.runs.focus()

    @on(Rows.Moved)
    def _moved(self) -> None:
        self._describe()

    def _sort(self, by: int) -> None:
        starts_high = run_list.FIELDS[by].column.right or by == run_list.STARTED
        self._by, self._descending = by, not self._descending if by == self._by else starts_high
        self.list_runs()

    def _describe(self, *, keep_place: bool = False) -> None:
        if (row := self.runs.item) and (shown := (row.summary, self.session.version(row.run.id))) != self._previewed:
            self._previewed, run = shown if row.summary else None, row.summary
            spans = counted(row.run.spans, "span")
            waiting = self._problems.get(row.run.id) or f"Reading {spans}… n finds the first loss without waiting."
            height = self.app.size.height

            def page(width: int) -> Layout:
                if run is None:
                    return paragraph(waiting, width, "muted")
                from handoff_tui.viewer.pages.preview import preview

                return preview(self.session, run, width, height)

            hint = "n shows what was lost" if run and run.losses else ""
            self._preview.show(page, row.run.name, hint, keep_place=keep_place, at_top=True)
        # A thread at work would hold up the frame.
        self.call_after_refresh(self._read_next)

    def _read_next(self) -> None:
        """The chosen run, then the smallest. Those out of view are left, unless the order or filter needs them."""
        if not self.is_current:
            return
        if self._by != run_list.STARTED or self._filter.value:
            wanted = list((self.session.runs or {}).values())
        else:
            near = max(self.runs.cursor - self.app.size.height, 0)
            wanted = [row.run for row in self.runs.items[near : self.runs.cursor + self.app.size.height]]
        chosen = self.runs.item and self.runs.item.run.id
        stale = [run for run in wanted if self._is_stale(run)]
        stale.sort(key=lambda run: (run.id in self.session.summaries, run.id != chosen, run.spans))
        for run in stale:
            if is_large(run) not in self._busy:
                self._busy.add(is_large(run))
                self._lanes[is_large(run)].run(partial(self._read, run), partial(self._was_read, run))

    def _is_stale(self, run: RunInfo) -> bool:
        return run.id not in self._problems and self.session.current_summary(run) is None

    def _read(self, run: RunInfo) -> str | None:
        """Why the run cannot be read, if it cannot. Called in a thread."""
        try:
            self.session.summary(run)
        except (HandoffTraceError, OSError, RecursionError) as error:
            return f"This run cannot be read: {error}"
        return None

    def _was_read(self, run: RunInfo, problem: str | None) -> None:
        self._busy.discard(is_large(run))
        if problem:
            self._problems[run.id] = problem
        if self.is_current:
            self.list_runs()

    def _nothing(self, width: int) -> Layout:
        if self.viewer.problem and not self.session.runs:
            return paragraph("No run can be read just now. The viewer keeps trying.", width, "muted")
        if self.session.runs is None:
            return paragraph("Reading the store…", width, "muted")
        if self.session.runs:
            return paragraph("No run matches. Press escape to clear the filter.", width, "muted")
        return run_list.empty_store(self.session.store.folder, self.viewer.listening, width)
