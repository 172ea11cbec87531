"""Whether what a cut kept is in a prompt or a result, and stops there where the cut did.

On its way a text may be joined, indented, quoted or escaped. So texts are compared by their letters and digits alone.
"""

import codecs
import itertools
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from handoff_trace.record.snapshot import snapshot
from handoff_trace.record.watch.buffer import Cut, Site, is_plain, limit_of, weight

_LOWER = bytes(range(256)).lower()
_NO_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum())
_ESCAPE = re.compile(
    r"\\+(?:u([0-9a-fA-F]{4})|x([0-9a-f]{2})|[nrt]|u[0-9a-fA-F]{0,3}$)|&(?:amp|lt|gt|quot|#x?\w{2,3});"
)
# A hash or an id. To shorten one loses nothing.
_TOKEN = re.compile(r"[!-~]{1,160}")
# Fewer letters than this are found anywhere by chance.
_LEAST = 8
# A text that goes on for this many letters after a cut was not cut there.
_GOES_ON = 12
# A long text is known by this many letters at an end, and a long list by this many items at each.
_END = 48
_END_ITEMS = 4
_UNITS: dict[type, str] = {str: "characters", bytes: "bytes"}


def letters(text: str) -> bytes:
    if "\\" in text or "&" in text:
        text = _ESCAPE.sub(lambda found: chr(int(code, 16)) if (code := found[1] or found[2]) else "", text)
    if not text.isascii():
        # JSON writes a rare character as two, and bytes that are cut inside a character end in a mark.
        text = codecs.decode(text.encode("utf-16", "surrogatepass"), "utf-16", "ignore").replace("\ufffd", "")
        text = text.replace("\xa0", "").casefold()
    return text.encode().translate(_LOWER, _NO_LETTERS)


def texts_in(copy: Any) -> Iterator[str]:
    """The texts in a snapshot, but for images and sounds."""
    if type(copy) is str:
        yield copy
    elif type(copy) is list or (type(copy) is dict and copy.get("type") != "blob"):
        for item in copy.values() if type(copy) is dict else copy:
            yield from texts_in(item)


def letters_in(copy: Any) -> bytes:
    return b"\0".join(map(letters, texts_in(copy)))


class Match(NamedTuple):
    # For how many letters the span goes on like the whole, past the kept part. A few may agree by chance.
    overrun: int
    # Equal for cuts that claim the same part of a span, which only one of them can have made.
    claim: object
    # That part, whatever the whole was.
    spot: object


