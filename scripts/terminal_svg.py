"""A terminal's cells as an SVG that needs no particular font: lines are paths, and each word has its width set."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

WIDTH, HEIGHT, MARGIN = 9, 20, 12
_FONTS = "ui-monospace,SFMono-Regular,Menlo,Consolas,'DejaVu Sans Mono',monospace"
_PATHS = {
    "╭": "m4.5 20v-5.5q0-4.5 4.5-4.5",
    "╮": "m0 10q4.5 0 4.5 4.5v5.5",
    "╰": "m4.5 0v5.5q0 4.5 4.5 4.5",
    "╯": "m0 10q4.5 0 4.5-4.5v-5.5",
    "│": "m4.5 0v20",
    "├": "m4.5 0v20m0-10h4.5",
    "┤": "m4.5 0v20m0-10h-4.5",
    "┬": "m0 10h9m-4.5 0v10",
    "┴": "m0 10h9m-4.5 0v-10",
    "┼": "m0 10h9m-4.5-10v20",
    "╌": "m1 10h2.5m2 0h2.5",
    "▎": "m.5 0v20m1 0v-20",
    "┃": "m3.5 0v20m1 0v-20m1 0v20",
}
_RULES = {"─": 1, "━": 4}


def to_svg(lines: Iterable[Iterable[Segment]], foreground: str, background: str, title: str) -> str:
    rows = [list(line) for line in lines]
    width = max(sum(segment.cell_length for segment in row) for row in rows) * WIDTH + 2 * MARGIN
    height = len(rows) * HEIGHT + 2 * MARGIN
    fills, marks = [], []
    for y, row in enumerate(rows):
        left, top = MARGIN, MARGIN + y * HEIGHT
        for text, style, _ in Segment.simplify(row):
            style = style or Style()
            ink = style.color.get_truecolor().hex if style.color and not style.color.is_default else foreground
            paper = style.bgcolor.get_truecolor().hex if style.bgcolor and not style.bgcolor.is_default else background
            ink, paper = (paper, ink) if style.reverse else (ink, paper)
            if paper != background:
                fills.append(f'<path d="M{left} {top}h{cell_len(text) * WIDTH}v{HEIGHT}H{left}z" fill="{paper}"/>')
            marks += _marks(text, style, ink, left, top)
            left += cell_len(text) * WIDTH
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}"'
            f' font-family="{_FONTS}" font-size="15" xml:space="preserve">',
            f"<title>{escape(title)}</title>",
            f'<rect width="{width}" height="{height}" rx="10" fill="{background}"/>',
            '<g shape-rendering="crispEdges">',
            *fills,
            "</g>",
            *marks,
            "</svg>\n",
        ]
    )


def _marks(text: str, style: Style, ink: str, left: int, top: int) -> Iterator[str]:
    weight = ' font-weight="bold"' * bool(style.bold) + ' font-style="italic"' * bool(style.italic)
    if style.underline:
        yield f'<path d="M{left} {top + 17.5}h{cell_len(text) * WIDTH}" stroke="{ink}"/>'
    # Characters outside ASCII may come from another font, so each is placed by itself.
    for kind, characters in groupby(text, lambda character: "" if "!" <= character <= "~" else character):
        run = "".join(characters)
        span = cell_len(run) * WIDTH
        if kind in _RULES:
            yield f'<path d="M{left} {top + 10}h{span}" stroke="{ink}" stroke-width="{_RULES[kind]}"/>'
        elif "▁" <= kind <= "█":
            filled = HEIGHT * (ord(kind) - ord("▀")) / 8
            yield f'<path d="M{left} {top + HEIGHT}h{span}v-{filled}H{left}z" fill="{ink}"/>'
        elif not kind:
            yield f'<text x="{left}" y="{top + 15}" textLength="{span}" fill="{ink}"{weight}>{escape(run)}</text>'
        elif not kind.isspace():
            step = max(cell_len(kind), 1) * WIDTH
            for x in range(left, left + span, step):
                if kind in _PATHS:
                    yield f'<path d="M{x} {top}{_PATHS[kind]}" stroke="{ink}" fill="none"/>'
                else:
                    place = f'x="{x + step / 2}" y="{top + 15}" text-anchor="middle"'
                    yield f'<text {place} fill="{ink}"{weight}>{kind}</text>'
        left += span
