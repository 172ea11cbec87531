"""The limits on the way to a run's prompts that it did not reach."""

from collections.abc import Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from handoff_trace.model.findings import Limit
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.viewer.layout.columns import Column, fitted
from handoff_tui.viewer.layout.lines import Line, bar, label
from handoff_tui.viewer.navigator import Position
from handoff_tui.viewer.pages.code import Code
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows
from handoff_tui.wording import short_source

_COLUMNS = Column("code", 0, least=40), Column("longest so far", 0), Column("step", 0, least=10, optional=1)


class LimitsScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o,enter", "source", "edit", tooltip="Open the line of code in $EDITOR"),
    ]
    AUTO_FOCUS = "#limits"

    def __init__(self, session: ViewerSession, run: RunSummary) -> None:
        super().__init__(session)
        self._run = run
        self.limits: Rows[Limit] = Rows("Limits that were not reached, the nearest first", id="limits", key=id)
        self._lines = PagePane(id="code")

    def panes(self) -> ComposeResult:
        yield self.limits
        yield self._lines

    def on_mount(self) -> None:
        limits = self._run.limits
        self.limits.show(limits, fitted(_COLUMNS, list(map(_cells, limits))), _cells)

    def crumbs(self) -> Sequence[str]:
        return [self._run.info.name, "limits"]

    def position(self) -> Position:
        return Position(self._run.info.id)

    @on(Rows.Chosen)
    def action_source(self) -> None:
        self.viewer.edit(self._code)

    @on(Rows.Moved)
    def _moved(self) -> None:
        if code := self._code:
            self._lines.show(lambda width: code.layout(width, around=5), "Code", short_source(code.source))

    @property
    def _code(self) -> Code | None:
        limit = self.limits.item
        return Code(limit.source, self._run.info.start_ns, None, limit.expression) if limit else None


def _cells(limit: Limit) -> list[Line]:
    gauge = bar(limit.longest / max(limit.limit, 1), 10, "note")
    used = [*gauge, (f" {limit.longest:,} of {limit.limit:,} {limit.unit}", "")]
    return [[label(limit.expression, "bold")], used, [label(limit.step, "muted")] if limit.step else []]
