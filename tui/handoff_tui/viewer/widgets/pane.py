"""What the scrolling panes share: a frame with a title, and arrow and vim keys."""

import re
from collections.abc import Sequence
from typing import ClassVar

from rich.style import Style
from textual import events, on
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.filter import ANSIToTruecolor, LineFilter
from textual.geometry import Region, Size
from textual.reactive import Reactive
from textual.scroll_view import ScrollView
from textual.strip import Strip

from handoff_tui.viewer.layout.lines import Line, label
from handoff_tui.viewer.theme import paint
from handoff_tui.wording import one_line

_PLACE = re.compile(r"\.\w+:\d+$")


class Pane(ScrollView, can_focus=True, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("pagedown,ctrl+d", "page(1)", "Page down", show=False),
        Binding("pageup,ctrl+u", "page(-1)", "Page up", show=False),
        Binding("home,g", "edge(-1)", "To the top", show=False),
        Binding("end,G", "edge(1)", "To the end", show=False),
    ]

    # Without Textual's layout of the whole screen at each change, which costs more than drawing the pane.
    virtual_size = Reactive(Size(0, 0))

    def __init__(self, title: str = "", *, id: str) -> None:
        super().__init__(id=id, classes="pane")
        self._base, self._subtitle = Style(), ""
        self.retitle(title)

    def retitle(self, title: str, subtitle: str = "") -> None:
        self.border_title = Content(label(title)[0]) if title else None
        self._subtitle = one_line(subtitle)
        self._fit_subtitle()

    @on(events.Resize)
    def _fit_subtitle(self) -> None:
        """Textual would cut off a path's file and line."""
        text, room = self._subtitle, self.size.width - 4
        if len(text) > room > 0 and _PLACE.search(text):
            text = f"…{text[1 - room :]}"
        self.border_subtitle = Content(text) if text else None

    @property
    def text_width(self) -> int:
        """Without the scrollbar, and a space before it."""
        return max(self.size.width - 2, 1)

    def watch_virtual_size(self, size: Size) -> None:
        self.vertical_scrollbar.window_virtual_size = size.height
        if self.scroll_y > self.max_scroll_y:
            self.scroll_y = self.max_scroll_y
        self.refresh(layout=self.styles.is_auto_height)

    def get_line_filters(self) -> Sequence[LineFilter]:
        """The themes name their colours in full, so there are no ANSI ones to translate."""
        return [each for each in super().get_line_filters() if not isinstance(each, ANSIToTruecolor)]

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base = self.rich_style
        return super().render_lines(crop)

    def painted(self, line: Line, row_role: str = "") -> Strip:
        return paint(line, self.size.width, self.app.theme, self._base, row_role)

    def action_move(self, lines: int) -> None:
        self.scroll_to(y=self.scroll_offset.y + lines, animate=False)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.size.height - 2, 1))

    def action_edge(self, direction: int) -> None:
        self.action_move(direction * self.virtual_size.height)
