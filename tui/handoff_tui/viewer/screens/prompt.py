"""One prompt by origin: its text, the values that it holds, and those that existed by then and are not in it."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from handoff_trace.errors import InputError
from handoff_trace.model.findings import Analysis
from handoff_trace.model.ledger import Value
from handoff_trace.phrases import counted
from handoff_trace.results.prompts import Prompt, prompt_of, source_of
from handoff_trace.store.search import literal_pattern
from handoff_tui.reports.origins import amount, colours_of, gist, unit_of
from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.columns import Column, fitted
from handoff_tui.viewer.layout.lines import Line, label
from handoff_tui.viewer.layout.stacking import Fixed, Layout, Page
from handoff_tui.viewer.layout.wrapping import paragraph
from handoff_tui.viewer.pages.prompt import Colours, PromptLayout, call_text, swatch
from handoff_tui.viewer.screens.base import OfTrace
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows
from handoff_tui.wording import number, percent


@dataclass(frozen=True, slots=True, eq=False)
class _Row:
    cells: list[Line]
    value: Value | None = None
    is_held: bool = True


class PromptScreen(OfTrace):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "follow", "to its producer", tooltip="Follow the text back to the span that produced it"),
        Binding("right_square_bracket", "call(1)", "calls", tooltip="Go to the next call", key_display="[ ]"),
        Binding("left_square_bracket", "call(-1)", "Go to the previous call", show=False),
    ]
    AUTO_FOCUS = "#sources"

    def __init__(self, session: ViewerSession, run_id: str, trace_id: str, call_id: str) -> None:
        super().__init__(session, run_id, trace_id)
        self._call_id = call_id
        self.sources: Rows[_Row] = Rows("Made of", id="sources", key=id)
        self._text = PagePane(id="prompt")
        self._following = Background(self)
        self._analysis: Analysis | None = None
        self._prompt: Prompt | None = None
        self._page: Page = lambda _: Fixed()

    def panes(self) -> ComposeResult:
        yield Container(self.sources, self._text, classes="split")

    def on_mount(self) -> None:
        self.reading.run(self._load, self._show)

    def crumbs(self) -> Sequence[str]:
        step = self._analysis.trace.name_of(self._prompt.call) if self._analysis and self._prompt else "…"
        return [self.run_name(self.run_id), f"prompt of {step}"]

    def text(self) -> str:
        return call_text(self._prompt.call) if self._prompt else ""

    def action_call(self, by: int) -> None:
        if ids := [call.id for call in self._analysis.trace.calls] if self._analysis else []:
            self._call_id = ids[max(min(ids.index(self._call_id) + by, len(ids) - 1), 0)]
            self.reading.run(self._load, self._show)

    @on(Rows.Chosen)
    def action_follow(self) -> None:
        if (value := self.sources.item.value if self.sources.item else None) is None:
            self.viewer.say("The program wrote this itself, so it has no producer.")
            return
        opening = literal_pattern(line[:40]) if (line := value.text.strip().partition("\n")[0]) else None
        show = partial(self.viewer.open_trace, self.run_id, at=value.span_id, sought=opening)
        self._following.run(partial(self._trace_of, value), show)

    @on(Rows.Moved)
    def _moved(self) -> None:
        if (row := self.sources.item) is None or not self._prompt or not self._analysis:
            return
        call, calls, whole = self._prompt.call, self._analysis.trace.calls, self._page
        if row.value and not row.is_held:
            title = f"From {source_of(row.value)}, and not in this prompt"
            self._text.show(partial(paragraph, row.value.text), title, counted(len(row.value.text), "character"))
            return

        def page(width: int) -> Layout:
            layout = copy.copy(whole(width))
            if isinstance(layout, PromptLayout):
                layout.chosen = row.value.id if row.value else None
            return layout

        tokens = "" if call.input_tokens is None else f"{number(call.input_tokens)} tokens"
        title = " · ".join(filter(None, ["Rebuilt prompt" if call.rebuilt else "Prompt", call.model, tokens]))
        self._text.show(page, title, f"call {[each.id for each in calls].index(call.id) + 1:,} of {len(calls):,}")

    def _trace_of(self, value: Value) -> str:
        """The value may be from an earlier turn. Called in a thread."""
        if self._analysis and value.span_id in self._analysis.trace.by_id:
            return self.trace_id
        turns = self.session.conversation(self.run_id, self.trace_id)
        return next((each.trace.id for each in turns if value.span_id in each.trace.by_id), self.trace_id)

    def _load(self) -> tuple[Analysis, Prompt, Colours, list[_Row]]:
        analysis = self.read_analysis()
        if (call := next((call for call in analysis.trace.calls if call.id == self._call_id), None)) is None:
            raise InputError("This call is no longer in the trace. Press escape to go back.")
        prompt, colours = prompt_of(analysis, call), colours_of([analysis])
        return analysis, prompt, colours, list(_rows(prompt, colours))

    def _show(self, loaded: tuple[Analysis, Prompt, Colours, list[_Row]]) -> None:
        self._analysis, self._prompt, colours, rows = loaded
        self._page = lru_cache(1)(partial(PromptLayout, self._prompt, colours))
        titles = Column("source", 0, least=12), Column(unit_of(self._prompt.call), 0, True), Column("arrived", 0, True)
        columns = fitted([*titles, Column("text", 0, least=8)], [r.cells for r in rows if len(r.cells) > 1])
        self.sources.show(rows, columns, lambda row: row.cells)
        self.sources.retitle("Made of", f"{len(absent):,} not in it" if (absent := self._prompt.absent) else "")
        lossy = self._prompt.lossy
        if not self.sources.go_to(lambda row: row.value is not None and row.value.id in lossy):
            self.sources.action_edge(-1)
        self._moved()
        self.repaint_bars()


def _rows(prompt: Prompt, colours: Colours) -> Iterator[_Row]:
    """A source is named, with its size, on the row of its first value."""
    held: dict[str, list[tuple[Value, int]]] = {}
    for value, chars in prompt.held:
        held.setdefault(source_of(value), []).append((value, chars))
    for source, size in prompt.sizes.items():
        shade, role = swatch(source, colours)
        head: list[Line] = [
            [(f"{shade} ", role), label(source, role, 28)],
            [(amount(prompt.call, size, prompt.sizes), "")],
        ]
        if source not in held:
            yield _Row([*head, [], []])
        for value, chars in held.get(source, ()):
            yield _Row([*head, _arrived(value, chars, prompt), [label(gist(value), "muted")]], value)
            head = [[], []]
    if prompt.absent or not prompt.sizes:
        yield _Row([[("Existed by then, and not in it:" if prompt.absent else "Nothing was recorded.", "note")]])
    for value in prompt.absent:
        name = label(f"○ {source_of(value)}", swatch(source_of(value), colours)[1], 30)
        yield _Row([[name], [], _arrived(value, 0, prompt), [label(gist(value), "muted")]], value, is_held=False)


def _arrived(value: Value, chars: int, prompt: Prompt) -> Line:
    share = percent(chars / max(len(value.text), 1))
    if value.id in prompt.lossy and chars < len(value.text):
        return [(f"✗ {share}", "loss bold")]
    return [(share, "good" if chars == len(value.text) else "muted")]
