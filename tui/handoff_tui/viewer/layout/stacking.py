"""Lines laid out for a width. A layout knows its height at once and builds a line only when it is shown."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Protocol

from handoff_tui.viewer.layout.lines import Line, fit, plain, width_of


class Layout(Protocol):
    height: int

    def line(self, y: int) -> Line: ...

    def stops(self) -> Iterator[int]:
        """The lines worth jumping to, such as the start of each change, in order."""

    def find(self, pattern: re.Pattern[str]) -> int | None:
        """The first line that matches."""


# Lays its content out for a width.
Page = Callable[[int], Layout]


class Fixed:
    """Lines that are shown as they are."""

    def __init__(self, *lines: Line) -> None:
        self._lines = lines
        self.height = len(lines)

    def line(self, y: int) -> Line:
        return self._lines[y]

    def stops(self) -> Iterator[int]:
        return iter(())

    def find(self, pattern: re.Pattern[str]) -> int | None:
        return next((y for y, line in enumerate(self._lines) if pattern.search(plain(line))), None)


GAP = Fixed([])


class Stack:
    def __init__(self, layouts: Iterable[Layout]) -> None:
        self._layouts = [layout for layout in layouts if layout.height]
        self._tops = list(accumulate((layout.height for layout in self._layouts), initial=0))
        self.height = self._tops.pop()

    def line(self, y: int) -> Line:
        place = bisect_right(self._tops, y) - 1
        return self._layouts[place].line(y - self._tops[place])

    def stops(self) -> Iterator[int]:
        return (top + y for top, layout in zip(self._tops, self._layouts, strict=True) for y in layout.stops())

    def find(self, pattern: re.Pattern[str]) -> int | None:
        for top, layout in zip(self._tops, self._layouts, strict=True):
            if (y := layout.find(pattern)) is not None:
                return top + y
        return None


class Beside:
    """Two layouts with a rule between them."""

    def __init__(self, left: Layout, right: Layout, left_width: int) -> None:
        self._left, self._right, self._width = left, right, left_width
        self.height = max(left.height, right.height)

    def line(self, y: int) -> Line:
        left, right = (side.line(y) if y < side.height else [] for side in (self._left, self._right))
        return [*fit(left, self._width), (" │ ", "faint"), *right]

    def stops(self) -> Iterator[int]:
        return iter(list(self._left.stops()) or self._right.stops())

    def find(self, pattern: re.Pattern[str]) -> int | None:
        found = self._left.find(pattern)
        return self._right.find(pattern) if found is None else found


class Margin:
    """A layout behind a prefix: `first` on its first line, and `rest`, or else spaces, on the others."""

    def __init__(self, layout: Layout, first: Line, rest: Line | None = None, *, stop: bool = False) -> None:
        self._layout, self._first, self._rest, self._stop = layout, first, rest, stop
        self.height = layout.height

    def line(self, y: int) -> Line:
        prefix = self._first if y == 0 else self._rest or [(" " * width_of(self._first), "")]
        return [*prefix, *self._layout.line(y)]

    def stops(self) -> Iterator[int]:
        return iter((0,)) if self._stop else self._layout.stops()

    def find(self, pattern: re.Pattern[str]) -> int | None:
        return 0 if pattern.search(plain(self._first)) else self._layout.find(pattern)


def spaced(layouts: Sequence[Layout]) -> Layout:
    """The layouts with an empty line between each two."""
    return Stack([part for layout in layouts if layout.height for part in (GAP, layout)][1:])


def heading(title: Line, width: int) -> Layout:
    spare = width - width_of(title) - 1
    return Fixed([*title, (" " + "─" * spare, "faint")] if spare > 0 else fit(title, width))
