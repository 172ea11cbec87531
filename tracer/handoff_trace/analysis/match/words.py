"""A text reduced to its words, so that it can be recognised through escaping, quoting, indentation and wrapping."""

import html
import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

# In scripts without spaces, each character is a word. Masked secrets are written in the last range.
_WORD = re.compile(r"([^\W_\u0e00-\u0eff\u2e80-\u9fff]+|[^\W_]|[\u2880-\u28ff]+)")
# Written with two spaces in front, by which the engine finds it quickly.
_WIDE_GAP = re.compile(rb"(   *)")
_ASCII = bytes(range(128))
_ASCII_GAPS = bytes(code if chr(code).isalnum() and code < 128 else 32 for code in range(256))
# Several backslashes, because JSON inside JSON is escaped twice.
_ESCAPE = re.compile(
    r"""\\{1,8}(u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|x[0-9a-fA-F]{2}|[nrt"'])"""
    r"|&(?:amp|lt|gt|quot|apos|#\d{2,6}|#x[0-9a-fA-F]{2,5});"
)
# Listing a text's pairs of words costs about as much as this many searches of it.
_PATIENCE = 200
# Up to this length, searching a text is quicker than looking up pairs.
_SHORT = 4000
_GLIMPSE = 30
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Words:
    """`plain` is the text with its escapes undone, and `words` is the words of that with one space between them."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.plain = plain = _ESCAPE.sub(_unescaped, text) if "\\" in text or "&" in text else text
        data = plain.encode(errors="replace")
        # The pattern is five times as slow, and is not needed for arrows, dashes and the like.
        self._is_ascii = plain.isascii() or not _WORD.search(data.translate(None, _ASCII).decode())
        if self._is_ascii:
            self.words = b" ".join(data.translate(_ASCII_GAPS).split()).decode()
        else:
            self.words = " ".join(_WORD.findall(plain))

    def in_plain(self, position: int) -> int:
        """Where a position inside a word of `words`, or at its end, lies in `plain`."""
        in_words, in_plain = self._phrases
        phrase = bisect_right(in_words, position) - 1
        return in_plain[phrase] + position - in_words[phrase]

    def place(self, position: int) -> int:
        """Where a position in `words` lies in `text`. The two ends take in the punctuation around them."""
        if position in (0, len(self.words)):
            return position and len(self.text)
        return self.in_text(self.in_plain(position))

    def in_text(self, position: int) -> int:
        """Where a position in `plain` lies in `text`."""
        if len(self.plain) == len(self.text):
            return position
        places, shifts = self._escapes
        return position + shifts[bisect_left(places, position)]

    @cached_property
    def _phrases(self) -> tuple[Sequence[int], Sequence[int]]:
        """Where each stretch that is as long in `words` as in `plain` starts, in the one and in the other."""
        # Gaps and stretches by turns, with a gap at each end.
        pieces = _WIDE_GAP.split(_blanked(self.plain))[1:-1] if self._is_ascii else _WORD.split(f"  {self.plain}")
        lengths = list(map(len, pieces))
        in_words = array("q", accumulate((length + 1 for length in lengths[1::2]), initial=0))
        return in_words[:-1], array("q", accumulate(lengths, initial=-2))[1::2]

    @cached_property
    def _escapes(self) -> tuple[list[int], list[int]]:
        """Where each escape lies in `plain`, and how much longer `text` is before each."""
        places, shifts = [], [0]
        for escape in _ESCAPE.finditer(self.text):
            places.append(escape.start() - shifts[-1])
            shifts.append(shifts[-1] + len(escape[0]) - len(_unescaped(escape)))
        return places, shifts


def _blanked(text: str) -> bytes:
    """With a space for each character that is no ASCII letter or digit, and two more at each end."""
    return b"  %b  " % text.encode("ascii", "replace").translate(_ASCII_GAPS)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if code is None:
        return html.unescape(escape[0])
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


class Haystack:
    """Texts that are searched together, such as the messages of one prompt."""

    def __init__(self, texts: Iterable[Words]) -> None:
        self.texts = list(dict.fromkeys(texts))
        self._resume = self._missed = 0

    def holds(self, words: str) -> bool:
        """Whether these whole words appear in a row."""
        return bool(words) and (words in self._whole or self._find(f" {words} ") >= 0)

    def contains(self, fragment: str) -> bool:
        """Whether a stretch of words appears, even if it starts or ends inside a word."""
        return self._find(fragment) >= 0

    def contains_any(self, fragments: Iterable[str]) -> bool:
        return any(map(self._joined.__contains__, fragments))

    def holder(self, fragment: str) -> Words | None:
        """A text that contains the stretch."""
        place = self._find(fragment)
        return self.texts[bisect_right(self._ends, place)] if place >= 0 and self.texts else None

    def _find(self, fragment: str) -> int:
        # Looking for each item of a long list must not read a long prompt once per item. Items that are there come
        # in order, so the search resumes; after many misses, absent ones are told by their pairs of words.
        joined, resume = self._joined, self._resume
        if self._missed > _PATIENCE and len(joined) > _SHORT:
            inner = fragment.split(" ")[1:-1]
            if inner and not self._pairs.issuperset(map(hash, pairwise(inner) if len(inner) > 1 else inner)):
                return -1
        place = joined.find(fragment, resume)
        if place < 0 and resume:
            place = joined.find(fragment, 0, resume + len(fragment))
        if place < 0:
            self._missed += 1
        else:
            self._resume = place
        return place

    def shows(self, text: Words) -> bool:
        """Whether any of a text appears: all of it, or its opening, its middle or its end."""
        words = text.words
        if self.holds(words):
            return True
        if (last := len(words) - _GLIMPSE) <= 0 or not self.texts:
            return False
        return any(map(self.contains, (words[:_GLIMPSE], words[last // 2 : last // 2 + _GLIMPSE], words[last:])))

    @cached_property
    def _whole(self) -> set[str]:
        return {text.words for text in self.texts}

    @cached_property
    def _joined(self) -> str:
        return " " + " \n ".join(text.words for text in self.texts) + " "

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(len(text.words) + 3 for text in self.texts))

    @cached_property
    def _pairs(self) -> set[int]:
        words = self._joined.split(" ")
        return {*map(hash, pairwise(words)), *map(hash, words)}


class Lexicon(dict[str, Words]):
    """The words of each text, worked out once."""

    def __missing__(self, text: str) -> Words:
        words = self[text] = Words(text)
        return words
