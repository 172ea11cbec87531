"""The prompts of a trace, or of the conversation that it is in, call by call."""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from handoff_trace.phrases import counted
from handoff_trace.results.prompts import Passage, Turn, prompts_over_time
from handoff_tui.reports.origins import amount, colours_of, doubts_about, unit_of
from handoff_tui.viewer.layout.columns import Column, widest
from handoff_tui.viewer.layout.lines import Line, joined, label
from handoff_tui.viewer.layout.stacking import Fixed, Layout, Stack, heading, spaced
from handoff_tui.viewer.layout.wrapping import Wrapped, hanging, paragraph
from handoff_tui.viewer.navigator import Position
from handoff_tui.viewer.pages.prompt import Colours, message_layout, swatch
from handoff_tui.viewer.screens.base import OfTrace
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows
from handoff_tui.wording import number

_BAR = 3


class TimelineScreen(OfTrace):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Open the prompt, coloured by origin"),
        Binding("full_stop", "next_change", "next ✂", tooltip="Go to the next call at which something left"),
    ]
    AUTO_FOCUS = "#calls"

    def __init__(self, session: ViewerSession, run_id: str, trace_id: str) -> None:
        super().__init__(session, run_id, trace_id)
        self.calls: Rows[Turn] = Rows("Prompts", id="calls", key=lambda turn: turn.call.id)
        self._detail = PagePane(id="turn")
        self._colours: Colours = {}
        self._version: Hashable = None

    def panes(self) -> ComposeResult:
        yield self.calls
        yield self._detail

    def crumbs(self) -> Sequence[str]:
        return [self.run_name(self.run_id), "prompts"]

    def position(self) -> Position:
        return Position(self.run_id, self.calls.item.trace_id if self.calls.item else self.trace_id)

    def store_changed(self) -> None:
        if (version := self.session.version(self.run_id)) != self._version:
            self._version = version
            self.reading.run(self._load, self._show)

    @on(Rows.Chosen)
    def action_open(self) -> None:
        if turn := self.calls.item:
            self.viewer.open_prompt(self.run_id, turn.trace_id, turn.call.id)

    def action_next_change(self) -> None:
        later = {turn.call.id for turn in self.calls.items[self.calls.cursor + 1 :] if _change_mark(turn)}
        if not self.calls.go_to(lambda turn: turn.call.id in later):
            self.viewer.say("Nothing leaves the prompt after this call.")

    @on(Rows.Moved)
    def _moved(self) -> None:
        if turn := self.calls.item:
            page = partial(_turn_layout, turn, self._colours)
            self._detail.show(page, f"Call {self.calls.cursor + 1:,}: {turn.step}")

    def _load(self) -> tuple[list[Turn], Colours]:
        analyses = list(self.session.conversation(self.run_id, self.trace_id))
        return list(prompts_over_time(analyses)), colours_of(analyses)

    def _show(self, loaded: tuple[list[Turn], Colours]) -> None:
        (turns, self._colours), is_first = loaded, not self.calls.items
        largest = max((turn.sizes.total() for turn in turns), default=0)
        marks = list(map(_change_mark, turns))
        columns = [
            Column("turn", 4 if turns and turns[-1].number > 1 else 0, right=True),
            Column("step", min(widest("step", [[label(turn.step)] for turn in turns]), 28), least=10),
            Column("tokens", 7 * any(turn.call.input_tokens is not None for turn in turns), right=True),
            Column("prompt, by source", 24, least=12, grows=True),
            Column("changes", widest("changes", marks) if any(marks) else 0, least=16),
        ]

        def cells(turn: Turn) -> list[Line]:
            bar = _size_bar(turn, self._colours, largest, self.calls.width_of_column(_BAR))
            tokens = number(turn.call.input_tokens)
            step = label(turn.step, swatch(turn.step, self._colours)[1] if turn.step in self._colours else "")
            return [[(str(turn.number), "muted")], [step], [(tokens, "muted")], bar, _change_mark(turn)]

        self.calls.show(turns, columns, cells, partial(paragraph, "No model was called.", role="muted"))
        rebuilt = " · rebuilt from a transcript" * any(turn.call.rebuilt for turn in turns)
        self.calls.retitle("Prompts", counted(len(turns), "call") + rebuilt)
        if is_first:
            self.calls.go_to(lambda turn: turn.trace_id == self.trace_id)


def _size_bar(turn: Turn, colours: Colours, largest: int, width: int) -> Line:
    """`largest` characters fill the width. The sources keep their order from one bar to the next."""
    sources = [*(source for source in turn.sizes if source not in colours), *colours]
    sizes = {source: turn.sizes[source] for source in sources if turn.sizes[source]}
    room = max(width - len(sizes), width // 2)
    edges = (round(total * room / (largest or 1)) for total in accumulate(sizes.values(), initial=0))
    shades = (swatch(source, colours) for source in sizes)
    return [
        (shade * max(end - start, 1), role) for (shade, role), (start, end) in zip(shades, pairwise(edges), strict=True)
    ]


def _change_mark(turn: Turn) -> Line:
    counts = {"summarised" if turn.summarised else "left": len(turn.left), "shortened": len(turn.shortened)}
    said = ", ".join(f"{count:,} {fate}" for fate, count in counts.items() if count)
    return joined(
        [[("✗ loss", "loss bold")] if turn.losses else [], [(f"✂ {said}", "note")] if said else []], (" ", "")
    )


def _turn_layout(turn: Turn, colours: Colours, width: int) -> Layout:
    call = turn.call
    sources = [
        [swatch(source, colours), label(f"\xa0{source}\xa0"), (amount(call, chars, turn.sizes), "muted")]
        for source, chars in turn.sizes.most_common()
    ]
    top = [Wrapped([*joined(sources, ("  ", "")), (f" {unit_of(call)}" * bool(sources), "muted")], width)]
    gone = "A summary replaced these" if turn.summarised else "These left the prompt here"
    said = [message_layout(message, width) for message in call.messages[-1:]]
    return spaced(
        [
            Stack([*top, *(paragraph(doubt, width, "note") for doubt in doubts_about(call))]),
            _values(gone, turn.left, colours, width),
            _values("These are shorter from here on", turn.shortened, colours, width),
            Stack([*said, *(message_layout(reply, width, "reply") for reply in call.replies)]),
        ]
    )


def _values(title: str, values: Sequence[Passage], colours: Colours, width: int) -> Layout:
    def lines() -> Iterable[Layout]:
        for value in values:
            name = label(f"{value.source}  ", swatch(value.source, colours)[1], 24)
            yield hanging([name], [(value.text, "")], width)

    return Stack([heading([(f"✂ {title}", "note bold")], width), *lines()]) if values else Fixed()
