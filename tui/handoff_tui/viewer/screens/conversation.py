"""A conversation, turn by turn."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.columns import fitted
from handoff_tui.viewer.losses import Position
from handoff_tui.viewer.pages.turns import TURN_COLUMNS, TurnRow, turn_cells, turn_layout, turn_rows
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows
from handoff_tui.wording import counted


class ConversationScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Open the turn's trace"),
        Binding("c", "prompts", "context", tooltip="Show what the prompts of all turns are made of"),
    ]
    AUTO_FOCUS = "#turns"

    def __init__(self, session: ViewerSession, run_id: str, conversation: str, at: str) -> None:
        """`at` is the id of the trace to start on."""
        super().__init__(session)
        self._run_id, self._conversation, self._at = run_id, conversation, at
        self.turns: Rows[TurnRow] = Rows("Turns", id="turns", key=lambda turn: turn.analysis.trace.id)
        self._detail = PagePane(id="turn")
        self._reading = Background(self)
        self._version: Hashable = None

    def panes(self) -> ComposeResult:
        yield Container(self.turns, self._detail, classes="split")

    def crumbs(self) -> Sequence[str]:
        return [self.run_name(self._run_id), self._conversation]

    def position(self) -> Position:
        return Position(self._run_id, self.turns.item.analysis.trace.id if self.turns.item else self._at)

    def store_changed(self) -> None:
        if (version := self.session.version(self._run_id)) != self._version:
            self._version = version
            self._reading.run(self._load, self._show)

    @on(Rows.Chosen)
    def action_open(self) -> None:
        if turn := self.turns.item:
            self.viewer.open_trace(self._run_id, turn.analysis.trace.id)

    def action_prompts(self) -> None:
        self.viewer.open_prompts(self._run_id, [turn.analysis.trace.id for turn in self.turns.items])

    @on(Rows.Moved)
    def _moved(self) -> None:
        if turn := self.turns.item:
            self._detail.show(partial(turn_layout, turn), f"Turn {turn.number:,}")

    def _load(self) -> list[TurnRow]:
        run = self.session.run(self._run_id)
        ids = {each.trace_id for each in self.session.summary(run).outcomes if each.conversation == self._conversation}
        return turn_rows(list(self.session.results.scan(run, only=ids)))

    def _show(self, turns: list[TurnRow]) -> None:
        is_first = not self.turns.items
        self.turns.show(turns, fitted(TURN_COLUMNS, list(map(turn_cells, turns))), turn_cells)
        self.turns.retitle("Turns", counted(len(turns), "turn"))
        if is_first:
            self.turns.go_to(lambda turn: turn.analysis.trace.id == self._at)
