"""A text reduced to its words, so that it can be recognised through escaping, quoting, indentation and wrapping."""

import html
import re
from array import array
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

# In scripts without spaces, each character is a word. Masked secrets are written in the last range.
_WORD = re.compile(r"[^\W_\u0e00-\u0eff\u2e80-\u9fff]+|[^\W_]|[\u2880-\u28ff]+")
_ASCII_GAPS = bytes(code if chr(code).isalnum() and code < 128 else 32 for code in range(256))
# Several backslashes, because JSON inside JSON is escaped twice.
_ESCAPE = re.compile(
    r"""\\{1,8}(u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|x[0-9a-fA-F]{2}|[nrt"'])"""
    r"|&(?:amp|lt|gt|quot|apos|#\d{2,6}|#x[0-9a-fA-F]{2,5});"
)
# Listing a text's pairs of words costs about as much as this many searches of it.
_PATIENCE = 200
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Words:
    """`plain` is the text with its escapes undone, and `words` is the words of that with one space between them."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.plain = plain = _ESCAPE.sub(_unescaped, text) if "\\" in text or "&" in text else text
        if plain.isascii():
            self.words = b" ".join(plain.encode().translate(_ASCII_GAPS).split()).decode()
        else:
            self.words = " ".join(_WORD.findall(plain))

    def in_plain(self, position: int) -> int:
        """Where a position inside a word of `words`, or at its end, lies in `plain`."""
        word_start = self.words.rfind(" ", 0, position) + 1
        return self._starts[self.words.count(" ", 0, position)] + position - word_start

    def in_text(self, position: int) -> int:
        """Where a position in `plain` lies in `text`."""
        if len(self.plain) != len(self.text):
            for escape in _ESCAPE.finditer(self.text):
                if escape.start() >= position:
                    break
                position += len(escape[0]) - len(_unescaped(escape))
        return position

    @cached_property
    def _starts(self) -> "array[int]":
        return array("q", map(re.Match.start, _WORD.finditer(self.plain)))


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if code is None:
        return html.unescape(escape[0])
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


class Haystack:
    """Texts that are searched together, such as the messages of one prompt."""

    def __init__(self, folded: Iterable[Words]) -> None:
        self.texts = list(dict.fromkeys(folded))
        self._resume = self._missed = 0

    def holds(self, words: str) -> bool:
        """Whether these whole words appear in a row."""
        if not words:
            return False
        if words in self._whole:
            return True
        # Looking for each item of a long list must not read a long prompt once per item. Items that are there come
        # in order, so the search resumes; after many misses, absent ones are told by their pairs of words.
        if self._missed > _PATIENCE and not self._pairs.issuperset(_pairs(words)):
            return False
        place = self._joined.find(f" {words} ", self._resume)
        if place < 0 and self._resume:
            place = self._joined.find(f" {words} ", 0, self._resume + len(words) + 2)
        self._resume = max(place, 0)
        self._missed += place < 0
        return place >= 0

    def contains(self, fragment: str) -> bool:
        """Whether a stretch of folded text appears, even if it starts or ends inside a word."""
        inner = fragment.partition(" ")[2].rpartition(" ")[0] if self._missed > _PATIENCE else ""
        if inner and not self._pairs.issuperset(_pairs(inner)):
            return False
        found = fragment in self._joined
        self._missed += not found
        return found

    @cached_property
    def _whole(self) -> set[str]:
        return {text.words for text in self.texts}

    @cached_property
    def _joined(self) -> str:
        return " " + " \n ".join(text.words for text in self.texts) + " "

    @cached_property
    def _pairs(self) -> set[int]:
        return {*_pairs(self._joined), *map(hash, self._joined.split(" "))}


def _pairs(words: str) -> Iterable[int]:
    return map(hash, pairwise(words.split(" "))) if " " in words else [hash(words)]
