"""The sentences and tables of a report, laid out for the viewer."""

from collections.abc import Iterable

from rich.cells import cell_len

from handoff_tui.reports.blocks import Block, Heading, Lines, Table
from handoff_tui.viewer.layout.lines import Line, fit, label
from handoff_tui.viewer.layout.stacking import Layout, Stack, spaced
from handoff_tui.viewer.layout.wrapping import Wrapped, hanging
from handoff_tui.wording import split_code

_ROLES = {"plain": "", "loss": "loss", "note": "note", "quiet": "muted"}


def sentence(text: str, role: str = "") -> Line:
    """One of our own sentences, whose names stand between backticks."""
    return [(part, "accent" if place % 2 else role) for place, part in enumerate(split_code(text))]


def report_layout(blocks: Iterable[Block], width: int) -> Layout:
    return spaced([_block(block, width) for block in blocks])


def _block(block: Block, width: int) -> Layout:
    if isinstance(block, Heading):
        return Wrapped([(block.text, f"{_ROLES[block.tone]} bold")], width)
    if isinstance(block, Lines):
        return Stack(Wrapped(sentence(line, _ROLES[block.tone]), width) for line in block.lines)
    if isinstance(block, Table):
        return _table(block, width)
    raise TypeError("The viewer makes its own diffs.")


def _table(table: Table, width: int) -> Layout:
    """The last column is wrapped."""
    rows = [row.cells for row in table.rows]
    most = width // len(table.headers)
    widths = [min(max(map(cell_len, column)), most) + 2 for column in zip(*rows, strict=True)][:-1]

    def lead(cells: tuple[str, ...]) -> Line:
        sized = enumerate(zip(cells, widths, strict=False))
        return [
            piece for place, (cell, room) in sized for piece in fit([label(cell, "muted" if place else "bold")], room)
        ]

    return Stack(hanging(lead(cells), [(cells[-1], "")], width) for cells in rows)
