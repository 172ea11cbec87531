"""A key or an answer field through the steps of a trace."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.containers import Container

from handoff_trace.results.history import Moment, Tracked, history_of, tracked_values
from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.columns import Column
from handoff_tui.viewer.layout.lines import Line, label
from handoff_tui.viewer.layout.wrapping import paragraph
from handoff_tui.viewer.losses import Position
from handoff_tui.viewer.pages.history import history_layout
from handoff_tui.viewer.pages.values import spelled
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows

_COLUMNS = (Column("value", 30, least=10), Column("kind", 6), Column("changes", 7, right=True))
_NOTHING = "This trace has no named values: no handoff with a key, no step with a dict for a payload, and no grades."


@dataclass(frozen=True, slots=True)
class _History:
    value: Tracked
    moments: list[Moment]


class HistoryScreen(ViewerScreen):
    AUTO_FOCUS = "#values"

    def __init__(self, session: ViewerSession, run_id: str, trace_id: str, key: str | None) -> None:
        super().__init__(session)
        self._run_id, self._trace_id, self._key = run_id, trace_id, key
        self.values: Rows[_History] = Rows("Values", id="values", key=lambda history: history.value)
        self._steps = PagePane(id="steps")
        self._reading = Background(self)
        self._trace_name = "…"

    def panes(self) -> ComposeResult:
        yield Container(self.values, self._steps, classes="split")

    def crumbs(self) -> Sequence[str]:
        return [self.run_name(self._run_id), self._trace_name, "history"]

    def position(self) -> Position:
        return Position(self._run_id, self._trace_id)

    def text(self) -> str:
        moments = self.values.item.moments if self.values.item else []
        return "\n\n".join(f"[{m.step or 'trace'} {m.action}]\n{spelled(m.value)}" for m in moments if m.changed)

    def store_changed(self) -> None:
        self._reading.run(self._load, self._show)

    @on(Rows.Moved)
    def _moved(self) -> None:
        self._describe()

    @on(Rows.Chosen)
    def _chosen(self) -> None:
        self._steps.focus()

    def _load(self) -> tuple[str, list[_History]]:
        analysis = self.session.analysis(self._run_id, self._trace_id)
        histories = [_History(value, history_of(analysis, value)) for value in tracked_values(analysis)]
        return analysis.trace.task or analysis.trace.root.name, histories

    def _show(self, loaded: tuple[str, list[_History]]) -> None:
        self._trace_name, histories = loaded
        self.values.show(histories, _COLUMNS, _cells, lambda width: paragraph(_NOTHING, width, "muted"))
        if self._key:
            self.values.go_to(lambda history: history.value == Tracked(self._key or "", "key"))
            self._key = None
        self._describe(keep_place=True)
        self.repaint_bars()

    def _describe(self, *, keep_place: bool = False) -> None:
        if history := self.values.item:
            page, title = partial(history_layout, history.moments), f"{history.value.name}, step by step"
            self._steps.show(page, title, keep_place=keep_place, at_top=True)


def _cells(history: _History) -> list[Line]:
    changes = max(sum(moment.changed for moment in history.moments) - 1, 0)
    return [
        [label(history.value.name, "bold")],
        [(history.value.kind, "muted")],
        [(str(changes), "" if changes else "muted")],
    ]
