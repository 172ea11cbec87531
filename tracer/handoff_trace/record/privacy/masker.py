"""Finding the secrets in a value and replacing them, character for character."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from handoff_trace.record.privacy.labels import Range, find_labelled
from handoff_trace.record.privacy.looks import Evidence, is_secret, public_length
from handoff_trace.record.privacy.names import names_along, names_in
from handoff_trace.record.privacy.shapes import find_shaped, lower, may_hold_secret
from handoff_trace.spans.pieces import address_of
from handoff_trace.spans.secrets import CUT_MARK, CueIndex, Known, Patch, is_words, mask_of, patched

# A regular expression, whose first group or else whole match is a secret; or a function that returns a text's secrets.
Rule = str | re.Pattern[str] | Callable[[str], Iterable[str] | str | None]

MOST_KNOWN = 256
_MOST_LATEST = 4 * MOST_KNOWN
# Up to this many secrets, searching a text for each is quicker than asking the index.
_FEW = 4
_MARKERS = frozenset({"$omitted", "$opaque", "$utf8", "$base64"})
_PASSWORD = re.compile(r"pass(?:w(?:or)?d|[_ -]?phrase)?\Z", re.IGNORECASE)
# As a password these are a default or stand for a real one, and elsewhere they are meant as words.
_NO_PASSWORD = re.compile(
    "password|secret|postgres|changeme|default|example|redacted|hidden|masked|unknown|missing|required|invalid"
    "|incorrect|encrypted|string",
    re.IGNORECASE,
)


class Masker:
    def __init__(self, key: bytes) -> None:
        self.key = key
        self.rules: list[re.Pattern[str] | Callable[[str], Any]] = []
        self.known: dict[str, Known] = {}
        # The latest to have been learnt, in order. `learnt` counts them all.
        self.latest: list[Known] = []
        self._index = CueIndex()
        # Counters that only grow.
        self.learnt = self.masked = 0

    def learnt_since(self, count: int) -> list[Known]:
        return self.latest[count - self.learnt :] if count < self.learnt else []

    def may_hold_new(self, text: str, learnt: int) -> bool:
        """Whether it may hold a secret that came after the first `learnt`. The text may be JSON."""
        if self.learnt - learnt <= _FEW:
            return any(known.may_be_in(text) for known in self.learnt_since(learnt))
        return bool(self._index.cues_in(text))

    def may_change(self, text: str) -> bool:
        """A quick look that is never wrong when it says no. The text may be JSON."""
        return bool(self.rules) or may_hold_secret(text) or bool(self.known and self._index.cues_in(text))

    def value(self, value: Any, plain: Callable[[str], str], needs: Evidence | None = None, key: str = "") -> Any:
        """Mask a JSON value. `needs` is set if it stands under a secret's name; `plain` masks texts that do not."""
        if isinstance(value, str):
            if needs is Evidence.ANY and _PASSWORD.search(key) and value.isalpha() and is_secret(value, needs):
                self.learn(value, (0, len(value)), is_password=True)
            return self.text(value, needs) if needs else plain(value)
        if isinstance(value, dict) and not address_of(value):
            named = names_in(value, needs)
            return {self._key(name, plain): self.value(v, plain, named.get(name), name) for name, v in value.items()}
        if isinstance(value, list | tuple):
            after = names_along(value, key)
            return [self.value(item, plain, after.get(place, needs)) for place, item in enumerate(value)]
        if type(value) in (int, float):
            is_named = needs is Evidence.ANY and type(value) is int and value > 999
            masked = self.text(str(value), needs) if is_named else self._short(str(value))
            return value if masked == str(value) else masked
        return value

    def _key(self, name: str, plain: Callable[[str], str]) -> str:
        return name if name in _MARKERS else plain(name) if len(name) >= 12 else self._short(name)

    def _short(self, text: str) -> str:
        """A key or a number is too short to be told from a part of a secret, so only a whole one counts."""
        if (known := self.known.get(text)) and known.spreads:
            return self._patched(text, [(0, len(text), known.mask)])
        return self._masked(text, [], None) if self.rules else text

    def text(self, text: str, needs: Evidence | None = None) -> str:
        return self._masked(text, self._index.patches(text), needs)

    def _masked(self, text: str, patches: list[Patch], needs: Evidence | None) -> str:
        """`patches` are those of the secrets that were known before."""
        learnt = self.learnt
        pieces: dict[int, int] = {}
        for start, end, _ in patches:
            pieces[start] = max(end, pieces.get(start, 0))
        for start, end in self._ranges(text, needs):
            start += public_length(text[start:end])
            secret = text[start:end]
            if secret and (secret in self.known or not self._is_cut(text, start, end, pieces, patches)):
                patches.append((start, end, self.learn(text, (start, end))))
        # A new secret may stand without its label in the same text.
        patches[:0] = [patch for known in self.learnt_since(learnt)[-MOST_KNOWN:] for patch in known.patches(text)]
        return self._patched(text, patches) if patches else text

    def learn(self, text: str, where: Range, *, is_password: bool = False) -> str:
        """Remember a secret, and return its mask. A short word is masked without its name only if it `is_password`."""
        start, end = where
        start += public_length(text[start:end]) if start == 0 else 0
        secret = text[start:end]
        known = self.known.pop(secret, None)
        if known is None:
            self.learnt += 1
            is_word = len(secret) < 12 and is_words(secret) and (not is_password or _NO_PASSWORD.fullmatch(secret))
            before, after = text[max(start - 16, 0) : start], text[end : end + 16]
            known = Known(secret, mask_of(secret, self.key), before, after, spreads=len(secret) >= 6 and not is_word)
            self.latest.append(known)
            del self.latest[:-_MOST_LATEST]
            self._index.add(known)
        self.known[secret] = known
        if len(self.known) > MOST_KNOWN:
            self._index.remove(self.known.pop(next(iter(self.known))))
        return known.mask

    def _ranges(self, text: str, needs: Evidence | None) -> Iterator[Range]:
        if needs and (is_secret(text, needs) or self._is_head(text)):
            yield 0, len(text)
            return
        if may_hold_secret(text):
            yield from find_shaped(text, lowered := lower(text))
            for (start, end), evident in find_labelled(text, lowered):
                if evident or (end == len(text) and self._is_head(text[start:end])):
                    yield start, end
        for rule in self.rules:
            if isinstance(rule, re.Pattern):
                yield from (match.span(1 if rule.groups else 0) for match in rule.finditer(text))
            else:
                found = rule(text) or ()
                for secret in filter(None, [found] if isinstance(found, str) else found):
                    yield from (match.span() for match in re.finditer(re.escape(secret), text))

    def is_cut_from(self, text: str, whole: str) -> bool:
        return bool(text) and any(secret.startswith(text) and secret in whole for secret in self.known)

    def _is_head(self, text: str) -> bool:
        head = text[public_length(text) :]
        return bool(head) and any(secret.startswith(head) for secret in self.known)

    def _is_cut(self, text: str, start: int, end: int, pieces: dict[int, int], patches: list[Patch]) -> bool:
        """Whether what looks like a new secret is what a cut left of a known one. Its patches are then all there."""
        if mark := CUT_MARK.search(text, start, end + 48):
            head = text[start : mark.start()]
            if mark.start() == start:
                return any(mark.end() <= first < end <= last for first, last in pieces.items())
            if mark.start() < end and self._is_head(head):
                patches.append((start, mark.start(), mask_of(head, self.key)))
                return True
        return pieces.get(start, 0) >= end

    def _patched(self, text: str, patches: list[Patch]) -> str:
        text, count = patched(text, patches)
        self.masked += count
        return text
