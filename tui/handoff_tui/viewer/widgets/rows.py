"""A pane with a table and a cursor."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.cache import LRUCache
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from handoff_tui.viewer.layout.columns import GUTTER, Column, row, share_width, titles
from handoff_tui.viewer.layout.lines import Line, fit, plain
from handoff_tui.viewer.layout.stacking import Fixed, Layout, Page
from handoff_tui.viewer.widgets.pane import Pane

T = TypeVar("T")
_MARKER = 2
# How far an item is followed when the list changes. The items of a long list can be costly to get at.
_NEAR = 2000


@dataclass
class _RowsMessage(Message):
    rows: "Rows[Any]"

    @property
    def control(self) -> "Rows[Any]":
        return self.rows


class Rows(Pane, Generic[T]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "choose", "open")]

    class Moved(_RowsMessage):
        """The cursor is on another item."""

    class Chosen(_RowsMessage):
        """Enter, or a click on the cursor's row."""

    @dataclass
    class TitleClicked(_RowsMessage):
        column: int

    def __init__(self, title: str = "", *, id: str, key: Callable[[T], Hashable]) -> None:
        super().__init__(title, id=id)
        self.items: Sequence[T] = ()
        self.cursor = 0
        self._key = key
        self._columns: Sequence[Column] = ()
        self._cells: Callable[[T], Sequence[Line]] = lambda _: ()
        self._widths: list[int] = []
        self._lines: LRUCache[int, Line] = LRUCache(256)
        self._empty: Page | None = None
        self._empty_layout: Layout = Fixed()

    @property
    def item(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def width_of_column(self, column: int) -> int:
        return self._widths[column]

    def as_text(self) -> str:
        """The whole table, with tabs between its cells."""
        lines = [titles(self._columns)] * self._header + [list(self._cells(item)) for item in self.items]
        return "\n".join("\t".join(map(plain, cells)) for cells in lines)

    def show(
        self,
        items: Sequence[T],
        columns: Sequence[Column],
        cells: Callable[[T], Sequence[Line]],
        empty: Page | None = None,
    ) -> None:
        """Replace the items. The cursor stays on the item that it was on. `empty` stands in for no items."""
        before, was_at = self.item, self.cursor
        self.items, self._columns, self._cells, self._empty = items, columns, cells, empty
        self.cursor = min(self.cursor, max(len(items) - 1, 0))
        if before is not None and items and self._key(items[self.cursor]) != self._key(before):
            wanted = self._key(before)
            near = range(max(self.cursor - _NEAR, 0), min(self.cursor + _NEAR, len(items)))
            self.cursor = next((place for place in near if self._key(items[place]) == wanted), self.cursor)
        self._measure()
        if self.cursor != was_at:
            self.scroll_to(y=self.scroll_offset.y + self.cursor - was_at, animate=False, force=True)
            self._reveal()
        if before is None or self.item is None or self._key(before) != self._key(self.item):
            self.post_message(self.Moved(self))

    def go_to(self, wanted: Callable[[T], bool]) -> bool:
        place = next((place for place, item in enumerate(self.items) if wanted(item)), None)
        if place is not None:
            self.action_move(place - self.cursor)
        return place is not None

    def action_move(self, lines: int) -> None:
        if not self.items:
            super().action_move(lines)
        elif (place := max(min(self.cursor + lines, len(self.items) - 1), 0)) != self.cursor:
            was_at, self.cursor = self.cursor, place
            self._reveal()
            for changed in (was_at, place):
                self.refresh_line(changed + self._header)
            self.post_message(self.Moved(self))

    def action_choose(self) -> None:
        if self.items:
            self.post_message(self.Chosen(self))

    def on_resize(self) -> None:
        self._measure()
        self._reveal()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None or not self.items:
            return
        if offset.y < self._header:
            edge = _MARKER
            for column, width in enumerate(self._widths):
                if width and offset.x < (edge := edge + width + GUTTER):
                    self.post_message(self.TitleClicked(self, column))
                    return
        elif (place := self.scroll_offset.y + offset.y - self._header) == self.cursor:
            self.action_choose()
        elif place < len(self.items):
            self.action_move(place - self.cursor)

    def render_line(self, y: int) -> Strip:
        if not self.items:
            y += self.scroll_offset.y
            return self.painted(self._empty_layout.line(y) if y < self._empty_layout.height else [])
        if y < self._header:
            return self.painted([(" " * _MARKER, ""), *row(self._columns, self._widths, titles(self._columns))])
        place = self.scroll_offset.y + y - self._header
        if place >= len(self.items):
            return self.painted([])
        if (line := self._lines.get(place)) is None:
            cells = self._cells(self.items[place])
            # A lone cell takes the whole row.
            line = (
                fit(cells[0], self.text_width - _MARKER) if len(cells) == 1 else row(self._columns, self._widths, cells)
            )
            self._lines[place] = line
        if place != self.cursor:
            return self.painted([(" " * _MARKER, ""), *line])
        return self.painted([("› ", "accent bold"), *line], "cursor" if self.has_focus else "resting")

    @property
    def _header(self) -> int:
        return int(any(column.title for column in self._columns))

    def _measure(self) -> None:
        self._lines.clear()
        self._widths = share_width(self._columns, self.text_width - _MARKER)
        self._empty_layout = self._empty(self.text_width) if self._empty and not self.items else Fixed()
        self.virtual_size = Size(0, len(self.items) + self._header if self.items else self._empty_layout.height)
        self.refresh()

    def _reveal(self) -> None:
        if room := max(self.size.height - self._header, 0):
            top = max(min(self.scroll_offset.y, self.cursor), self.cursor - room + 1)
            self.scroll_to(y=top, animate=False, force=True)
