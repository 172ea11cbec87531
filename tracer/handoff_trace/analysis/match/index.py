"""Finding which of many known texts show in another, and how much of each, in one pass over it."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rapidfuzz.distance import Postfix, Prefix

from handoff_trace.analysis.match.words import Words

# A text is known by stretches of this many characters. Less than that is shared by chance, and is never followed.
SHORTEST = 12
# What follows a value may agree with another text for a word or two.
SLACK = 12
_EVERY_WORD = re.compile(rf"(?=(.{{{SHORTEST}}}))[^ ]+ ?")
_EVERY_FEW_WORDS = re.compile(rf"(?=(.{{{SHORTEST}}})).{{,24}}[^ ]* ?")
# Of the texts that share a stretch, the latest few are tried. The others are found where they differ.
_RIVALS = 4


class Run(NamedTuple):
    """`source.words[start:end]` stands in another text's words from `at`."""

    source: Words
    start: int
    end: int
    at: int

    @property
    def until(self) -> int:
        return self.at + self.end - self.start

    @property
    def is_head(self) -> bool:
        return self.start == 0

    @property
    def is_tail(self) -> bool:
        return self.end == len(self.source.words)

    @property
    def is_whole(self) -> bool:
        return self.start == 0 and self.end == len(self.source.words)

    def carrying(self, inner: "Iterable[Run]") -> "list[Run]":
        """Those runs lie in this one's source. What of them comes along with it, placed in the text that holds it."""
        _, first, last, place = self
        found = []
        for source, start, end, at in inner:
            if at < last and (until := at + end - start) > first:
                left, right = at if at > first else first, until if until < last else last
                if right - left >= SHORTEST:
                    found.append(Run(source, start + left - at, start + right - at, place + left - first))
        return found


class Index:
    def __init__(self) -> None:
        self._anchors: dict[str, list[tuple[Words, int]]] = {}
        self._order: dict[Words, int] = {}
        # Indexed only when a text is searched, which the last values of a trace never need.
        self._waiting: list[Words] = []

    def add(self, text: Words) -> None:
        if text not in self._order and len(text.words) >= SHORTEST:
            self._order[text] = len(self._order)
            self._waiting.append(text)

    def runs(self, text: Words) -> list[Run]:
        """In order of position. Each stretch is given to the one text that explains it best."""
        while self._waiting:
            self._anchor(self._waiting.pop(0))
        found = list(self._scan(text.words)) if self._anchors else []
        return self._best(found) if len(found) > 1 else found

    def _anchor(self, text: Words) -> None:
        words, anchors = text.words, self._anchors
        last = words.rfind(" ", 0, len(words) - SHORTEST) + 1
        places = {match[1]: match.start() for match in reversed(list(_EVERY_FEW_WORDS.finditer(words)))}
        if words[:SHORTEST] in anchors:
            # It opens like another, so a short head of it must be told from theirs.
            places = {match[1]: match.start() for match in _EVERY_WORD.finditer(words, 0, 120)} | places
        for anchor, place in (*places.items(), (words[last : last + SHORTEST], last)):
            if (known := anchors.get(anchor)) is None:
                anchors[anchor] = [(text, place)]
            elif known[-1] != (text, place):
                known[:] = *known[1 - _RIVALS :], (text, place)

    def _scan(self, words: str) -> Iterator[Run]:
        anchors, position = self._anchors, 0
        # By text and alignment, how far it has been followed already.
        reached: dict[tuple[Words, int], int] = {}
        while hit := next((match for match in _EVERY_WORD.finditer(words, position) if match[1] in anchors), None):
            at, position = hit.start(), hit.end()
            for source, place in anchors[hit[1]]:
                if reached.get((source, at - place), 0) <= at and (run := _extended(source, place, words, at)):
                    reached[source, at - place] = run.until
                    yield run
                    position = max(position, words.rfind(" ", 0, max(run.until - 2 * SLACK, 0)) + 1)

    def _best(self, runs: list[Run]) -> list[Run]:
        def merit(run: Run) -> tuple[int, int, int]:
            return run.end - run.start, run.is_head + run.is_tail, self._order[run.source]

        # 1 where a part of some text stands, and 2 where a whole one does.
        taken = bytearray(max(run.until for run in runs))
        chosen = []
        for run in sorted(runs, key=merit, reverse=True):
            length, free = run.end - run.start, taken.count(0, run.at, run.until)
            if free == length or free > SLACK or (run.is_whole and taken.count(2, run.at, run.until) < length):
                taken[run.at : run.until] = (b"\2" if run.is_whole else b"\1") * length
                chosen.append(run)
        return sorted(chosen, key=lambda run: run.at)


def _extended(source: Words, place: int, words: str, at: int) -> Run | None:
    """The longest agreement around an anchor. Unless the source is all there, it holds only whole words of `words`."""
    known = source.words
    if at >= place and words.startswith(known, at - place):
        return Run(source, 0, len(known), at - place)
    before, after = _agreeing_back(known, place, words, at), _agreeing(known, place, words, at)
    left, right = at - before, at + after
    if words[left] == " " or (left and words[left - 1] != " " and before < place):
        left = words.index(" ", left) + 1
    if words[right - 1] == " " or (words[right : right + 1] not in ("", " ") and place + after < len(known)):
        # Where two ends were joined, their halves of words made one.
        right = max(words.rfind(" ", left, right), left)
    return Run(source, place + left - at, place + right - at, left) if right - left >= SHORTEST else None


def _agreeing(known: str, place: int, words: str, at: int) -> int:
    """The window grows only while it is filled, so that no anchor costs a copy of either text."""
    width = 256
    while (length := Prefix.similarity(known[place : place + width], words[at : at + width])) == width:
        width *= 8
    return length


def _agreeing_back(known: str, place: int, words: str, at: int) -> int:
    width = 64
    while (length := Postfix.similarity(known[max(place - width, 0) : place], words[max(at - width, 0) : at])) == width:
        width *= 8
    return length
