"""Blocks for a terminal or a pipe."""

import io
from collections.abc import Iterable

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from handoff_tui.reports.blocks import Block, Diff, DiffPiece, Heading, Lines, Table
from handoff_tui.wording import one_line, visible

_TONES = {"plain": "", "loss": "red", "note": "yellow", "quiet": "dim"}
# The brackets are those of `git diff --word-diff`, so the diff reads without colour.
_PIECES = {
    "equal": ("", "", ""),
    "removed": ("red", "[-", "-]"),
    "added": ("green", "{+", "+}"),
    "fold": ("dim", "", ""),
}
# Wrapping is slow on megabytes, so longer text is left to the terminal.
_LONGEST_WRAPPED = 20_000


def print_blocks(blocks: Iterable[Block], *, stderr: bool = False) -> None:
    _render(Console(stderr=stderr), blocks)


def as_plain_text(blocks: Iterable[Block]) -> str:
    text = io.StringIO()
    _render(Console(file=text, width=100, color_system=None), blocks)
    return text.getvalue()


def _render(console: Console, blocks: Iterable[Block]) -> None:
    previous: Block | None = None
    for block in blocks:
        if previous and not isinstance(previous, Heading) and not isinstance(block, Diff):
            console.print()
        if isinstance(block, Heading):
            console.print(Text(one_line(block.text), f"bold {_TONES[block.tone]}"), soft_wrap=not console.is_terminal)
        elif isinstance(block, Lines):
            for line in block.lines:
                indent = 2 if isinstance(previous, Heading) else 0
                _print_indented(console, Text(one_line(line), _TONES[block.tone]), indent)
        elif isinstance(block, Table):
            _print_table(console, block)
        else:
            for label, pieces in ((block.produced_label, block.produced), (block.seen_label, block.seen)):
                _print_indented(console, Text(label, "dim"), 2)
                if pieces:
                    _print_indented(console, Text().join(map(_piece, pieces)), 4)
        previous = block


def _print_indented(console: Console, text: Text, indent: int) -> None:
    """In a pipe, lines stay whole for grep."""
    if console.is_terminal and len(text) <= _LONGEST_WRAPPED:
        console.print(Padding(text, (0, 0, 0, indent), expand=False))
    else:
        margin = Text(" " * indent)
        console.print(Text("\n").join(margin + line for line in text.split(allow_blank=True)), soft_wrap=True)


def _piece(piece: DiffPiece) -> Text:
    style, before, after = _PIECES[piece.kind]
    return Text(f"{before}{visible(piece.text)}{after}", style)


def _print_table(console: Console, block: Table) -> None:
    headers = [one_line(header) for header in block.headers]
    rows = [
        [("  " if row.nested else "") + one_line(row.cells[0]), *map(one_line, row.cells[1:])] for row in block.rows
    ]
    widths = [max(map(cell_len, column)) for column in zip(headers, *rows, strict=True)]
    styles = ["dim" if row.nested else "" for row in block.rows]
    if console.is_terminal and sum(widths) + 2 * len(widths) - 2 > console.width:
        import rich.table

        table = rich.table.Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="bold")
        for place, header in enumerate(headers):
            # Folded, never cut: this tool must not look like the loss that it reports.
            table.add_column(Text(header), justify="left" if place < block.word_columns else "right", overflow="fold")
        for cells, style in zip(rows, styles, strict=True):
            table.add_row(*map(Text, cells), style=style)
        console.print(table)
        return
    for cells, style in zip([headers, *rows], ["bold", *styles], strict=True):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        padded = [
            c + gap if n < block.word_columns else gap + c for n, (c, gap) in enumerate(zip(cells, gaps, strict=True))
        ]
        console.print(Text("  ".join(padded).rstrip(), style), soft_wrap=True)
