"""What the scrolling panes share: a frame with a title, and arrow and vim keys."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.scroll_view import ScrollView
from textual.strip import Strip

from handoff_tui.viewer.layout.lines import Line
from handoff_tui.viewer.theme import paint
from handoff_tui.wording import one_line


class Pane(ScrollView, can_focus=True, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("pagedown,ctrl+d", "page(1)", "Page down", show=False),
        Binding("pageup,ctrl+u", "page(-1)", "Page up", show=False),
        Binding("home,g", "edge(-1)", "To the top", show=False),
        Binding("end,G", "edge(1)", "To the end", show=False),
    ]

    def __init__(self, title: str = "", *, id: str) -> None:
        super().__init__(id=id, classes="pane")
        self.retitle(title)

    def retitle(self, title: str, subtitle: str = "") -> None:
        self.border_title = Content(one_line(title)) if title else None
        self.border_subtitle = Content(one_line(subtitle)) if subtitle else None

    @property
    def text_width(self) -> int:
        """One cell is always kept for the scrollbar, so that its coming and going moves no text."""
        return max(self.size.width - 1, 1)

    def painted(self, line: Line, row_role: str = "") -> Strip:
        return paint(line, self.size.width, self.app.theme, self.rich_style, row_role)

    def action_move(self, lines: int) -> None:
        self.scroll_to(y=self.scroll_offset.y + lines, animate=False)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.size.height - 2, 1))

    def action_edge(self, direction: int) -> None:
        self.action_move(direction * self.virtual_size.height)
