"""The viewer: which screen is in front, and the keys that work on all of them."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from importlib import import_module
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from handoff_trace.errors import InputError
from handoff_trace.model.findings import Analysis, Handoff
from handoff_trace.phrases import counted
from handoff_tui.viewer import outside, theme
from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.lines import Line
from handoff_tui.viewer.losses import LossKeys
from handoff_tui.viewer.navigator import Position
from handoff_tui.viewer.pages.code import Code
from handoff_tui.viewer.screens.base import WIDE, ViewerScreen
from handoff_tui.viewer.screens.runs import RunsScreen
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.wording import visible

if TYPE_CHECKING:
    from handoff_trace.results.flow import FlowEdge

_POLL_SECONDS = 0.25


class Viewer(App[None], inherit_bindings=False):
    TITLE = "handoff-trace"
    CSS_PATH = "viewer.tcss"
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+q", "quit", "Quit", show=False, priority=True)]
    ALLOW_SELECT = False

    def __init__(
        self,
        session: ViewerSession,
        run_id: str | None = None,
        at_first_loss: bool = False,
        listening: str | None = None,
        notices: SimpleQueue[str] | None = None,
    ) -> None:
        starting_theme = theme.starting_theme()
        super().__init__(ansi_color=starting_theme == theme.PLAIN or None)
        for each in theme.themes():
            self.register_theme(each)
        self.theme = starting_theme
        self.session, self.listening = session, listening
        self.problem: str | None = None
        self.home = RunsScreen(session)
        self._opening: tuple[str | None, bool] | None = run_id, at_first_loss
        self._loss_keys = LossKeys(self.home, lambda: self.front)
        self._polling = Background(self, self._unreadable, "poll")
        self._fetching = Background(self)
        self._exporting = Background(self, networked=True)
        self._notices = notices

    def get_default_screen(self) -> Screen[None]:
        return self.home

    def get_key_display(self, binding: Binding) -> str:
        """Few fonts have the symbol that Textual uses for enter."""
        return "enter" if binding.key == "enter" else super().get_key_display(binding)

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"line": "gray", "quiet": "gray"}

    def on_mount(self) -> None:
        self._poll()
        self.set_interval(_POLL_SECONDS, self._poll)

    def on_unmount(self) -> None:
        self.session.close()

    @property
    def front(self) -> ViewerScreen:
        """The screen in front, or behind the dialog that is."""
        return next(screen for screen in reversed(self.screen_stack) if isinstance(screen, ViewerScreen))

    @property
    def has_looked(self) -> bool:
        """Whether the first reading of the store has ended, well or not."""
        return self._opening is None or self.problem is not None

    def activity(self) -> Line:
        if self._loss_keys.is_looking:
            return [("looking for a loss…", "accent")]
        if self.problem:
            return [("! store held or unreadable", "note")]
        return [(f"● listening on {self.listening}", "good")] if self.listening else []

    def say(self, message: str) -> None:
        self.clear_notifications()
        self.notify(visible(message), markup=False)

    def open_run(self, run_id: str) -> None:
        from handoff_tui.viewer.screens.run import RunScreen

        self.push_screen(RunScreen(self.session, run_id))

    def open_trace(
        self, run_id: str, trace_id: str, at: str | None = None, sought: re.Pattern[str] | None = None
    ) -> None:
        from handoff_tui.viewer.screens.trace import TraceScreen

        self.push_screen(TraceScreen(self.session, run_id, trace_id, at, sought))

    def open_history(self, run_id: str, trace_id: str, key: str | None = None) -> None:
        from handoff_tui.viewer.screens.history import HistoryScreen

        self.push_screen(HistoryScreen(self.session, run_id, trace_id, key))

    def open_why(self, run_id: str, trace_id: str, facts: Sequence[str] = ()) -> None:
        from handoff_tui.viewer.screens.why import WhyScreen

        self.push_screen(WhyScreen(self.session, run_id, trace_id, facts))

    def open_timeline(self, run_id: str, trace_id: str) -> None:
        from handoff_tui.viewer.screens.timeline import TimelineScreen

        self.push_screen(TimelineScreen(self.session, run_id, trace_id))

    def open_prompt(self, run_id: str, trace_id: str, call_id: str) -> None:
        from handoff_tui.viewer.screens.prompt import PromptScreen

        self.push_screen(PromptScreen(self.session, run_id, trace_id, call_id))

    def open_edge(self, run_id: str, edge: "FlowEdge") -> None:
        from handoff_trace.results.flow import NOBODY, handoff_along

        def load() -> tuple[Analysis, Handoff]:
            analysis = self.session.analysis(run_id, edge.example)
            if (handoff := handoff_along(edge, analysis)) is None:
                raise InputError("The trace has grown since, and this is gone from it.")
            return analysis, handoff

        if edge.fault:
            self.open_diff(Position(run_id, edge.fault.first.trace_id, edge.fault.first.handoff_id))
        elif edge.consumer == NOBODY:
            self.open_history(run_id, edge.example, edge.producer)
        else:
            self._fetching.run(load, lambda found: self.show_diff(*found))

    def open_diff(self, at: Position) -> None:
        def load() -> tuple[Analysis, Handoff]:
            analysis = self.session.analysis(at.run_id, at.trace_id or "")
            if (handoff := analysis.handoff(at.handoff_id or "")) is None:
                raise InputError("The trace has grown since, and this is gone from it.")
            return analysis, handoff

        self._fetching.run(load, lambda found: self.show_diff(*found))

    def show_diff(self, analysis: Analysis, handoff: Handoff) -> None:
        from handoff_tui.viewer.pages.handoff import HandoffInTrace
        from handoff_tui.viewer.screens.diff import DiffScreen

        shown = HandoffInTrace(analysis, handoff)
        if isinstance(self.screen, DiffScreen):
            self.screen.show(shown)
        else:
            self.push_screen(DiffScreen(self.session, shown))

    def edit(self, code: Code | None) -> None:
        if place := code and code.place:
            outside.open_file(self, "EDITOR", *place)
        else:
            self.say(
                f"{code.source} is no source file on this machine." if code else "No line of code is known for this."
            )

    def action_loss(self, direction: int) -> None:
        if self._opening:
            self._opening = self._opening[0], True
        elif start := self.front.position():
            self._loss_keys.move(start, direction)

    def action_search(self) -> None:
        from handoff_tui.viewer.screens.search import SearchScreen

        position = self.front.position()
        self.push_screen(SearchScreen(self.session, position.run_id if position else None))

    def action_compare(self) -> None:
        from handoff_tui.viewer.screens.compare import choose_and_compare

        if position := self.front.position():
            choose_and_compare(self.front, position.run_id)

    def action_help(self) -> None:
        from handoff_tui.viewer.keymap import help_sections
        from handoff_tui.viewer.screens.dialogs import HelpScreen

        self.push_screen(HelpScreen(help_sections(type(self.front))))

    def action_copy(self) -> None:
        def copy(text: str) -> None:
            self.copy_to_clipboard(text)
            self.say(f"Copied {counted(len(text), 'character')}. If your terminal refuses, p opens them in a pager.")

        self._fetching.run(self.front.text, copy)

    def action_open_in(self, variable: str) -> None:
        self._fetching.run(self.front.text, lambda text: outside.open_text(self, variable, text))

    def action_export(self) -> None:
        from handoff_tui.viewer.screens.dialogs import QuestionScreen

        if (position := self.front.position()) is None:
            return
        run_id, name = position.run_id, self.front.run_name(position.run_id)

        def answered(is_agreed: bool | None) -> None:
            if is_agreed:
                self.say(f"Sending {name}…")
                self._exporting.run(lambda: outside.export(self.session, run_id), self.say)

        def ask(endpoint: str) -> None:
            self.push_screen(QuestionScreen(f"Send {name}, with its prompts and replies, to {endpoint}?"), answered)

        self._fetching.run(outside.endpoint, ask)

    def action_switch_theme(self) -> None:
        if self.theme == theme.PLAIN:
            self.say("NO_COLOR is set, so the terminal's own colours are used.")
        else:
            self.theme = theme.LIGHT if self.theme == theme.DARK else theme.DARK

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        from handoff_tui.viewer.keymap import palette_commands

        return palette_commands(self, screen)

    def _poll(self) -> None:
        while self._notices and not self._notices.empty():
            self.notify(visible(self._notices.get()), markup=False, timeout=8)
        if not self._polling.busy:
            self._polling.run(lambda: (self.session.refresh(), self.session.store.notices()), self._polled)

    def _polled(self, news: tuple[bool, list[str]]) -> None:
        (changed, notices), obstacle = news, self.session.store.obstacle
        for notice in notices:
            if notice != obstacle or self.screen is not self.home:
                self.notify(visible(notice), severity="warning", markup=False, timeout=15)
        if not changed and obstacle == self.problem and not self._opening:
            return
        self.problem = obstacle
        self.front.store_changed()
        self.front.repaint_bars()
        if self._opening:
            (run_id, at_first_loss), self._opening = self._opening, None
            # The other screens load once the list is up, so that neither it nor the first key waits for them.
            load = partial(import_module, "handoff_tui.viewer.keymap")
            self.call_after_refresh(Background(self).run, load, lambda _: None)
            if run_id:
                self.home.runs.go_to(lambda row: row.run.id == run_id)
                self.open_run(run_id)
            if at_first_loss and (start := Position(run_id) if run_id else self.home.position()):
                self._loss_keys.move(start, 1)

    def _unreadable(self, message: str) -> None:
        if message != self.problem:
            if self.screen is not self.home:
                self.notify(message, severity="warning", markup=False, timeout=15)
            self.problem = message
            self.home.list_runs()
            self.front.repaint_bars()
