"""The consumer's LLM call again, with the lost text put back."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.blocks import Block, spaced
from handoff_tui.viewer.layout.wrapping import paragraph
from handoff_tui.viewer.losses import Position
from handoff_tui.viewer.pages.handoff import Passage
from handoff_tui.viewer.pages.marks import route_of
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.pages.text_diff import text_diff
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.session import Session
from handoff_tui.viewer.widgets.reader import Reader


class ReplayScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("r", "send", "again", tooltip="Send the call again")]

    def __init__(self, session: Session, passage: Passage) -> None:
        super().__init__(session)
        self._passage = passage
        self._replies = Reader("The call again, with the lost text put back", id="replies")
        self._sending = Background(self, self._say)

    def panes(self) -> ComposeResult:
        yield self._replies

    def on_mount(self) -> None:
        self.action_send()

    def crumbs(self) -> Sequence[str]:
        return [self.run_name(self._passage.analysis.trace.run_id), route_of(self._passage.handoff), "replay"]

    def position(self) -> Position:
        trace = self._passage.analysis.trace
        return Position(trace.run_id, trace.id, self._passage.handoff.id)

    def action_send(self) -> None:
        self._say("Waiting for the model…")
        self._sending.run(self._send, lambda replies: self._replies.show(lambda width: _diff(*replies, width)))

    def _send(self) -> tuple[str, str]:
        from handoff_runners.recall import plan_recall, send_recall

        recalled = send_recall(plan_recall(self._passage.analysis, self._passage.handoff))
        return recalled.before, recalled.after

    def _say(self, message: str) -> None:
        self._replies.show(lambda width: paragraph(message, width))


def _diff(before: str, after: str, width: int) -> Block:
    return spaced([text_diff(before, after, Sides(width, folded=False))])
