"""A secret that has been seen, so that it is masked where it turns up again: with no label, or cut."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import quote

from handoff_trace.spans.masks import FIRST_GLYPH, GLYPHS
from handoff_trace.spans.pieces import address_of

# Where a secret or a part of one stands in a text, and what replaces it.
Patch = tuple[int, int, str]

# What programs put in place of the text that they remove.
CUT_MARK = re.compile(r"\s*(?:\.\.\.|…|\*\*\*|[\[(<][^\])>]{0,40}(?:trunc|omit|snip|cut|more|\.\.\.|…))")
_MARK_BEFORE = re.compile(r"(?:\.\.\.|…|\*\*\*|[\])>])\s*\Z")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]++|[A-Z]++)(?:[ _./-](?:[A-Z]?[a-z]++|[A-Z]++))*+")
# A tool's arguments are JSON inside a request's JSON inside a row's, and may quote JSON themselves.
_DEEPEST_JSON = 4
_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_ANCHOR = 4
_CONTEXT = 8
_LONG_MATCH = 32
# Past this many cues, indexing a text once is quicker than searching it for each.
_FEW_CUES = 48
# Most of a text is lower-case words, and most cues have some other character among their first `_LEAD`.
_LEAD = 8
_LONG_TEXT = 256
_PROSE_AS_A = bytes.maketrans(b"bcdefghijklmnopqrstuvwxyz ,.", b"a" * 28)
_PROSE = re.compile(b"a" * 4 * _LEAD + b"+")


def is_words(text: str) -> bool:
    """Whether it could be everyday words, a path or a name in code, which a generated secret never is."""
    return _WORDS.fullmatch(text) is not None


def mask_of(secret: str, key: bytes) -> str:
    """One Braille character for each of the secret's, chosen by the key, that character and those before it.

    So equal secrets have equal masks, different ones differ, and the mask of a head is the head of the mask.
    """
    state = hashlib.blake2b(key=key, digest_size=2)
    glyphs = []
    for char in secret:
        glyphs.append(_glyph(char, state.digest()))
        state.update(char.encode(errors="surrogatepass"))
    return "".join(glyphs)


def secret_of(mask: str, key: bytes, hints: str) -> str | None:
    """What a mask hides, for grading. None for one that lacks its start, or has another key.

    Characters beyond ASCII share their glyphs, so a secret with such a character must stand in `hints`.
    """
    state, secret = hashlib.blake2b(key=key, digest_size=2), ""
    firsts = {char for char in set(hints) if _glyph(char, state.digest()) == mask[0]}
    for stretch in (hints[at : at + len(mask)] for at, char in enumerate(hints) if char in firsts):
        if not stretch.isascii() and mask_of(stretch, key) == mask:
            return stretch
    for glyph in mask:
        digest = state.digest()
        if (char := next((char for char in map(chr, range(32, 127)) if _glyph(char, digest) == glyph), None)) is None:
            return None
        secret += char
        state.update(char.encode())
    return secret


def _glyph(char: str, digest: bytes) -> str:
    shift, factor = digest
    return chr(FIRST_GLYPH + (shift + ord(char) * (factor | 1) + (ord(char) >> 7)) % GLYPHS)


class Known:
    def __init__(self, secret: str, mask: str, before: str, after: str, *, spreads: bool) -> None:
        """`before` and `after` are the text around it. One that `spreads` is masked without them too."""
        self.secret, self.mask, self.spreads = secret, mask, spreads
        self._before, self._after = before[-_CONTEXT:], after[:_CONTEXT]
        last = len(secret) - _ANCHOR
        # Each is a text to look for, and the place in the secret at which it starts.
        self._anchors: list[tuple[str, int]] = []
        if spreads:
            self._anchors += [(secret[:_ANCHOR], 0), (secret[last:], last)]
            self._anchors += [(secret[at : at + 6], at) for at in range(6, last - 4, max(8, last // 5))]
        if len(self._before) >= 3:
            self._anchors.append((self._before + secret[0], -len(self._before)))
        if len(self._after) >= 4:
            self._anchors.append((secret[-1] + self._after, len(secret) - 1))
        # How JSON text or a URL writes it.
        self._encoded = {*_in_json(secret), quote(secret, "", errors="replace")} - {secret} if spreads else set()
        texts = [*(text for text, _ in self._anchors), *self._encoded]
        self.cues = tuple({spelling for text in texts for spelling in (text, *_in_json(text))})

    def may_be_in(self, text: str) -> bool:
        """The text may be JSON."""
        return any(map(text.__contains__, self.cues))

    def patches(self, text: str, firsts: Mapping[str, int] | None = None) -> Iterator[Patch]:
        """`firsts` has each cue that the text holds and where it first stands, if that is known."""
        secret = self.secret
        for encoded in filter((text if firsts is None else firsts).__contains__, self._encoded):
            yield from ((*found.span(), self.mask) for found in re.finditer(re.escape(encoded), text))
        for anchor, place in self._anchors:
            found, floor = text.find(anchor) if firsts is None else firsts.get(anchor, -1), 0
            while found >= 0:
                origin = found - place
                start = end = max(place, 0)
                while end < len(secret) and text.startswith(secret[end], origin + end):
                    end += 1
                while start > 0 and origin + start > floor and secret[start - 1] == text[origin + start - 1]:
                    start -= 1
                if self._is_no_accident(text, origin, start, end):
                    yield origin + start, origin + end, self.mask[start:end]
                # Going over a long match again would take for ever on a text that repeats itself.
                floor = origin + end if end - start > _LONG_MATCH else floor
                found = text.find(anchor, max(found + 1, floor))

    def _is_no_accident(self, text: str, origin: int, start: int, end: int) -> bool:
        piece, first, last = self.secret[start:end], origin + start, origin + end
        opens, closes = not text[max(first - 1, 0) : first].isalnum(), not text[last : last + 1].isalnum()
        cut_before = first == 0 or bool(_MARK_BEFORE.search(text, max(first - 8, 0), first))
        cut_after = last == len(text) or bool(CUT_MARK.match(text, last))
        led, trailed = self._context_at(text, origin, start, end)
        if (led and (trailed or cut_after or (closes and self.spreads))) or (trailed and cut_before):
            return True
        # A step's name such as "main" is no cut of a secret that happens to begin so.
        if not self.spreads or (piece == text != self.secret and len(piece) < _CONTEXT and is_words(piece)):
            return False
        if piece == self.secret:
            return len(piece) >= 12 or (opens and closes) or text[max(first - 2, 0) : first] == "\\n"
        return self._is_telling(piece, (cut_after and start == 0) or (cut_before and end == len(self.secret)))

    def _context_at(self, text: str, origin: int, start: int, end: int) -> tuple[bool, bool]:
        """Whether the part has the text before it, and the text after it, that the secret was first seen with."""
        led = start == 0 and len(self._before) >= 3 and text.endswith(self._before, 0, origin)
        return led, end == len(self.secret) and len(self._after) >= 4 and text.startswith(self._after, origin + end)

    def _is_telling(self, piece: str, at_a_cut: bool) -> bool:
        """Whether a part of the secret counts by itself.

        "admin" is no cut of "admin123", nor "2024" of "May2024", nor "https://example.com/" of a secret address.
        """
        plain = is_words(piece.replace("://", "/").strip(" _./-")) or piece.isdigit()
        return (len(piece) >= 8 and not plain) or (
            at_a_cut and len(piece) >= _ANCHOR and (len(self.secret) >= 16 or not plain)
        )


class CueIndex:
    """Finds which of many secrets a text may hold, at a cost that hardly grows with their number."""

    def __init__(self) -> None:
        # Secrets that were seen under the same label share cues.
        self._owners: dict[str, list[Known]] = {}
        # Each cue with its bytes, by the first four of those.
        self._by_start: dict[int, dict[str, bytes]] = {}
        # The cues that could start in the middle of lower-case words.
        self._in_prose: set[str] = set()

    def add(self, known: Known) -> None:
        for cue in known.cues:
            if cue not in self._owners:
                spelt = self._by_start.setdefault(_start_of(cue), {})[cue] = cue.encode(errors="surrogatepass")
                if not spelt[:_LEAD].translate(_PROSE_AS_A).strip(b"a"):
                    self._in_prose.add(cue)
            self._owners.setdefault(cue, []).append(known)

    def remove(self, known: Known) -> None:
        for cue in known.cues:
            self._owners[cue].remove(known)
            if not self._owners[cue]:
                del self._owners[cue]
                self._in_prose.discard(cue)
                del self._by_start[start := _start_of(cue)][cue]
                if not self._by_start[start]:
                    del self._by_start[start]

    def cues_in(self, text: str) -> list[str]:
        """The text may be JSON."""
        if len(self._owners) <= _FEW_CUES:
            return [cue for cue in self._owners if cue in text]
        data, found = text.encode(errors="surrogatepass"), []
        if len(data) < _LONG_TEXT or len(self._in_prose) > _FEW_CUES:
            starts = self._by_start.keys() & _runs(memoryview(data))
        else:
            starts = self._by_start.keys() & _runs(memoryview(_without_prose(data)))
            starts.update(_start_of(cue) for cue in self._in_prose if cue in text)
        for start in sorted(starts):
            # Many cues begin with the same label, so only the stretch where that stands is searched for each.
            head, cues = start.to_bytes(_ANCHOR, sys.byteorder), self._by_start[start]
            first, last = data.find(head), data.rfind(head)
            found += [cue for cue, spelt in cues.items() if data.find(spelt, first, last + len(spelt)) >= 0]
        return found

    def patches(self, text: str) -> list[Patch]:
        firsts = {cue: text.find(cue) for cue in self.cues_in(text)}
        suspects = dict.fromkeys(known for cue in firsts for known in self._owners[cue])
        return [patch for known in suspects for patch in known.patches(text, firsts)]


def _without_prose(data: bytes) -> bytes:
    """Of each long stretch of lower-case words, only the first and last `_LEAD` bytes stay."""
    parts, done = [], 0
    for prose in _PROSE.finditer(data.translate(_PROSE_AS_A)):
        parts.append(data[done : prose.start() + _LEAD])
        done = prose.end() - _LEAD
    return b"".join(parts) + data[done:]


def _runs(data: memoryview) -> Iterator[int]:
    """Each run of four bytes as a number. Reading them so is five times as fast as slicing the text."""
    ends = (len(data) - (len(data) - start) % _ANCHOR for start in range(_ANCHOR))
    return chain.from_iterable(data[start:end].cast("I") for start, end in enumerate(ends) if end > start)


def _start_of(cue: str) -> int:
    return int.from_bytes(cue.encode(errors="surrogatepass")[:_ANCHOR], sys.byteorder)


def patched(text: str, patches: list[Patch]) -> tuple[str, int]:
    """The text with its masks, and their number. Of two at one place the longer wins, and of two as long the later."""
    parts: list[str] = []
    done = 0
    patches.reverse()
    for start, end, mask in sorted(patches, key=lambda patch: (patch[0], -patch[1])):
        if end > done:
            parts += (text[done:start], mask[max(done - start, 0) :])
            done = end
    return "".join(parts) + text[done:], len(parts) // 2


def remasked(stored: Any, secrets: Sequence[Known]) -> Any:
    """A value that is stored already, with secrets masked that became known afterwards."""
    if isinstance(stored, list):
        return [remasked(item, secrets) for item in stored]
    if isinstance(stored, dict):
        if address_of(stored):
            return stored
        return {_whole(key, secrets): remasked(item, secrets) for key, item in stored.items()}
    if not isinstance(stored, str):
        return _whole(stored, secrets)
    if not (suspects := [known for known in secrets if known.may_be_in(stored)]):
        return stored
    try:
        # Our own JSON comes out as it went in. Any other is text to whoever compares it, and must keep its spelling.
        if stored.startswith(("{", "[", '"')) and _compact(parsed := json.loads(stored)) == stored:
            return _compact(remasked(parsed, suspects))
    except (ValueError, RecursionError):
        pass
    return patched(stored, [patch for known in suspects for patch in known.patches(stored)])[0]


def _whole(value: Any, secrets: Sequence[Known]) -> Any:
    """A short key or a number cannot be told from a part of a secret, so only a whole secret counts there."""
    if isinstance(value, str) and len(value) >= 12:
        return remasked(value, secrets)
    return next((known.mask for known in secrets if known.secret == str(value)), value)


class Fingerprint(NamedTuple):
    """Enough to find a secret in stored JSON and to mask it there, without the secret: its start, and a salted hash."""

    head: str
    length: int
    salt: str
    digest: str
    # How many times over JSON has escaped the spelling that this finds.
    depth: int
    mask: str

    @classmethod
    def all_of(cls, known: Known) -> list["Fingerprint"]:
        depths = {known.secret: 0}
        for spelling in _in_json(known.secret):
            for depth in range(1, _DEEPEST_JSON + 1):
                depths.setdefault(spelling, depth)
                spelling = _in_json(spelling)[0]
        salt, shown = os.urandom(8).hex(), min(max(len(known.secret) // 4, 2), 6)
        return [
            cls(text[:shown], len(text), salt, _digest(salt, text), depth, known.mask) for text, depth in depths.items()
        ]

    def found_in(self, text: str) -> Known | None:
        at = -1
        while (at := text.find(self.head, at + 1)) >= 0:
            if _digest(self.salt, secret := text[at : at + self.length]) == self.digest:
                for _ in range(self.depth):
                    secret = json.loads(f'"{secret}"')
                return Known(secret, self.mask, "", "", spreads=True)
        return None


def _in_json(text: str) -> tuple[str, str]:
    return json.encoder.encode_basestring(text)[1:-1], json.encoder.encode_basestring_ascii(text)[1:-1]


def _digest(salt: str, text: str) -> str:
    return hashlib.blake2b((salt + text).encode(errors="surrogatepass"), digest_size=8).hexdigest()
