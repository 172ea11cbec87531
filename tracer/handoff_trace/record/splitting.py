"""Splitting large payloads into pieces, and finding those that the run has stored already. See spans/pieces.py."""

import marshal
import operator
import os
from dataclasses import dataclass, field, replace
from itertools import chain, compress, count
from typing import Any

from handoff_trace.record.privacy.names import names_along, names_in
from handoff_trace.record.privacy.spans import SpanMasker, needs_of
from handoff_trace.record.snapshot import Large, exceeds, json_text
from handoff_trace.spans import keys
from handoff_trace.spans.masks import count_masks
from handoff_trace.spans.payload import Payload, read_json
from handoff_trace.spans.pieces import PIECED, WRITER_CHARS, piece_rows, reference
from handoff_trace.spans.span import Attributes, Span

# A smaller value is hardly longer than a reference to it.
_LEAST_CHARS = 512
_DEEPEST = 8
_MOST_ITEMS = 10_000
# What is remembered of an item, besides the item.
_ITEM_BYTES = 250
_REMEMBERED_BYTES = 32 * 2**20


@dataclass(slots=True, eq=False)
class _Sequence:
    id: str
    # The latest object that was equal to each item, so that meeting it again costs no look at its content.
    objects: list[Payload] = field(default_factory=list)
    digests: list[int] = field(default_factory=list)
    # Running totals, from before the first item.
    chars: list[int] = field(default_factory=lambda: [0])
    masks: list[int] = field(default_factory=lambda: [0])


@dataclass(slots=True)
class _Addition:
    """Items that a span adds to a sequence."""

    sequence: _Sequence
    first: int
    # The list's element before them, if it may say that the first is a secret, as "--password" does.
    label: str | None
    items: list[Payload] = field(default_factory=list)


def has_large(span: Span) -> bool:
    return Large in map(type, span.attributes.values()) or any(
        Large in map(type, event.attributes.values()) for event in span.events
    )


