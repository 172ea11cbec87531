"""Wrapping text of any length. Only the offsets of the breaks are kept, so megabytes cost little."""

import re
import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Collection, Iterator
from itertools import accumulate

from rich.cells import cell_len

from handoff_tui.viewer.layout.lines import Line, Styled, width_of
from handoff_tui.viewer.layout.stacking import Layout, Margin
from handoff_tui.wording import visible

_JOINER = "\u200d"


class Wrapped:
    """Users' text, made safe for a terminal and wrapped at words. Nothing is left out.

    `gutter` is put before each line that holds a piece with one of the `marked` roles, and spaces before the others.
    """

    def __init__(self, pieces: Line, width: int, gutter: Styled | None = None, marked: Collection[str] = ()) -> None:
        texts = [visible(text).replace("\t", "    ") for text, _ in pieces]
        self._roles = [role for _, role in pieces]
        self._edges = list(accumulate(map(len, texts), initial=0))
        self._text = "".join(texts)
        self._gutter, self._marked = gutter, marked
        self._starts = _line_starts(self._text, max(width - (len(gutter[0]) if gutter else 0), 2))
        self.height = len(self._starts)

    def line(self, y: int) -> Line:
        start = self._starts[y]
        end = self._starts[y + 1] if y + 1 < self.height else len(self._text)
        if y + 1 < self.height and self._text[end - 1] == " ":
            # The break stands for this space, which may lie past the edge.
            end -= 1
        line: Line = []
        place = bisect_right(self._edges, start) - 1
        while place < len(self._roles) and self._edges[place] < end:
            text = self._text[max(start, self._edges[place]) : min(end, self._edges[place + 1])]
            if text:
                line.append((text.removesuffix("\n"), self._roles[place]))
            place += 1
        if self._gutter is None:
            return line
        is_marked = any(role in self._marked for _, role in line)
        return [self._gutter if is_marked else (" " * len(self._gutter[0]), ""), *line]

    def stops(self) -> Iterator[int]:
        last, inside = -1, False
        for edge, role in zip(self._edges, self._roles, strict=False):
            if role in self._marked and not inside and (y := self._line_at(edge)) > last:
                yield (last := y)
            inside = role in self._marked

    def find(self, pattern: re.Pattern[str]) -> int | None:
        match = pattern.search(self._text)
        return self._line_at(match.start()) if match else None

    def _line_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1


def paragraph(text: str, width: int, role: str = "") -> Layout:
    return Wrapped([(text, role)], width)


def hanging(prefix: Line, pieces: Line, width: int) -> Layout:
    """Text wrapped to the right of a short prefix."""
    return Margin(Wrapped(pieces, width - width_of(prefix)), prefix)


def _line_starts(text: str, width: int) -> "array[int]":
    starts = array("Q", [0])
    start, total = 0, len(text)
    while True:
        newline = text.find("\n", start, start + width + 1)
        end = min(start + width, total) if newline < 0 else newline
        if not text[start:end].isascii():
            end = _fitting_end(text, start, end, width)
        if end == total:
            return starts
        if text[end] in "\n ":
            start = end + 1
        else:
            earliest = start + (end - start) // 3
            start = text.rfind(" ", earliest, end) + 1 or text.rfind("/", earliest, end) + 1 or end
        if start == total and text[-1] == "\n":
            return starts
        starts.append(start)


def _fitting_end(text: str, start: int, end: int, width: int) -> int:
    while end > start + 1 and (cells := cell_len(text[start:end])) > width:
        end = max(end - (cells - width + 1) // 2, start + 1)
    whole = end
    while start < whole < len(text) and _continues(text[whole - 1], text[whole]):
        whole -= 1
    return whole if whole > start else end


def _continues(before: str, character: str) -> bool:
    """Whether the two belong to one glyph: an accent, a skin tone, or the parts of a joined emoji."""
    return (
        _JOINER in (before, character)
        or unicodedata.category(character) in ("Mn", "Me")
        or "\U0001f3fb" <= character <= "\U0001f3ff"
    )
