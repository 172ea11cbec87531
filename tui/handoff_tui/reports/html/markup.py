"""Building HTML in which every plain string is escaped, and rendering report blocks with it."""

import html
from collections.abc import Iterable

from handoff_trace.phrases import counted
from handoff_tui.reports.blocks import Block, Diff, DiffPiece, Heading, Lines, Table
from handoff_tui.wording import split_code, visible

_PIECE_TAGS = {"removed": "del", "added": "ins", "fold": "em"}
# The characters that stay in view at each end of a long text.
_EDGE = 160


class Markup(str):
    """Text that is already HTML."""


def tag(name: str, /, *children: str, **attributes: object) -> Markup:
    """An element. In attribute names, an underscore stands for a hyphen, and a last one is dropped."""
    spelled = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(round(value, 1) if type(value) is float else value))}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{spelled}>{joined(children)}</{name}>")


def joined(parts: Iterable[str]) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else html.escape(visible(part)) for part in parts))


def render_blocks(blocks: Iterable[Block]) -> Markup:
    """Under each heading, what follows the first diff is folded away behind one click."""
    sections: list[list[Block]] = []
    for block in blocks:
        if isinstance(block, Heading) or not sections:
            sections.append([])
        sections[-1].append(block)
    return joined(part for section in sections for part in _section(section))


def _section(blocks: list[Block]) -> Iterable[Markup]:
    diffs = [place + 1 for place, block in enumerate(blocks) if isinstance(block, Diff)]
    if len(diffs) < 2:
        return map(_block, blocks)
    more = tag("summary", counted(len(diffs) - 1, "more diff"))
    folded = tag("details", more, *map(_block, blocks[diffs[0] : diffs[-1]]))
    return [*map(_block, blocks[: diffs[0]]), folded, *map(_block, blocks[diffs[-1] :])]


def _block(block: Block) -> Markup:
    if isinstance(block, Heading):
        return tag("h3", _prose(block.text), class_=block.tone)
    if isinstance(block, Lines):
        return tag("p", *map(_line, block.lines), class_=block.tone)
    if isinstance(block, Table):
        return _table(block)
    return tag("div", _side(block.produced_label, block.produced), _side(block.seen_label, block.seen), class_="diff")


def _line(text: str) -> Markup:
    """One that is indented is code."""
    return tag("span", tag("code", text.strip()) if text.startswith("    ") else _prose(text))


def _prose(text: str) -> Markup:
    return joined(tag("code", part) if place % 2 else part for place, part in enumerate(split_code(text)))


def _table(table: Table) -> Markup:
    def cells(name: str, texts: Iterable[str]) -> Iterable[Markup]:
        return (tag(name, text, class_="word" if n < table.word_columns else "figure") for n, text in enumerate(texts))

    rows = (tag("tr", *cells("td", row.cells), class_="nested" if row.nested else "whole") for row in table.rows)
    return tag("div", tag("table", tag("tr", *cells("th", table.headers)), *rows), class_="scrolls")


def _side(label: str, pieces: Iterable[DiffPiece]) -> Markup:
    parts = (folded(p.text, "span") if p.kind == "equal" else tag(_PIECE_TAGS[p.kind], p.text) for p in pieces)
    return tag("figure", tag("figcaption", label), tag("div", *parts, class_="text"))


def folded(text: str, name: str, **attributes: object) -> Markup:
    """The text in such an element. The middle of a long one is behind a click, so that what follows is in view."""
    if len(text) < 3 * _EDGE:
        return tag(name, text, **attributes)
    start, end = text.rfind(" ", 0, _EDGE) + 1 or _EDGE, text.find(" ", -_EDGE, -1) + 1 or len(text) - _EDGE
    head, middle, tail = (tag(name, part, **attributes) for part in (text[:start], text[start:end], text[end:]))
    return joined([head, tag("details", tag("summary", counted(end - start, "more character")), middle), tail])
