"""Masking a span: its payloads, requests, events, errors and names alike."""

import json
import os
import re
import shlex
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from handoff_trace.record.guard import is_interruption, warn_once
from handoff_trace.record.privacy.looks import Evidence
from handoff_trace.record.privacy.masker import Masker, Rule
from handoff_trace.record.privacy.names import names_along, secret_name
from handoff_trace.record.privacy.surroundings import secret_arguments, secret_credentials, secret_variables
from handoff_trace.record.snapshot import to_json
from handoff_trace.spans import keys
from handoff_trace.spans.masks import MASK, count_masks
from handoff_trace.spans.payload import OMITTED
from handoff_trace.spans.secrets import Known, secret_of
from handoff_trace.spans.span import Attributes, Span

MASK_VARIABLE = "HANDOFF_TRACE_MASK"
# The rule that stands in for one that cannot be applied.
EVERYTHING = "(?s).+"
# The user's rules hold for every recording of the process.
rules: list[re.Pattern[str] | Callable[[str], Any]] = []

_PAYLOADS = (keys.INPUT, keys.OUTPUT, keys.PRODUCED, keys.SEEN, keys.REFERENCE)
_TYPE_KEYS = {key: keys.type_key(key) for key in _PAYLOADS}
# Written by us, and read by analysis as they are.
_OURS = frozenset(
    {keys.KIND, keys.RUN_ID, keys.RUN_PARENT, keys.STATUS, keys.FILE, keys.OPERATION, keys.LLM_WORDING}
).union(_TYPE_KEYS.values())
_NUMBERS = (int, bool, float)
# Numbers under these names are counts and times, which no rule is meant for.
_COUNTS = ("handoff.", "gen_ai.", "llm.", "code.")
_REMEMBERED_CHARS = 4 * 2**20
_MOST_RECALLED = 1024
_UNCHECKED = {OMITTED: "it could not be checked for secrets"}


def add_rule(rule: Rule) -> None:
    compiled = re.compile(rule) if isinstance(rule, str) else rule
    if compiled not in rules:
        rules.append(compiled)


