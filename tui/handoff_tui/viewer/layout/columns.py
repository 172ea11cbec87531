"""Sharing a width among the columns of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from handoff_tui.viewer.layout.lines import Line, fit, width_of
from handoff_tui.viewer.layout.stacking import Fixed, Layout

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
    # It takes whatever width is left over.
    grows: bool = False


def share_width(columns: Sequence[Column], width: int) -> list[int]:
    """Each column's width; 0 for one that is left out."""
    if not columns:
        return []
    widths = [column.width for column in columns]
    floors = [min(column.width, column.least or column.width) for column in columns]

    def excess(of: list[int]) -> int:
        return sum(each + GUTTER for each in of if each) - GUTTER - width

    for place in sorted(range(len(columns)), key=lambda place: (-columns[place].optional, -place)):
        if columns[place].optional and excess(floors) > 0:
            widths[place] = floors[place] = 0
    if excess(floors) > 0:
        # Even the least widths do not fit, so the widest column gives up the rest.
        floors[floors.index(max(floors))] = max(max(floors) - excess(floors), 1)
    for _ in range(excess(widths)):
        if shrinkable := [place for place, floor in enumerate(floors) if widths[place] > floor]:
            widths[max(shrinkable, key=lambda place: widths[place] - floors[place])] -= 1
    for place, column in enumerate(columns):
        if column.grows and widths[place]:
            widths[place] += max(-excess(widths), 0)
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


def fitted(columns: Sequence[Column], rows: Sequence[Sequence[Line]]) -> list[Column]:
    """The columns, each as wide as its cells. One without any content is left out."""
    return [
        replace(column, width=widest(column.title, cells) if any(cells) else 0)
        for column, cells in zip(columns, zip(*rows, strict=True), strict=False)
    ]


def table(columns: Sequence[Column], rows: Sequence[Sequence[Line]], width: int) -> Layout:
    sized = fitted(columns, rows)
    widths = share_width(sized, width)
    return Fixed(*(row(sized, widths, cells) for cells in (titles(sized), *rows))) if rows else Fixed()
