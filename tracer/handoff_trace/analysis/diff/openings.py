"""Finding where any of many texts begins inside another, in one pass over it."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from itertools import accumulate, compress, count

from rapidfuzz.distance import Prefix

# Of the texts that share an opening, this many on each side in sorted order are tried.
_NEIGHBOURS = 3


class Openings:
    """Folded texts, found by their first three words. Reversed texts give their endings instead."""

    def __init__(self) -> None:
        self._first_words: set[tuple[str, ...]] = set()
        self._sorted: list[str] = []

    def add(self, words: str) -> None:
        self._first_words.add(tuple(words[:500].split(" ", 3)[:3]))
        insort(self._sorted, words)

    def scan(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Each place where known texts begin: the position, how far it agrees, and that text.

        At one place, the texts that are there whole are given, and those that agree the furthest.
        """
        words = text.split(" ")
        triples = zip(words, words[1:], words[2:], strict=False)
        hits = list(compress(count(), map(self._first_words.__contains__, triples)))
        if not hits:
            return
        letters = list(accumulate(map(len, words[: hits[-1]]), initial=0))
        # A text that repeats itself would otherwise be compared again from each repetition.
        covered: dict[tuple[str, ...], int] = {}
        for hit in hits:
            start, opening = letters[hit] + hit, tuple(words[hit : hit + 3])
            if start < covered.get(opening, 0):
                continue
            agreeing = self._agreeing(text, start)
            furthest = max(length for length, _ in agreeing)
            covered[opening] = start + furthest - len(" ".join(opening))
            for length, known in agreeing:
                if length in (furthest, len(known)):
                    yield start, length, known

    def _agreeing(self, text: str, start: int) -> list[tuple[int, str]]:
        # The window grows only while it is filled, so that no hit costs a copy of the whole text.
        width = 1024
        while True:
            window = text[start : start + width]
            place = bisect_left(self._sorted, window)
            near = self._sorted[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]
            agreeing = [(Prefix.similarity(known, window), known) for known in near]
            if all(length < width for length, _ in agreeing):
                return agreeing
            width *= 8
