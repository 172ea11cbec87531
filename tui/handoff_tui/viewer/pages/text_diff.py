"""Two texts with their changed words marked, the point of a cut, and long equal stretches collapsed."""

from functools import lru_cache

from handoff_trace.phrases import counted
from handoff_tui.reports.word_diff import DiffSegment, diff_words
from handoff_tui.viewer.layout.lines import Line
from handoff_tui.viewer.layout.stacking import Layout, Stack
from handoff_tui.viewer.layout.wrapping import Wrapped
from handoff_tui.viewer.pages.sides import ADDED, REMOVED, Sides
from handoff_tui.viewer.pages.values import picked_out

# With spaces that do not break, since many fonts draw the scissors wider than their cell.
_CUT = ("\xa0✂\xa0", "cut")
# What stays in view at each end of a collapsed stretch.
_CONTEXT_CHARS, _CONTEXT_LINES = 160, 2
# The sides are brought level again after about this many characters, so that they do not drift apart in a long line.
_LEVEL_EVERY = 2000
# A diff is laid out again at each width, and on each screen that shows it.
_segments = lru_cache(2)(diff_words)


def text_diff(produced: str, seen: str, sides: Sides, *, unrelated: bool = False) -> Layout:
    """`unrelated` texts replaced one another, so the words that they share are chance."""
    if produced == seen:
        return sides.same(lambda width: Wrapped([(produced, "")], width))
    segments = [DiffSegment("replaced", produced, seen)] if unrelated else _segments(produced, seen)
    rows = _Rows(sides)
    for place, segment in enumerate(segments):
        if segment.kind == "equal":
            rows.equal(segment.produced)
        else:
            is_cut = segment.is_cut
            rows.change(segment, cut_before=is_cut and place > 0, cut_after=is_cut and place < len(segments) - 1)
    rows.level()
    return Stack(rows.layouts)


class _Rows:
    def __init__(self, sides: Sides) -> None:
        self.layouts: list[Layout] = []
        self._sides = sides
        self._left: Line = []
        self._right: Line = []
        self._changed = False
        self._chars = 0

    def change(self, segment: DiffSegment, *, cut_before: bool, cut_after: bool) -> None:
        if segment.produced:
            lost = picked_out(_noticeable(segment.produced), "removed", self._sides.keywords)
            self._left += [_CUT] * cut_before + lost + [_CUT] * cut_after
        if segment.seen:
            self._right.append((_noticeable(segment.seen), "added"))
        if segment.produced and (cut_before or cut_after):
            missing = f"{counted(len(segment.produced), 'character')} missing"
            note = "\n" * cut_before + missing + "\n" * cut_after
            self._right += [_CUT] * cut_before + [(note, "loss italic")] + [_CUT] * cut_after
        self._changed = True
        self._chars += len(segment.produced) + len(segment.seen)
        if all(not side or side[-1][0].endswith("\n") for side in (self._left, self._right)):
            self.level()

    def equal(self, text: str) -> None:
        if self._sides.collapsed and (len(text) > 4 * _CONTEXT_CHARS or text.count("\n") > 5 * _CONTEXT_LINES):
            head, tail = _context(text[:_CONTEXT_CHARS]), _context(text[: -_CONTEXT_CHARS - 1 : -1])
            self._equal(text[:head])
            self.level()
            self.layouts.append(self._sides.skipped(counted(len(text) - head - tail, "character")))
            text = text[len(text) - tail :].removeprefix("\n")
        self._equal(text)

    def level(self) -> None:
        left, right, sides = self._left, self._right, self._sides
        if self._changed:
            # One above the other, a side without a change of its own would only repeat the other.
            left, right = (side if not sides.unified or any(role for _, role in side) else [] for side in (left, right))
            self.layouts.append(
                sides.differing(
                    (lambda width: Wrapped(left, width, REMOVED, ("removed", "keyword"))) if left else None,
                    (lambda width: Wrapped(right, width, ADDED, ("added", "cut") if sides.unified else ("added",)))
                    if right
                    else None,
                )
            )
        elif left:
            self.layouts.append(sides.same(lambda width: Wrapped(left, width)))
        self._left, self._right, self._changed, self._chars = [], [], False, 0

    def _equal(self, text: str) -> None:
        first = text.find("\n") + 1 or (text.find(" ") + 1 if self._chars > _LEVEL_EVERY else 0)
        last = max(text.rfind("\n") + 1, first)
        for part in filter(None, (text[:first], text[first:last])):
            self._both(part)
            self.level()
        if text[last:]:
            self._both(text[last:])

    def _both(self, text: str) -> None:
        self._left.append((text, ""))
        self._right.append((text, ""))
        self._chars += len(text)


def _context(text: str) -> int:
    """How much of the text's start to keep: a few lines, or up to its last whole word."""
    lines = text.split("\n", _CONTEXT_LINES + 1)
    if len(lines) > _CONTEXT_LINES + 1:
        return len(text) - len(lines[-1])
    return text.rfind(" ") + 1 or len(text)


def _noticeable(text: str) -> str:
    return text.replace("\t", "␉").replace("\n", "␊\n") if text.isspace() else text