class Candidate:
    """A cut that is waiting for its kept part to reach a span. That part is `whole[start:stop]`, less any `gap`."""

    def __init__(self, site: Site, cut: Cut) -> None:
        self.site, self.cut, self.whole = site, cut, cut.whole
        self.is_text = isinstance(cut.whole, str | bytes)
        self.unit = cut.unit or _UNITS.get(type(cut.whole), "items")
        self.length = len(cut.whole) if cut.length is None else cut.length
        # A list that was not copied may have grown.
        self.size = len(cut.whole) if self.is_text else min(self.length, len(cut.whole))
        self.start, stop, _ = cut.part.indices(self.size)
        self.stop = max(self.start, stop)
        self.limit = cut.limit or (limit_of(cut.part) if cut.operation == "limit" else None)
        # Items that were removed from the middle of a list.
        self.gap = range(0)
        if cut.removed:
            self._invert(cut.part)
        self.has_arrived = False
        # Which of `_kept_items` some span has held.
        self._held: set[int] = set()
        self.is_reached = self.stop - self.start - len(self.gap) < self.size

    @classmethod
    def of(cls, site: Site, cut: Cut) -> "Candidate | None":
        """None for a cut that there is nothing to say about."""
        if not is_plain(cut.part):
            return None
        candidate = cls(site, cut)
        if candidate.is_reached and type(cut.whole) is str and _TOKEN.fullmatch(cut.whole):
            return None
        is_listed = candidate.limit is not None and not site.logged and cut.key is None
        return candidate if (candidate.is_reached or is_listed) and candidate.probes else None

    def _invert(self, removed: slice) -> None:
        gone = range(self.start, self.stop)
        if removed.stop is None:
            self.start, self.stop = 0, gone.start
            self.limit = removed.start if removed.start >= 0 else None
            return
        self.start, self.stop, self.gap = (0, self.size, gone) if gone.start else (gone.stop, self.size, range(0))
        self.limit = gone.start - removed.stop if removed.stop < 0 else self.size - len(gone)

    def kept(self) -> Any:
        if self.gap:
            return [*self.whole[: self.gap.start], *self.whole[self.gap.stop : self.size]]
        return self.text(self.start, self.stop) if self.is_text else list(self.whole[self.start : self.stop])

    def text(self, start: int, stop: int) -> str:
        part = self.whole[max(start, 0) : stop]
        return part if type(part) is str else part.decode(errors="ignore") if self.is_text else " ".join(part)

    def whole_copy(self, first: int = 0) -> Any:
        return self.text(0, self.size) if self.is_text else snapshot(list(self.whole[first : self.size]))

    @cached_property
    def weight(self) -> int:
        return weight(self.whole)

    def identity(self) -> object:
        """Equal when a line cuts the same again, as one does that shortens every message on every turn."""
        content = hash(self.whole) if self.is_text else hash(frozenset(self.probes))
        return (self.length, self.start, self.stop, content) if self.is_reached else self.length

    @property
    def keeps_only_instructions(self) -> bool:
        """Many prompts open with one system message, so `messages[:1]` is sought in the next prompt alone."""
        return not self.is_text and (self.start, self.stop) == (0, 1) and b"system" in self._item(0)

    @cached_property
    def is_running_text(self) -> bool:
        """Text, or words or lines that may have been joined again."""
        return self.is_text or (not self.gap and all(issubclass(type(item), str) for item in self.whole[: self.size]))

    @cached_property
    def probes(self) -> list[bytes]:
        """A span that the cut reached holds one of these, which is quick to rule out."""
        probes = [probe for item in self._kept_items for probe in item if len(probe) >= _LEAST // 2]
        if self.is_running_text:
            end = letters(self.text(max(self.start, self.stop - 8 * _END), self.stop))[-_END // 2 :]
            probes += [end] if len(end) >= _LEAST else []
        return probes + (self._by_lines.probes if self._by_lines else [])

    @cached_property
    def _by_lines(self) -> "Candidate | None":
        """The same cut as one of whole lines, for a text whose lines are then given numbers or labels."""
        if type(self.whole) is not str or self.start or self.whole.count("\n", 0, self.stop) < _END_ITEMS:
            return None
        kept = self.whole[: self.stop].split("\n")[:-1]
        following = self.whole[self.stop : self.stop + 64 * _END].split("\n")[1:]
        cut = self.cut._replace(whole=kept + following, part=slice(len(kept)), length=None)
        return Candidate(self.site, cut) if following else None

    def match(self, seen: bytes) -> "Match | None":
        if not any(probe in seen for probe in self.probes):
            return None
        if self._stands_out(seen):
            return self._as_items()
        if self.is_running_text and (matches := self._text_matches(seen)) is not None:
            return min(matches, key=lambda match: match.overrun, default=None)
        if self.is_text:
            return self._by_lines.match(seen) if self._by_lines else None
        return self._as_items() if self._has_items(seen) else None

    def _as_items(self) -> "Match":
        spot = frozenset(self.probes)
        return Match(0, (self.size, self.start, self.stop, spot, self.is_reached or self.site), spot)

    def _stands_out(self, seen: bytes) -> bool:
        """In `for step in plan[:2]`, a prompt may list every step, and name the one that it is about once more."""
        if not (self.site.looped and self.is_reached and self._kept_items):
            return False
        own, other = (max(item, key=len, default=b"") for item in (self._kept_items[0], self._neighbours[0][0]))
        return len(own) >= _GOES_ON and bool(other) and seen.count(own) > seen.count(other) > 0

    def _text_matches(self, seen: bytes) -> "list[Match] | None":
        """Each place where the kept text stands and stops. None if it stands nowhere."""
        kept = self.kept_letters()
        if len(kept) < _LEAST or not (places := self._places_of(kept, seen)):
            return None
        if not self.is_reached:
            return [Match(0, (self.site, places[0]), places[0])]
        before = letters(self.text(self.start - 8 * _END, self.start))[-_GOES_ON:][::-1]
        after = letters(self.text(self.stop, min(self.size, self.stop + 8 * _END)))[:_GOES_ON]
        if not (before or after) or (self.size < 4 * len(seen) and letters(self.text(0, self.size)) in seen):
            return []
        matches = []
        for start, end in places:
            back = _common(before, seen[max(start - _GOES_ON, 0) : start][::-1])
            on = _common(after, seen[end : end + _GOES_ON])
            goes_on = (before and back == len(before)) or (after and on == len(after))
            if not goes_on and not (self.site.logged and back + on):
                matches.append(Match(back + on, (self.size, start - back, end + on), (start, end)))
        return matches

    def _places_of(self, kept: bytes, seen: bytes) -> list[tuple[int, int]]:
        places = [(start, start + len(kept)) for start in itertools.islice(_places(kept, seen), 50)]
        if not places and self.is_text and len(kept) > 3 * _END and (start := seen.find(kept[:_END])) >= 0:
            # Something in its middle was replaced.
            places = [(start, end + _END) for end in itertools.islice(_places(kept[-_END:], seen, start), 1)]
        return places

    def kept_letters(self) -> bytes:
        return letters(self.text(self.start, self.stop)) if self.is_running_text else letters_in(snapshot(self.kept()))

    def feeds(self, later: "Candidate") -> bool:
        """Whether some of what this kept may be in what a later cut kept."""
        if self.whole is later.whole or self.cut.time_ns > later.cut.time_ns:
            return False
        if not self.is_text:
            return True
        ours, theirs = self.kept_letters(), later.kept_letters()
        ends = ((ours, theirs), (theirs, ours))
        return any(one[:_GOES_ON] in other or one[-_GOES_ON:] in other for one, other in ends)

    def neighbour(self) -> Any:
        """A snapshot of the nearest item that was left out."""
        return snapshot(self.whole[self.start - 1 if self.start else self.stop])

    def _item(self, index: int) -> set[bytes]:
        """The two ends of each text in an item, since a prompt may show some of its fields, or the start of one."""
        fields = [letters(text[: 8 * _END]) for text in itertools.islice(texts_in(snapshot(self.whole[index])), 24)]
        return {end for field in fields if len(field) > 2 for end in (field[: _END // 2], field[: 4 * _END])}

    @cached_property
    def _neighbours(self) -> list[list[set[bytes]]]:
        """On each side where items were left out, the nearest of them.

        A conversation's start may be followed by "Go on" both in the whole and in the prompt, so its end counts too.
        """
        sides = [range(self.start - 1, -1, -1), range(self.stop, self.size), self.gap[::-1]]
        if self.limit == self.stop < self.size and not self.site.logged and self._item(self.size - 1) & _SPEAKERS:
            sides.append(sides[1][::-1])
        return [[self._item(index) for index in side[:_END_ITEMS]] for side in sides if side]

    @cached_property
    def _kept_probes(self) -> list[set[bytes]]:
        indices = range(self.gap.stop or self.start, self.stop)
        return [self._item(index) for index in sorted({*indices[:_END_ITEMS], *indices[-_END_ITEMS:]})]

    @cached_property
    def _kept_items(self) -> list[set[bytes]]:
        """For the kept items at each end, what tells each from those that were left out."""
        if self.is_text:
            return []
        shared = set().union(*(item for side in self._neighbours for item in side))
        return [own for item in self._kept_probes if (own := item - shared - _ROLES)]

    def _has_items(self, seen: bytes) -> bool:
        """Most kept items are there, or all have come one by one. The first that was left out is not there."""
        found = [max((len(probe) for probe in item if probe in seen), default=0) for item in self._kept_items]
        self._held.update(index for index, length in enumerate(found) if length >= _END // 2)
        came_singly = len(self._held) == len(found) > 1 and self.limit is not None and not self.site.logged
        # Single words, such as the days of the week, are found here and there by chance.
        telling = max(found, default=0) if self.is_running_text else sum(found)
        if telling < _GOES_ON or (4 * found.count(0) > len(found) and not came_singly):
            return False
        shared = set().union(*self._kept_probes, _ROLES)
        nearest = [next(filter(None, (item - shared for item in side)), None) for side in self._neighbours]
        # A table of contents may name every item, where only the kept ones have their bodies.
        has_bodies = all(max(item, key=len) in seen for item in self._kept_items)
        sought = ([max(item, key=len)] if has_bodies else _longest(item) for item in nearest if item)
        return any(not any(probe in seen for probe in item) for item in sought) or not self.is_reached


# A request holds these whichever messages it has.
_SPEAKERS = frozenset({b"system", b"user", b"assistant", b"tool", b"human", b"model"})
_ROLES = _SPEAKERS | {b"text", b"function", b"document"}


def _longest(probes: set[bytes]) -> list[bytes]:
    """A short field, such as a name or a date, may be in the prompt for another reason."""
    least = min(max(map(len, probes)), _END // 2)
    return [probe for probe in probes if len(probe) >= least]


def _places(part: bytes, seen: bytes, start: int = 0) -> Iterator[int]:
    while part and (start := seen.find(part, start)) >= 0:
        yield start
        start += len(part)


def _common(one: bytes, other: bytes) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
