"""Searching the payloads of every run, the present one first."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from handoff_trace.phrases import counted
from handoff_trace.store.reader import Store
from handoff_trace.store.search import Hit, literal_pattern, search
from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.columns import Column, widest
from handoff_tui.viewer.layout.lines import Line, label
from handoff_tui.viewer.layout.wrapping import paragraph
from handoff_tui.viewer.navigator import Position
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.session import ViewerSession, is_large
from handoff_tui.viewer.widgets.rows import Rows

_PAGE, _TEXT = 200, 3


class SearchScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Search, or open the match in its trace"),
        Binding("w", "why", "why", tooltip="Follow the text through the match's trace, to where it vanished"),
        Binding("slash", "again", "new search", tooltip="Change the text"),
        Binding("m", "more", "more", tooltip="List more matches"),
    ]
    AUTO_FOCUS = "Input"

    def __init__(self, session: ViewerSession, run_id: str | None) -> None:
        super().__init__(session)
        self.hits: Rows[Hit] = Rows("Matches", id="hits", key=lambda hit: (hit.trace_id, hit.span_id))
        self._field = Input(placeholder="Text to find in prompts, replies and payloads")
        self._run_id = run_id
        # Reads of one Store take turns, and a slow search should not hold up the others.
        self._store = Store(session.store.folder)
        self._searching = Background(self, self._failed)
        self._sought, self._limit, self._searches = "", _PAGE, 0

    def panes(self) -> ComposeResult:
        yield self._field
        yield self.hits

    def on_mount(self) -> None:
        self._list([], "Type a text and press enter. Case does not matter.")

    def crumbs(self) -> Sequence[str]:
        return ["search"]

    def position(self) -> Position | None:
        if hit := self.hits.item:
            return Position(hit.run_id, hit.trace_id)
        return Position(self._run_id) if self._run_id else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "more" or len(self.hits.items) >= self._limit

    def action_again(self) -> None:
        self._field.focus()

    def action_why(self) -> None:
        if hit := self.hits.item:
            self.viewer.open_why(hit.run_id, hit.trace_id, [self._sought])

    def action_more(self) -> None:
        self._limit *= 4
        self._start()

    @on(Rows.Chosen)
    def action_open(self) -> None:
        if hit := self.hits.item:
            self.viewer.open_trace(hit.run_id, hit.trace_id, hit.span_id, literal_pattern(self._sought))

    @on(Input.Submitted)
    def _submitted(self) -> None:
        if self._field.value:
            self._sought, self._limit = self._field.value, _PAGE
            self._list([], "Searching…")
            self.hits.focus()
            self._start()

    def _start(self) -> None:
        self._searches += 1
        newest_first = list(self.session.runs or {})[::-1]
        self._continue(sorted(newest_first, key=lambda run_id: run_id != self._run_id), [])

    def _continue(self, unsearched: list[str], found: list[Hit]) -> None:
        """One run at a time, so that matches show as they are found and the store is held briefly."""
        room, this_search = self._limit - len(found), self._searches
        if not unsearched or room <= 0:
            self._list(found, "No payload holds that text. Press / to change it.")
            total = counted(len(found), "span")
            self.hits.retitle("Matches", total if room > 0 else f"the first {total} · m lists more")
            self.repaint_bars()
            return

        def searched(hits: list[Hit]) -> None:
            if this_search == self._searches:
                if len(found) + len(hits) > len(self.hits.items):
                    self._list(found + hits, "")
                self._continue(unsearched[1:], found + hits)

        sought = self._sought
        self.hits.retitle("Matches", f"searching {counted(len(unsearched), 'more run')}…")
        self._searching.run(lambda: self._search(unsearched[0], sought, room), searched)

    def _search(self, run_id: str, text: str, limit: int) -> list[Hit]:
        """Each match is named by its task, or else by its trace's input. Called in a thread."""
        hits, run = search(self._store, run_id, text, limit), self.session.find(run_id)
        if not hits or not run or (is_large(run) and not self.session.current_summary(run)):
            return hits
        summary, wanted = self.session.summary(run), {hit.trace_id for hit in hits}
        outcomes = (summary.outcomes[place] for place, trace_id in enumerate(summary.trace_ids) if trace_id in wanted)
        names = {each.trace_id: each.task or " ".join(each.input.split()) for each in outcomes}
        return [replace(hit, trace_name=names.get(hit.trace_id) or hit.trace_name) for hit in hits]

    def _failed(self, message: str) -> None:
        self._list([], message)
        self.hits.retitle("Matches")

    def _list(self, hits: list[Hit], nothing: str) -> None:
        cells, most = [self._cells(hit) for hit in hits], self.app.size.width // 6
        columns = [
            Column(title, min(widest(title, [row[place] for row in cells]), most))
            for place, title in enumerate(("run", "task", "in"))
        ]
        self.hits.show(
            hits, [*columns, Column("text", 300, least=20)], self._cells, lambda w: paragraph(nothing, w, "muted")
        )

    def _cells(self, hit: Hit) -> list[Line]:
        # The match stays in view where the column is narrow.
        room = max(self.hits.width_of_column(_TEXT) - len(hit.match) - 1, 0) // 2 if self.hits.items else 0
        before = hit.before if len(hit.before) <= room + 1 else f"…{hit.before[len(hit.before) - room :]}"
        text = [label(before, "muted"), label(hit.match, "match"), label(hit.after, "muted")]
        return [[label(self.run_name(hit.run_id))], [label(hit.trace_name)], [label(hit.span_name, "bold")], text]
