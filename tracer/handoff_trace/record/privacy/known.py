"""A secret that has been seen, so that it is masked where it turns up again: with no label, or cut."""

import hashlib
import json
import re
from collections.abc import Iterator

from handoff_trace.record.privacy.looks import is_words
from handoff_trace.spans.masks import FIRST_GLYPH, GLYPHS

# Where a secret or a part of one stands in a text, and what replaces it.
Patch = tuple[int, int, str]

# What programs put in place of the text that they remove.
CUT_MARK = re.compile(r"\s*(?:\.\.\.|…|\*\*\*|[\[(<][^\])>]{0,40}(?:trunc|omit|snip|cut|more|\.\.\.|…))")
_MARK_BEFORE = re.compile(r"(?:\.\.\.|…|\*\*\*|[\])>])\s*\Z")
ANCHOR = 4
_CONTEXT = 8
_LONG_MATCH = 32


def mask_of(secret: str, key: bytes) -> str:
    """One Braille character for each of the secret's, chosen by the key, that character and those before it.

    So equal secrets have equal masks, different ones differ, and the mask of a head is the head of the mask.
    """
    state = hashlib.blake2b(key=key, digest_size=2)
    glyphs = []
    for char in secret:
        shift, factor = state.digest()
        glyphs.append(chr(FIRST_GLYPH + (shift + ord(char) * (factor | 1) + (ord(char) >> 7)) % GLYPHS))
        state.update(char.encode(errors="surrogatepass"))
    return "".join(glyphs)


class Known:
    def __init__(self, secret: str, mask: str, before: str, after: str, *, spreads: bool) -> None:
        """`before` and `after` are the text around it. One that `spreads` is masked in any company."""
        self.secret, self.mask, self.spreads = secret, mask, spreads
        self._before, self._after = before[-_CONTEXT:], after[:_CONTEXT]
        last = len(secret) - ANCHOR
        # Each is a text to look for, and the place in the secret at which it starts.
        self._anchors: list[tuple[str, int]] = []
        if spreads:
            self._anchors += [(secret[:ANCHOR], 0), (secret[last:], last)]
            self._anchors += [(secret[at : at + 6], at) for at in range(6, last - 4, max(8, last // 5))]
        if len(self._before) >= 3:
            self._anchors.append((self._before + secret[0], -len(self._before)))
        if len(self._after) >= 4:
            self._anchors.append((secret[-1] + self._after, len(secret) - 1))
        spellings = (
            (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]) for text, _ in self._anchors
        )
        self._cues = tuple({spelling for group in spellings for spelling in group})
        self.grams = tuple({cue[:ANCHOR] for cue in self._cues})

    def may_be_in(self, text: str) -> bool:
        """The text may be JSON."""
        return any(map(text.__contains__, self._cues))

    def patches(self, text: str) -> Iterator[Patch]:
        secret = self.secret
        for anchor, place in self._anchors:
            found, floor = text.find(anchor), 0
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
        led = start == 0 and len(self._before) >= 3 and text.endswith(self._before, 0, first)
        trailed = end == len(self.secret) and len(self._after) >= 4 and text.startswith(self._after, last)
        if (led and (trailed or cut_after or (closes and self.spreads))) or (trailed and cut_before):
            return True
        if not self.spreads:
            return False
        if piece == self.secret:
            return len(piece) >= 12 or (opens and closes) or text[max(first - 2, 0) : first] == "\\n"
        # "admin" is not a cut of "admin123", nor "2024" of "Summer2024".
        plain = is_words(piece.strip(" _.-")) or piece.isdigit()
        at_a_cut = (cut_after and start == 0) or (cut_before and end == len(self.secret))
        return (len(piece) >= 8 and not plain) or (
            at_a_cut and len(piece) >= ANCHOR and (len(self.secret) >= 16 or not plain)
        )
