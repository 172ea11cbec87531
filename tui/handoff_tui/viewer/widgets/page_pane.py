"""A pane that scrolls through a page."""

import re

from textual.geometry import Size
from textual.strip import Strip

from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.lines import Line
from handoff_tui.viewer.layout.stacking import Fixed, Layout, Page
from handoff_tui.viewer.widgets.pane import Pane

_LINES_ABOVE = 3
# In seconds. Most pages are ready by then, and are spared the round through a worker.
_PATIENCE = 0.01


class PagePane(Pane):
    def __init__(self, title: str = "", *, id: str) -> None:
        super().__init__(title, id=id)
        self.shown: Layout = Fixed()
        self._page: Page | None = None
        self._titles: tuple[str, ...] = ()
        self._laid_out_for = self._height = 0
        self._is_new = self._at_top = False
        self._sought: re.Pattern[str] | None = None
        self._stop = -1
        self._layouts = Background(self)

    def show(
        self,
        page: Page,
        *titles: str,
        keep_place: bool = False,
        sought: re.Pattern[str] | None = None,
        at_top: bool = False,
    ) -> None:
        """Lay the page out in a thread. A new page opens at what is `sought`, or else at its first stop.

        A title and subtitle go up together with their page, so that the pane is painted once.
        """
        self._page, self._titles, self._sought, self._at_top = page, titles, sought, at_top
        self._is_new |= not keep_place
        self._lay_out()

    def jump(self, direction: int) -> bool:
        """Go to the next or the previous stop; False if there is none."""
        top = self.scroll_offset.y
        here = self._stop if top <= self._stop < top + self.size.height else top
        stops = [y for y in self.shown.stops() if (y - here) * direction > 0]
        if stops:
            self._stop = stops[0 if direction > 0 else -1]
            self.scroll_to(y=self._stop - _LINES_ABOVE, animate=False)
        return bool(stops)

    def on_resize(self) -> None:
        # A panel above may grow after the page was placed, and must not push the stop out of sight.
        if self.size.height - 1 <= self._stop - self.scroll_offset.y < self._height:
            self.scroll_to(y=self._stop - _LINES_ABOVE, animate=False, force=True)
        self._height = self.size.height
        if self.text_width != self._laid_out_for:
            self._lay_out()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        line = self.shown.line(y) if y < self.shown.height else []
        return self.painted(_highlighted(line, self._sought) if self._sought else line)

    def _lay_out(self) -> None:
        page, titles, sought, width = self._page, self._titles, self._sought, self.text_width
        if page is None or not self.size.width:
            return
        self._laid_out_for = width

        def work() -> tuple[Layout, int]:
            layout = page(width)
            found = layout.find(sought) if sought else None
            if found is None:
                found = 0 if self._at_top else next(layout.stops(), 0)
            return layout, found

        self._layouts.run(work, lambda result: self._place(page, titles, *result), patience=_PATIENCE)

    def _place(self, page: Page, titles: tuple[str, ...], layout: Layout, first: int) -> None:
        if titles:
            self.retitle(*titles)
        self.shown = layout
        self.virtual_size = Size(0, layout.height)
        if self._is_new:
            self._is_new = page is not self._page
            self._stop = first
            in_sight = first < self.size.height - 1
            self.scroll_to(y=0 if in_sight else first - _LINES_ABOVE, animate=False, force=True)
        self.refresh()


def _highlighted(line: Line, sought: re.Pattern[str]) -> Line:
    pieces: Line = []
    for text, role in line:
        done = 0
        for match in sought.finditer(text):
            pieces += [(text[done : match.start()], role), (match.group(), "match")]
            done = match.end()
        pieces.append((text[done:], role))
    return pieces
