"""What the prompts of a trace or a conversation are made of, call by call."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from handoff_trace.results.prompts import PromptMakeup, prompts_over_time
from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.columns import Column, widest
from handoff_tui.viewer.layout.lines import Line, label
from handoff_tui.viewer.layout.wrapping import paragraph
from handoff_tui.viewer.losses import Position
from handoff_tui.viewer.pages.prompts import LEGEND, context_mark, makeup_bar, prompt_layout
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows
from handoff_tui.wording import number

_BAR = 2


class PromptsScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Open the call in its trace"),
        Binding("full_stop", "next_change", "next change", tooltip="Go to the next call at which something left"),
    ]
    AUTO_FOCUS = "#calls"

    def __init__(self, session: ViewerSession, run_id: str, trace_ids: Sequence[str]) -> None:
        super().__init__(session)
        self._run_id, self._trace_ids = run_id, trace_ids
        self.calls: Rows[PromptMakeup] = Rows(id="calls", key=lambda prompt: prompt.call.id)
        self.calls.retitle("Prompts", LEGEND)
        self._detail = PagePane(id="prompt")
        self._reading = Background(self)

    def panes(self) -> ComposeResult:
        yield self.calls
        yield self._detail

    def crumbs(self) -> Sequence[str]:
        return [self.run_name(self._run_id), "context"]

    def position(self) -> Position:
        return Position(self._run_id, self.calls.item.trace_id if self.calls.item else None)

    def store_changed(self) -> None:
        analyses = (self.session.analysis(self._run_id, trace_id) for trace_id in self._trace_ids)
        self._reading.run(lambda: list(prompts_over_time(analyses)), self._show)

    @on(Rows.Chosen)
    def action_open(self) -> None:
        if prompt := self.calls.item:
            self.viewer.open_trace(self._run_id, prompt.trace_id, prompt.call.id)

    def action_next_change(self) -> None:
        later = {prompt.call.id for prompt in self.calls.items[self.calls.cursor + 1 :] if context_mark([prompt])}
        if not self.calls.go_to(lambda prompt: prompt.call.id in later):
            self.viewer.say("Nothing leaves the context after this call.")

    @on(Rows.Moved)
    def _moved(self) -> None:
        if prompt := self.calls.item:
            self._detail.show(partial(prompt_layout, prompt), f"Call {self.calls.cursor + 1:,}: {prompt.step}")

    def _show(self, prompts: list[PromptMakeup]) -> None:
        largest = max((sum(prompt.sizes.values()) for prompt in prompts), default=0)
        marks = [context_mark([prompt]) for prompt in prompts]
        columns = [
            Column("step", min(widest("step", [[label(prompt.step)] for prompt in prompts]), 24), least=10),
            Column("tokens", 7, right=True),
            Column("prompt", 24, least=12, grows=True),
            Column("messages", widest("messages", marks) if any(marks) else 0, least=16),
        ]

        def cells(prompt: PromptMakeup) -> list[Line]:
            bar = makeup_bar(prompt, largest, self.calls.width_of_column(_BAR))
            return [[label(prompt.step)], [(number(prompt.call.input_tokens), "muted")], bar, context_mark([prompt])]

        self.calls.show(prompts, columns, cells, partial(paragraph, "No model was called.", role="muted"))
