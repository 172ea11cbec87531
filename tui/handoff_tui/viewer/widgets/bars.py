"""Single lines: where you are, the keys that work here, and the hops of a handoff."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual import events
from textual.strip import Strip
from textual.widget import Widget

from handoff_tui.viewer.layout.lines import Line, fit, width_of
from handoff_tui.viewer.theme import paint


class BarItem(NamedTuple):
    line: Line
    # What a click on it runs.
    action: str = ""


class Bar(Widget):
    """Parts from the left, and a line at the right edge. The content is asked for at each paint, with the width."""

    def __init__(self, content: Callable[[int], tuple[Sequence[BarItem], BarItem]], *, id: str) -> None:
        super().__init__(id=id)
        self._content = content

    def render_line(self, y: int) -> Strip:
        parts, right = self._content(self.size.width)
        left = fit([piece for part in parts for piece in part.line], max(self.size.width - width_of(right.line), 0))
        return paint([*left, *right.line], self.size.width, self.app.theme, self.rich_style)

    async def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        parts, clicked = self._content(self.size.width)
        if offset.x < self.size.width - width_of(clicked.line):
            edge = 0
            clicked = next((part for part in parts if offset.x < (edge := edge + width_of(part.line))), BarItem([]))
        if clicked.action:
            await self.screen.run_action(clicked.action)