class Splitter:
    """Remembers what it has given out, so all of that must be stored, in order. If some is not, make a new one."""

    def __init__(self, mask: SpanMasker) -> None:
        self._mask = mask
        self._writer, self._count = os.urandom(WRITER_CHARS // 2).hex(), 0
        # By run and digest: where the item was last stored, and whether that was the first time.
        self._places: dict[tuple[str, int], tuple[_Sequence, int, bool]] = {}
        self._bytes = self._largest = 0
        # Of the span in hand.
        self._run = ""
        self._added: list[_Addition] = []
        self._used: list[tuple[_Sequence, int, int]] = []
        self._singles: _Sequence | None = None

    @property
    def is_full(self) -> bool:
        """Whether to make a new one. That stores a conversation again, so a long conversation raises the bound."""
        return self._bytes > max(_REMEMBERED_BYTES, 4 * self._largest)

    def split(self, span: Span) -> list[Span]:
        """The rows to store, masked: the pieces that are new, and last the span."""
        self._run, self._added, self._used, self._singles = span.run_id, [], [], None
        events = tuple(replace(event, attributes=self._outlines(event.attributes)) for event in span.events)
        attributes = self._outlines(span.attributes)
        # They are masked with the span, since a secret that is named in the one may stand bare in the other.
        news: dict[str, Any] = {}
        clear: dict[str, list[str]] = {}
        for number, new in enumerate(self._added):
            if self._mask.has_masked(new.items):
                news[f"${number}"] = [new.label, *new.items, None]
            else:
                texts = clear[f"${number}"] = list(map(json_text, new.items))
                news[f"${number}"] = f"[{json_text(new.label)},{','.join(texts)},null]"
        masks = sum(_between(sequence.masks, first, last) for sequence, first, last in self._used)
        masked = self._mask(span.holding(attributes | news, events, span.extra))
        attributes = dict(masked.attributes)
        rows: list[Span] = []
        for (name, given), new in zip(news.items(), self._added, strict=True):
            stored = attributes.pop(name)
            texts = clear[name] if name in clear and stored == given else _items_of(stored, len(new.items))
            rows += piece_rows(span, new.sequence.id, new.first, texts)
            self._tally(new.sequence, texts)
        if masks:
            attributes[keys.MASKED] = attributes.get(keys.MASKED, 0) + masks
        chars = sum(_between(sequence.chars, first, last) for sequence, first, last in self._used)
        self._largest = max(self._largest, chars + _ITEM_BYTES * sum(last - first for _, first, last in self._used))
        return [*rows, masked.holding(attributes, masked.events, {PIECED: chars} if self._used else {})]

    def _tally(self, sequence: _Sequence, texts: list[str]) -> None:
        for text in texts:
            sequence.chars.append(sequence.chars[-1] + len(text))
            sequence.masks.append(sequence.masks[-1] + count_masks(text))
            self._bytes += len(text) + _ITEM_BYTES

    def _outlines(self, attributes: Attributes) -> dict[str, Any]:
        outlines = dict(attributes)
        for key, value in attributes.items():
            if type(value) is Large:
                outlines[key] = json_text(value.copy if needs_of(key, attributes) else self._outline(value.copy, 0))
        return outlines

    def _outline(self, value: Payload, depth: int) -> Payload:
        """The value with references in place of its large parts."""
        if not exceeds(value, _LEAST_CHARS):
            return value
        if type(value) is dict and depth < _DEEPEST:
            # A piece is masked apart from the name that it stood under.
            named = names_in(value)
            return {key: item if key in named else self._outline(item, depth + 1) for key, item in value.items()}
        if type(value) is list and len(value) == 1 and depth < _DEEPEST:
            return [self._outline(value[0], depth + 1)]
        if type(value) is list and len(value) <= _MOST_ITEMS and _is_series(value):
            return self._references(value)
        digest = _digest(value)
        if place := self._places.get((self._run, digest)):
            return self._reference(place[0], place[1], place[1])
        sequence = self._singles = self._singles or self._new_sequence()
        number = self._append(sequence, value, digest, None)
        return self._reference(sequence, number, number)

    def _references(self, items: list[Payload]) -> list[Payload]:
        """A list that has only grown, or lost its start, takes one reference."""
        references = []
        at = 0
        while at < len(items):
            digest = _digest(items[at])
            if place := self._places.get((self._run, digest)):
                sequence, first, _ = place
            else:
                sequence = self._new_sequence()
                first = self._append(sequence, items[at], digest, items[at - 1] if at else None)
            length = self._follow(sequence, first, items, at)
            references.append(self._reference(sequence, first, first + length - 1))
            at += length
        return references

    def _follow(self, sequence: _Sequence, first: int, items: list[Payload], at: int) -> int:
        """How many of the items, from `at` on, the sequence has from `first` on, or takes at its end."""
        objects, shift = sequence.objects, first - at
        # Mostly they are the very objects that were met before.
        others = compress(count(at + 1), map(operator.is_not, items[at + 1 :], objects[first + 1 :]))
        for index in chain(others, range(len(objects) - shift, len(items))):
            item, number = items[index], index + shift
            digest = _digest(item)
            if number < len(objects):
                if sequence.digests[number] != digest:
                    return index - at
                objects[number] = item
            elif self._is_worth_storing(item, digest) and sequence is not self._singles:
                self._append(sequence, item, digest, items[index - 1])
            else:
                return index - at
        return len(items) - at

    def _is_worth_storing(self, item: Payload, digest: int) -> bool:
        """A message that was stored alone is stored again in its list, so that the list takes one reference."""
        place = self._places.get((self._run, digest))
        return place is None or place[2] or not exceeds(item, 64)

    def _new_sequence(self) -> _Sequence:
        self._count += 1
        return _Sequence(f"{self._writer}{self._count:06x}")

    def _append(self, sequence: _Sequence, item: Payload, digest: int, before: Payload) -> int:
        number, key = len(sequence.objects), (self._run, digest)
        if not self._added or self._added[-1].sequence is not sequence:
            self._added.append(
                _Addition(sequence, number, before if type(before) is str and len(before) < 80 else None)
            )
        self._added[-1].items.append(item)
        sequence.objects.append(item)
        sequence.digests.append(digest)
        self._places[key] = sequence, number, key not in self._places
        return number

    def _reference(self, sequence: _Sequence, first: int, last: int) -> Payload:
        self._used.append((sequence, first, last))
        return reference(sequence.id, first, last)


def _is_series(items: list[Payload]) -> bool:
    """Whether a list is stored item by item. A list of numbers is not, nor a pair of a name and its value."""
    return not isinstance(items[0], int | float) and not (len(items) == 2 and names_along(items, ""))


def _digest(item: Payload) -> int:
    """Equality would take 1 for True. Version 2 of marshal writes equal values alike, and is ten times JSON's speed."""
    try:
        return hash(marshal.dumps(item, 2))
    except ValueError:
        return hash(json_text(item))


def _between(totals: list[int], first: int, last: int) -> int:
    """How many characters the stored items hold in that range."""
    known = len(totals) - 1
    return totals[min(last + 1, known)] - totals[min(first, known)]


def _items_of(masked: Any, length: int) -> list[str]:
    """`masked` is a list or its JSON. If masking failed, it is the JSON of one marker that says so."""
    items = read_json(masked)
    return list(map(json_text, items[1:-1])) if isinstance(items, list) else [masked] * length
