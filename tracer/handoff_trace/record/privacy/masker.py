"""Finding the secrets in a value and replacing them, character for character."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from handoff_trace.record.privacy import patterns
from handoff_trace.record.privacy.known import ANCHOR, CUT_MARK, Known, Patch, mask_of
from handoff_trace.record.privacy.patterns import Range

# A regular expression, whose first group or else whole match is a secret; or a function that returns a text's secrets.
Rule = str | re.Pattern[str] | Callable[[str], Iterable[str] | str | None]

MOST_KNOWN = 256
# Past this many secrets, indexing a text once is quicker than searching it for each.
_FEW = 16
_ENVIRONMENT_NAME = re.compile(r"(?:API_?KEY|ACCESS_KEY|SECRET|SECRET_KEY|TOKEN|PASSWORD)\Z", re.IGNORECASE)


class Masker:
    def __init__(self, key: bytes, was_stored: Callable[[str], bool]) -> None:
        """`was_stored` says whether a text is in the store already, unmasked."""
        self.key, self._was_stored = key, was_stored
        self.rules: list[re.Pattern[str] | Callable[[str], Any]] = []
        self.known: dict[str, Known] = {}
        # Counters that only grow.
        self.learnt = self.masked = 0

    def learn_environment(self) -> None:
        for name, value in list(os.environ.items()):
            if _ENVIRONMENT_NAME.search(name) and len(value) >= 12 and patterns.is_secret(value, sure=False):
                self.learn(value, (0, len(value)))

    def suspects(self, text: str) -> list[Known]:
        """The known secrets of which the text, which may be JSON, may hold a part."""
        if len(self.known) <= _FEW:
            return [known for known in self.known.values() if known.may_be_in(text)]
        grams = {text[at : at + ANCHOR] for at in range(len(text))}
        return [known for known in self.known.values() if not grams.isdisjoint(known.grams) and known.may_be_in(text)]

    def value(self, value: Any, suspects: Sequence[Known], sure: bool | None = None) -> Any:
        """`sure` is what `secret_name` says of the name that the value stands under."""
        if isinstance(value, str):
            return self.text(value, suspects, sure)
        if isinstance(value, dict):
            return {
                self.text(name, suspects) if len(name) >= 12 else name: self.value(
                    item, suspects, patterns.secret_name(name)
                )
                for name, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.value(item, suspects, sure) for item in value]
        return self.text(str(value), (), sure) if sure and type(value) is int and value > 999 else value

    def text(self, text: str, suspects: Sequence[Known], sure: bool | None = None) -> str:
        if len(suspects) > _FEW:
            suspects = self.suspects(text)
        patches = [patch for known in suspects for patch in known.patches(text)]
        pieces: dict[int, int] = {}
        for start, end, _ in patches:
            pieces[start] = max(end, pieces.get(start, 0))
        for start, end in self._ranges(text, sure):
            start += patterns.public_length(text[start:end])
            secret = text[start:end]
            if secret and (secret in self.known or not self._is_cut(text, start, end, pieces, patches)):
                patches.append((start, end, self.learn(text, (start, end))))
        return self._patched(text, patches) if patches else text

    def learn(self, text: str, where: Range) -> str:
        start, end = where
        start += patterns.public_length(text[start:end]) if start == 0 else 0
        secret = text[start:end]
        known = self.known.pop(secret, None)
        if known is None:
            self.learnt += 1
            is_common = len(secret) < 6 or (len(secret) < 12 and patterns.is_words(secret))
            # Masking it from now on would make it differ from its earlier copies, and would hide nothing.
            spreads = not is_common and not self._was_stored(secret)
            known = Known(
                secret,
                mask_of(secret, self.key),
                text[max(start - 16, 0) : start],
                text[end : end + 16],
                spreads=spreads,
            )
        self.known[secret] = known
        if len(self.known) > MOST_KNOWN:
            del self.known[next(iter(self.known))]
        return known.mask

    def _ranges(self, text: str, sure: bool | None) -> Iterator[Range]:
        if sure is not None and (patterns.is_secret(text, sure=sure) or self._is_head(text)):
            yield 0, len(text)
            return
        if patterns.may_hold_secret(text):
            yield from patterns.find_shaped(text)
            for (start, end), evident in patterns.find_labelled(text):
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
        head = text[patterns.public_length(text) :]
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
        parts: list[str] = []
        done = 0
        # Of two at one place the longer wins, and of two as long the later, which a rule found.
        patches.reverse()
        for start, end, mask in sorted(patches, key=lambda patch: (patch[0], -patch[1])):
            if end > done:
                parts += (text[done:start], mask[max(done - start, 0) :])
                self.masked += 1
                done = end
        return "".join(parts) + text[done:]
