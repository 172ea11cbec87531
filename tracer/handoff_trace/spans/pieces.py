"""Large payloads in pieces, so that what later prompts and states repeat is stored once.

An *item* is the JSON text of one element of a list, or of one long value. Items are numbered within a *sequence*, which
belongs to one run. A *piece* is a stored row that adds items to a sequence. In a span's JSON attribute, a *reference*
stands for a stretch of items, joined by commas:

    {"model": "m", "messages": [{"$omitted":"piece 5d1c0b9e22a4000001:0-597"}]}

It is spelled as an omission, so that whatever reads it unresolved takes the value as unknown.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate, groupby
from typing import Any

from handoff_trace.spans.json_text import OMITTED, read_json
from handoff_trace.spans.span import Attributes, Span, make_span

# The `kind` of a piece's row, and the key in its `extra`.
# Its `trace_id` is the sequence, and its `span_id` the number of its first item.
PIECE = "$piece"
# The only key in the `extra` of a row that has references: the characters that they stand for.
PIECED = "$pieced"
REFERENCE_START = '{"$omitted":"piece '
MISSING = '{"$omitted":"this part is missing from the store"}'
# A sequence's id starts with this many characters that name its writer, who refers to no other's.
WRITER_CHARS = 12
ADDRESS = rf"([0-9a-f]{{{WRITER_CHARS + 6}}}):(\d{{1,9}})-(\d{{1,9}})"
_REFERENCE = re.compile(rf'{re.escape(REFERENCE_START)}{ADDRESS}"}}')
_ADDRESSED = re.compile(f"piece {ADDRESS}")
_SHARED_CHARS = 256
# A long row is slow to fold, and takes much memory.
_ROW_CHARS = 2**18


def reference(sequence: str, first: int, last: int) -> dict[str, str]:
    return {OMITTED: f"piece {sequence}:{first}-{last}"}


def address_of(value: object) -> tuple[str, int, int] | None:
    """The sequence and the first and last item, if the value is a reference."""
    text = value.get(OMITTED) if type(value) is dict and len(value) == 1 else None
    match = _ADDRESSED.fullmatch(text) if isinstance(text, str) else None
    return (match[1], int(match[2]), int(match[3])) if match else None


def piece_rows(user: Span, sequence: str, first: int, items: list[str]) -> Iterator[Span]:
    """The rows that store the items, for the first span that uses them."""
    ends = accumulate(map(len, items))
    for _, group in groupby(items, lambda _: next(ends) // _ROW_CHARS):
        yield _piece(user, sequence, first, some := list(group))
        first += len(some)


def _piece(user: Span, sequence: str, first: int, items: list[str]) -> Span:
    return make_span(
        run_id=user.run_id,
        trace_id=sequence,
        span_id=str(first),
        name="",
        start_ns=user.start_ns,
        end_ns=user.start_ns,
        attributes={"items": items},
        extra={PIECE: True},
    )


def wanted(span: Span) -> Iterator[tuple[str, int]]:
    """Each sequence that a stored span refers to, with the last item that it needs."""
    if PIECED in span.extra:
        for attributes in (span.attributes, *(event.attributes for event in span.events)):
            for key in _pieced_keys(attributes):
                yield from ((match[1], int(match[3])) for match in _REFERENCE.finditer(attributes[key]))


class PieceTable:
    """The items of some sequences."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._values: dict[str, list[Any]] = {}
        # A message is stored in several shapes, as state, request and prompt. Read back, they share its text.
        self._strings: dict[str, str] = {}

    def add(self, row: Span) -> None:
        items, first = row.attributes["items"], int(row.span_id)
        texts = self._texts.setdefault(row.trace_id, [])
        texts += [MISSING] * (first - len(texts))
        texts[first : first + len(items)] = items

    def change(self, changed: Callable[[list[str]], list[str]]) -> None:
        """Replace the items of each sequence."""
        self._texts, self._values = {name: changed(texts) for name, texts in self._texts.items()}, {}

    def borrow(self, other: "PieceTable", sequence: str, last: int) -> bool:
        """Share a sequence that the other has read, if it reaches that far."""
        if last >= len(other._texts.get(sequence, ())):
            return False
        self._texts[sequence] = other._texts[sequence]
        self._values[sequence] = other._values.setdefault(sequence, [])
        return True

    def resolve(self, span: Span) -> Span:
        """The span as it was recorded. Its attributes are put together only when they are asked for."""
        if PIECED not in span.extra:
            return span
        events = tuple(replace(event, attributes=self._resolved(event.attributes)) for event in span.events)
        return span.holding(self._resolved(span.attributes), events, {})

    def text(self, stored: str) -> str:
        return _REFERENCE.sub(lambda match: ",".join(self._items(match[1], int(match[2]), int(match[3]))), stored)

    def value(self, stored: Any) -> Any:
        """Parsed JSON, with the items in place of its references."""
        if address := address_of(stored):
            return self._parsed(*address)[0]
        if type(stored) is dict:
            return {key: self.value(item) for key, item in stored.items()}
        if type(stored) is not list:
            return stored
        whole: list[Any] = []
        for item in stored:
            whole += self._parsed(*address) if (address := address_of(item)) else [self.value(item)]
        return whole

    def _resolved(self, attributes: Attributes) -> Attributes:
        pieced = _pieced_keys(attributes)
        return PiecedAttributes(attributes, pieced, self) if pieced else attributes

    def _items(self, sequence: str, first: int, last: int) -> list[str]:
        texts = self._texts.get(sequence, [])[first : last + 1]
        return texts + [MISSING] * (last + 1 - first - len(texts))

    def _parsed(self, sequence: str, first: int, last: int) -> list[Any]:
        values = self._values.setdefault(sequence, [])
        if (known := len(values)) <= last:
            # One assignment, so that two threads which both get here leave the list sound.
            values[known : last + 1] = [self._shared(read_json(text)) for text in self._items(sequence, known, last)]
        return values[first : last + 1]

    def _shared(self, value: Any) -> Any:
        if type(value) is str:
            return self._strings.setdefault(value, value) if len(value) >= _SHARED_CHARS else value
        if type(value) is dict:
            return {key: self._shared(item) for key, item in value.items()}
        return [self._shared(item) for item in value] if type(value) is list else value


class PiecedAttributes(Mapping[str, Any]):
    """Attributes of which some are stored in pieces. Asked for by key, those give their whole text."""

    def __init__(self, stored: Attributes, pieced: frozenset[str], pieces: PieceTable) -> None:
        self._stored, self.pieced, self._pieces = stored, pieced, pieces

    def __getitem__(self, key: str) -> Any:
        return self._pieces.text(self._stored[key]) if key in self.pieced else self._stored[key]

    def __contains__(self, key: object) -> bool:
        return key in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)

    def __repr__(self) -> str:
        return repr(dict(self))

    def parsed(self, key: str) -> Any:
        return self._pieces.value(read_json(self._stored[key]))


def _pieced_keys(attributes: Attributes) -> frozenset[str]:
    return frozenset(key for key, value in attributes.items() if type(value) is str and _REFERENCE.search(value))
