"""Sharing a width among the columns of a table."""

from collections.abc import Sequence
from dataclasses import dataclass

from handoff_tui.viewer.layout.blocks import Block, Fixed
from handoff_tui.viewer.layout.lines import Line, fit, width_of

GUTTER = 2


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    # The width that it would like.
    width: int
    right: bool = False
    # How far it may shrink; None for not at all.
    least: int | None = None
    # Where the columns do not fit, the one with the highest number is left out first. 0 always stays.
    optional: int = 0


def share_width(columns: Sequence[Column], width: int) -> list[int]:
    """Each column's width; 0 for one that is left out."""
    widths = [column.width for column in columns]
    floors = [min(column.width, column.least or column.width) for column in columns]

    def excess(of: list[int]) -> int:
        return sum(each + GUTTER for each in of if each) - GUTTER - width

    for place in sorted(range(len(columns)), key=lambda place: (-columns[place].optional, -place)):
        if columns[place].optional and excess(floors) > 0:
            widths[place] = floors[place] = 0
    for _ in range(excess(widths)):
        if shrinkable := [place for place, floor in enumerate(floors) if widths[place] > floor]:
            widths[max(shrinkable, key=lambda place: widths[place] - floors[place])] -= 1
    return widths


def row(columns: Sequence[Column], widths: Sequence[int], cells: Sequence[Line]) -> Line:
    line: Line = []
    for column, width, cell in zip(columns, widths, cells, strict=True):
        if width:
            line += [*fit(cell, width, right=column.right), (" " * GUTTER, "")]
    return line[:-1]


def titles(columns: Sequence[Column]) -> list[Line]:
    return [[(column.title, "muted")] for column in columns]


def widest(title: str, cells: Sequence[Line]) -> int:
    return max([len(title), *map(width_of, cells)])


def table(columns: Sequence[Column], rows: Sequence[Sequence[Line]], width: int) -> Block:
    """A short table whose columns are as wide as their cells. A column without any content is left out."""
    sized = [
        Column(c.title, widest(c.title, cells) if any(cells) else 0, c.right, c.least, c.optional)
        for c, cells in zip(columns, zip(*rows, strict=True), strict=False)
    ]
    widths = share_width(sized, width)
    return Fixed(*(row(sized, widths, cells) for cells in (titles(sized), *rows))) if rows else Fixed()