class SpanMasker:
    """Masks the spans of one recording. Its key is never stored, since with it a mask can be undone."""

    def __init__(self, key: bytes | None = None, recall: Callable[[Known], object] | None = None) -> None:
        """`recall` is given each new secret that may have been stored before it was known, to have it masked there."""
        self.lock = threading.Lock()
        self._recall = recall
        # Recent texts, each with what was stored for it and how many secrets were known then. Most come again: a
        # message is written as state, request and prompt. The older half is dropped as the newer fills.
        self._newer: dict[str, tuple[str, int]] = {}
        self._older: dict[str, tuple[str, int]] = {}
        self._chars = 0
        # The environment as it was last read, and how many secrets `recall` has had its say on.
        self._variables: dict[Any, Any] | None = None
        self._offered = self._recalled = 0
        # Those of the span in hand.
        self._pending: dict[str, tuple[str, int]] = {}
        # Secrets to learn before the next span. Whoever gives them takes no lock, as a finaliser may end a span.
        self._given: deque[tuple[str, bool]] = deque()
        self._resource: tuple[Attributes, Attributes] = ({}, {})
        self.masker = Masker(key or os.urandom(16))
        if pattern := os.environ.get(MASK_VARIABLE):
            try:
                add_rule(pattern)
            except re.error as error:
                warn_once(f"{MASK_VARIABLE} is no regular expression ({error}), so every text is masked. Correct it.")
                add_rule(EVERYTHING)

    def __call__(self, span: Span) -> Span:
        with self.lock:
            masker = self.masker
            if _variables() != self._variables:
                # A program may load its .env file at any time.
                self._learn_surroundings()
            while self._given:
                secret, is_password = self._given.popleft()
                masker.learn(secret, (0, len(secret)), is_password=is_password)
                self._offer()
            if len(masker.rules) != len(rules):
                masker.rules = list(rules)
                self._newer, self._older = {}, {}
            self._pending.clear()
            learnt = masker.learnt
            masked = span if self._is_plainly_clean(span) else self._mask(span)
            if masker.learnt != learnt:
                # A secret met late in the span may stand, without its label, earlier in it.
                self._pending = {text: entry for text, entry in self._pending.items() if entry[1] == masker.learnt}
                masked = self._mask(span)
            self._remember()
            self._offer()
            return masked

    def unmasked(self, value: Any, hints: str, secrets: dict[str, str] | None = None) -> Any:
        """A payload of this recording as the program had it. `secrets` gets each secret that it held, with its mask.

        Those are known from then on. `hints` is a text that may hold them, which one beyond ASCII needs.
        """

        def secret_in(found: re.Match[str]) -> str:
            if (secret := secret_of(found[0], self.masker.key, hints)) is None:
                return found[0]
            with self.lock:
                self.masker.learn(secret, (0, len(secret)))
            if secrets is not None:
                secrets[secret] = found[0]
            return secret

        if isinstance(value, dict):
            return {key: self.unmasked(item, hints, secrets) for key, item in value.items()}
        if isinstance(value, list):
            return [self.unmasked(item, hints, secrets) for item in value]
        return MASK.sub(secret_in, value) if isinstance(value, str) else value

    def has_masked(self, value: Any) -> bool:
        """Whether a JSON value holds a text that was masked lately. Then a quick look at its JSON would be wasted."""
        waiting = [value] if self.masker.masked else []
        while waiting:
            if (kind := type(part := waiting.pop())) is dict or kind is list:
                waiting += part.values() if kind is dict else part
            elif kind is str and (entry := self._newer.get(part)) and entry[0] != part:
                return True
        return False

    def learn_variables(self, variables: Mapping[str, str]) -> None:
        """Mask the secrets in another process's environment too."""
        self._given.extend(secret_variables(variables))

    def learn_credentials(self, url: str, headers: Mapping[str, str]) -> None:
        """A request's headers are never stored, but its key may turn up in a prompt or an error."""
        self._given.extend(secret_credentials(url, headers))

    def _learn_surroundings(self) -> None:
        is_first, self._variables = self._variables is None, _variables().copy()
        for secret, is_password in secret_variables(os.environ):
            self.masker.learn(secret, (0, len(secret)), is_password=is_password)
        if is_first:
            # Nothing is stored yet, and the program's other processes have these variables too.
            self._offered = self.masker.learnt
            for _, secret in secret_arguments(sys.orig_argv):
                self.masker.learn(secret, (0, len(secret)), is_password=True)
        self._offer()

    def _offer(self) -> None:
        """Pass new secrets to `recall`. Each costs the fold a search, so past a bound only those seen lately go."""
        for known in self.masker.learnt_since(self._offered) if self._recall else ():
            if known.spreads and self._recall and (self._recalled < _MOST_RECALLED or self._is_recent(known.secret)):
                self._recalled += 1
                self._recall(known)
        self._offered = self.masker.learnt

    def _is_plainly_clean(self, span: Span) -> bool:
        """A quick test that the span holds no secret, as most do not. It costs a third of a full pass."""
        if span.events or span.links or span.status_message or self.masker.rules:
            return False
        return self._resource[1] is self._resource[0] == span.resource and self._has_clean_attributes(span)

    def _has_clean_attributes(self, span: Span) -> bool:
        masker = self.masker
        # Payloads come last, and are the likeliest to fail.
        waiting = [("", span.name), *span.attributes.items()][::-1]
        for name, value in waiting:
            if name in _OURS or (type(value) in _NUMBERS and not secret_name(name)):
                continue
            if type(value) is list and all(type(item) is str for item in value) and not names_along(value, name):
                waiting += [(name, item) for item in value]
                continue
            if type(value) is not str or name == keys.RUN_COMMAND or needs_of(name, span.attributes):
                return False
            if (stored := self._stored(value)) != value:
                if stored or (masker.known and name == keys.SEEN) or masker.may_change(value):
                    return False
                self._pending[value] = value, masker.learnt
        return True

    def _mask(self, span: Span) -> Span:
        before = self.masker.masked
        changes: dict[str, Any] = {"attributes": self._attributes(span.attributes), "name": self._text(span.name)}
        if span.status_message:
            changes["status_message"] = self._text(span.status_message)
        if span.events:
            changes["events"] = tuple(
                replace(e, name=self._text(e.name), attributes=self._attributes(e.attributes)) for e in span.events
            )
        if span.links:
            changes["links"] = tuple(replace(k, attributes=self._attributes(k.attributes)) for k in span.links)
        count = self.masker.masked - before
        if span.resource != self._resource[0]:
            masked = self._attributes(span.resource)
            self._resource = (span.resource, span.resource if masked == span.resource else masked)
        if count:
            changes["attributes"][keys.MASKED] = count
        elif self._resource[1] is self._resource[0]:
            return span
        return replace(span, resource=self._resource[1], **changes)

    def _attributes(self, attributes: Attributes) -> dict[str, Any]:
        masked = dict(attributes)
        for name, value in attributes.items():
            if name in _OURS or (type(value) in _NUMBERS and name.startswith(_COUNTS)):
                continue
            try:
                masked[name] = self._attribute(name, value, attributes)
            except Exception as error:
                if is_interruption(error):
                    raise
                warn_once(f"a payload is left out of the trace, because masking it failed with {type(error).__name__}.")
                self.masker.masked += 1
                masked[name] = to_json(_UNCHECKED)
                if name in _TYPE_KEYS:
                    masked[_TYPE_KEYS[name]] = "json"
        return masked

    def _attribute(self, name: str, value: Any, attributes: Attributes) -> Any:
        masker, needs = self.masker, needs_of(name, attributes)
        if isinstance(value, bytes):
            return masker.text(value.decode(errors="surrogateescape"), needs).encode(errors="surrogateescape")
        if not isinstance(value, str):
            return masker.value(value, self._plain, needs, name)
        if name == keys.RUN_COMMAND:
            value = self._without_secret_arguments(value)
        is_text = name in _TYPE_KEYS and _TYPE_KEYS[name] not in attributes
        # Beside the whole secret, even a few plain letters are known to be its head.
        if is_text and name == keys.SEEN and masker.is_cut_from(value, str(attributes.get(keys.PRODUCED))):
            return masker.text(value, needs or Evidence.STRONG)
        if is_text or not value.startswith(("{", "[")):
            return masker.value(value, self._plain, needs)
        if not needs and not masker.may_change(value):
            return self._pending.setdefault(value, (value, masker.learnt))[0]
        try:
            parsed = json.loads(value)
        except (ValueError, RecursionError):
            return masker.value(value, self._plain, needs)
        before = masker.masked
        masked = masker.value(parsed, self._plain, needs)
        return to_json(masked) if masker.masked != before else value

    def _without_secret_arguments(self, sealed: str) -> str:
        """Mask the recorded command word by word: there `-p X` gives a password, which it does not in other text."""
        try:
            stored = json.loads(sealed)
            words = shlex.split(stored["command"]["line"])
        except (ValueError, KeyError, TypeError, AttributeError):
            return sealed
        if not (found := list(secret_arguments(words))):
            return sealed
        for place, secret in found:
            mask = self.masker.learn(secret, (0, len(secret)), is_password=True)
            head, _, tail = words[place].rpartition(secret)
            words[place] = head + secret[: len(secret) - len(mask)] + mask + tail
        self.masker.masked += len(found)
        stored["command"]["line"] = shlex.join(words)
        return to_json(stored)

    def _text(self, text: str) -> str:
        try:
            return self._plain(text)
        except Exception as error:
            if is_interruption(error):
                raise
            self.masker.masked += 1
            return f"({_UNCHECKED[OMITTED]})"

    def _plain(self, text: str) -> str:
        if (stored := self._stored(text)) is None:
            stored = self.masker.text(text)
            self._pending[text] = stored, self.masker.learnt
        elif stored != text:
            self.masker.masked += max(count_masks(stored), 1)
        return stored

    def _remember(self) -> None:
        for text, entry in self._pending.items():
            if self._chars > _REMEMBERED_CHARS:
                self._older, self._newer, self._chars = self._newer, {}, 0
            self._chars += 0 if text in self._newer else len(text) + 100
            self._newer[text] = entry

    def _stored(self, text: str) -> str | None:
        """What was stored for the text, unless it may hold a secret that has been learnt since."""
        if (entry := self._pending.get(text) or self._newer.get(text) or self._older.get(text)) is None:
            return None
        stored, learnt = entry
        if learnt != self.masker.learnt:
            if self.masker.may_hold_new(stored, learnt):
                return None
            self._pending[text] = stored, self.masker.learnt
        return stored

    def _is_recent(self, secret: str) -> bool:
        return any(secret in stored for half in (self._newer, self._older) for stored, _ in half.values())


def needs_of(name: str, attributes: Attributes) -> Evidence | None:
    """The name that an attribute stands under: its own, or for the two sides of a handoff, the handoff's key."""
    key = attributes.get(keys.KEY) if name in (keys.PRODUCED, keys.SEEN) else None
    return secret_name(key if isinstance(key, str) else name)


def _variables() -> Any:
    """The environment as Python keeps it, which is quick to compare. Reading `os.environ` decodes every entry."""
    return getattr(os.environ, "_data", os.environ)
