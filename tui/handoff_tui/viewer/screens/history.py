"""The values of a trace, and where each went."""

from collections.abc import Iterator, Sequence
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.containers import Container

from handoff_trace.phrases import some_of
from handoff_trace.results.flow import is_drawn_as
from handoff_trace.results.history import Delivery, History, Moment, histories
from handoff_tui.viewer.layout.columns import Column, fitted
from handoff_tui.viewer.layout.lines import Line, joined, label
from handoff_tui.viewer.layout.stacking import GAP, Layout, Margin, Stack
from handoff_tui.viewer.layout.wrapping import hanging, paragraph
from handoff_tui.viewer.pages.marks import grade_mark, trace_name
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.pages.text_diff import text_diff
from handoff_tui.viewer.screens.base import OfTrace
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows
from handoff_tui.wording import percent

_HISTORY_COLUMNS = Column("from", 0, least=14), Column("values", 0, True), Column("went to", 0, least=12)
_RAIL: Line = [("│ ", "faint")]

_NOTHING = "No value was recorded in this trace."


class HistoryScreen(OfTrace):
    AUTO_FOCUS = "#values"

    def __init__(self, session: ViewerSession, run_id: str, trace_id: str, key: str | None) -> None:
        """It starts on the key of that name, or else on a value of the producer of that name."""
        super().__init__(session, run_id, trace_id)
        self._key = key
        self.values: Rows[History] = Rows("Values", id="values", key=lambda history: (history.name, history.kind))
        self._steps = PagePane(id="steps")
        self._trace_name = "…"

    def panes(self) -> ComposeResult:
        yield Container(self.values, self._steps, classes="split")

    def crumbs(self) -> Sequence[str]:
        return [self.run_name(self.run_id), self._trace_name, "values"]

    def text(self) -> str:
        moments = self.values.item.moments if self.values.item else []
        return "\n\n".join(f"[{moment.step or 'input'}]\n{moment.text}" for moment in moments)

    def store_changed(self) -> None:
        self.reading.run(self._load, self._show)

    @on(Rows.Moved)
    def _moved(self) -> None:
        self._describe()

    @on(Rows.Chosen)
    def _chosen(self) -> None:
        self._steps.focus()

    def _load(self) -> tuple[str, list[History]]:
        analysis = self.read_analysis()
        return trace_name(analysis.trace), histories(analysis)

    def _show(self, loaded: tuple[str, list[History]]) -> None:
        self._trace_name, found = loaded
        columns = fitted(_HISTORY_COLUMNS, list(map(_history_cells, found)))
        self.values.show(found, columns, _history_cells, lambda width: paragraph(_NOTHING, width, "muted"))
        key, self._key = self._key, None
        if key and not self.values.go_to(lambda history: (history.name, history.kind) == (key, "key")):
            own = [each for each in found if any(is_drawn_as(moment.step, key) for moment in each.moments)]
            worst = min(own, key=lambda each: not any(moment.is_troubled for moment in each.moments), default=None)
            self.values.go_to(lambda history: history is worst)
        self._describe(keep_place=True)
        self.repaint_bars()

    def _describe(self, *, keep_place: bool = False) -> None:
        if history := self.values.item:
            self._steps.show(partial(_history_layout, history), history.name, keep_place=keep_place)


def _history_cells(history: History) -> list[Line]:
    deliveries = [delivery for moment in history.moments for delivery in moment.deliveries if _has_come(delivery)]
    lossy = {delivery.consumer for moment in history.moments for delivery in moment.deliveries if delivery.lossy}
    went: list[Line] = [[label(f"✗ {name or 'output'}", "loss")] for name in sorted(lossy, key=str)]
    went += [[("○ nobody", "note")]] * any(moment.unused for moment in history.moments)
    went += [[label(name or "output")] for name in dict.fromkeys(d.consumer for d in deliveries) if name not in lossy]
    went += [[("the program's code", "muted")]] * any(moment.is_acted_on for moment in history.moments)
    kind = {"answer": " (graded)", "key": " (key)", "source": ""}[history.kind]
    return [
        [label(history.name, "bold"), (kind, "muted")],
        [(f"{len(history.moments):,}", "")],
        joined(went, (", ", "")),
    ]


def _has_come(delivery: Delivery) -> bool:
    return delivery.share > 0 and not delivery.is_unread


def _history_layout(history: History, width: int) -> Layout:
    return Stack(_moment(moment, history, width) for moment in history.moments)


def _moment(moment: Moment, history: History, width: int) -> Layout:
    title: Line = [(moment.step or ("result" if history.kind == "answer" else "input"), "bold")]
    if moment.correct is not None:
        mark, role = grade_mark(moment.correct)
        title.append((f"  {mark} {'right' if moment.correct else 'wrong'}", role))
    if moment.before == moment.text:
        title.append(("  unchanged", "muted"))
        body: list[Layout] = []
    elif moment.before is None:
        body = [paragraph(moment.text, width - 2)]
    else:
        body = [text_diff(moment.before, moment.text, Sides(width - 2, unified=True))]
    head = Margin(hanging([], title, width - 2), [("● ", "accent")], stop=moment.is_troubled)
    return Stack([head, Margin(Stack([*_fates(moment, width - 2), *body, GAP]), _RAIL, _RAIL)])


def _fates(moment: Moment, width: int) -> Iterator[Layout]:
    if moment.deliveries:
        yield hanging([("→ ", "muted")], joined(list(map(_delivery, moment.deliveries)), (", ", "muted")), width)
    if moment.unused:
        keys = [key for key in moment.unused if key]
        what = some_of(keys, 12) if keys else "a part of it" if any(d.share for d in moment.deliveries) else "it"
        yield hanging([("○ ", "note")], [(f"{what} reached nobody", "note")], width)


def _delivery(delivery: Delivery) -> Line:
    name, share = delivery.consumer or "output", percent(delivery.share)
    if delivery.lossy:
        return [(f"{name} ✗ {share}", "loss bold")]
    if delivery.is_unread:
        return [(f"{name} (not in its prompt)", "muted")]
    return [(f"{name} ", "accent"), (share, "good" if delivery.share == 1 else "muted")]
