"""The consumer's LLM call again, with the lost text put back."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.stacking import GAP, Layout, Page, Stack, spaced
from handoff_tui.viewer.layout.wrapping import Wrapped, hanging, paragraph
from handoff_tui.viewer.navigator import Position
from handoff_tui.viewer.pages.handoff import HandoffInTrace
from handoff_tui.viewer.pages.marks import route_of
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.pages.text_diff import text_diff
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.page_pane import PagePane

if TYPE_CHECKING:
    from handoff_runners.resend import Resend, Resent


class ReplayScreen(ViewerScreen):
    """The model clients are imported in the threads that use them, since that takes a noticeable moment."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "send", "again", tooltip="Send the call again"),
        Binding("m", "choose_model", "model", tooltip="Send it to another model"),
    ]
    AUTO_FOCUS = "#replies"

    def __init__(self, session: ViewerSession, shown: HandoffInTrace) -> None:
        super().__init__(session)
        self._shown = shown
        self._replies = PagePane("The call again, with the lost text put back", id="replies")
        self._model = Input(placeholder="A model on the same server; empty for the recorded one", id="model")
        self._sending = Background(self, self._failed, networked=True)

    def panes(self) -> ComposeResult:
        yield self._model
        yield self._replies

    def on_mount(self) -> None:
        self.action_send()

    def crumbs(self) -> Sequence[str]:
        return [self.run_name(self._shown.analysis.trace.run_id), route_of(self._shown.handoff), "replay"]

    def position(self) -> Position:
        trace = self._shown.analysis.trace
        return Position(trace.run_id, trace.id, self._shown.handoff.id)

    def action_choose_model(self) -> None:
        self._model.display = True
        self._model.focus()

    @on(Input.Submitted)
    def action_send(self) -> None:
        self._model.display = False
        self._replies.focus()
        if not self._sending.busy:
            self._replies.show(lambda width: paragraph("Putting the text back…", width, "muted"))
            self._sending.run(self._plan, self._send)

    def _plan(self) -> "Resend":
        from handoff_runners.resend import plan_resend

        return plan_resend(self._shown.analysis, self._shown.handoff)

    def _send(self, resend: "Resend") -> None:
        from handoff_runners.resend import send_again

        model = self._model.value.strip() or None

        def ask() -> Page:
            resent = send_again(resend, model)
            return lambda width: _replies(resend, resent, width)

        self._replies.show(lambda width: _waiting(resend, model, width))
        self._sending.run(ask, lambda page: self._replies.show(page, at_top=True))

    def _failed(self, message: str) -> None:
        self._replies.show(
            lambda width: hanging(
                [("! ", "loss bold")],
                [(message, ""), ("\nPress m to name another model, or escape to go back.", "muted")],
                width,
            )
        )


def _waiting(resend: "Resend", model: str | None, width: int) -> Layout:
    asked = f"Waiting for {model or resend.model or 'the model'} at {resend.server}…"
    return spaced([paragraph(resend.how, width, "muted"), paragraph(asked, width, "accent")])


def _replies(resend: "Resend", resent: "Resent", width: int) -> Layout:
    sides = Sides(width, collapsed=False)
    titles = sides.differing(
        lambda room: Wrapped([("  with the prompt as it was", "bold")], room),
        lambda room: Wrapped([("  with the text put back", "bold"), (f" · {resent.model}", "muted")], room),
    )
    verdict = "The reply is the same." if resent.before == resent.after else "The reply changed."
    caveats = (hanging([("· ", "note")], [(caveat, "muted")], width) for caveat in resent.caveats)
    top = Wrapped([(f"{verdict} ", "bold"), (resend.how, "muted")], width)
    return Stack([top, *caveats, GAP, titles, text_diff(resent.before, resent.after, sides)])
