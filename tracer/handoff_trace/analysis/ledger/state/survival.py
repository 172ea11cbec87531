"""Which pieces of a write are missing from what a reducer made of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from handoff_trace.analysis.ledger.state.values import (
    extends,
    identity,
    is_blank,
    is_label,
    is_number,
    is_removal,
    is_short,
    items_of,
)
from handoff_trace.analysis.match import Cut, find_cut
from handoff_trace.model.payloads import Path, has_unknown, holds, is_message, texts
from handoff_trace.spans.payload import Payload, is_unknown

# What a reducer went by: the order of the writes, or their values. None where the trace does not show it.
Choice = Literal["order", "value"] | None

# Fields of a message that are spelt differently in each format, or that no snapshot holds.
_RESTATED = ("id", "tool_calls", "response_metadata", "usage_metadata")


@dataclass(frozen=True, slots=True)
class Missing:
    path: Path
    piece: Payload
    # "leaf": a rival's value is in its place. "key" and "item": it is gone from a dict or a list.
    # "twin": an item that differs, and has the same identity, is in its place. "cut": a stretch of its text is left.
    # "field": a message is there without it.
    how: Literal["leaf", "key", "item", "twin", "cut", "field"]
    # Of a text that was cut, what is left, if that is all that the result holds.
    cut: Cut | None = None


def missing_from(value: Payload, after: Payload, inputs: Sequence[Payload]) -> list[Missing]:
    """`inputs` is all that the reducer was given, this value among it."""
    pieces = list(_missing((), value, after, inputs))
    # A record that gave way to a rival is gone whole, whatever fields the two have in common.
    if isinstance(value, dict) and pieces and after in inputs and all(len(missing.path) == 1 for missing in pieces):
        return [] if extends(value, after) else [Missing((), value, "leaf")]
    return pieces


def stripped_fields(value: Payload, kept: Sequence[Payload]) -> Iterator[Missing]:
    """What a change of format took from the written messages. `kept` are the ones in their places."""
    for message, converted in zip(items_of(value), kept, strict=False):
        if isinstance(message, dict) and is_message(message) and is_message(converted) and not is_removal(message):
            for name, field in message.items():
                same = name in _RESTATED or (isinstance(converted, dict) and converted.get(name) == field)
                gone = [] if same or has_unknown(converted) else [t for t in texts(field) if not holds(converted, t)]
                if not is_short(gone):
                    yield Missing((name,), gone if name == "content" else field, "field")


def choice_shown(inputs: Sequence[Payload], after: Payload) -> Choice:
    """ "value" where the result is one that a reducer which looks at the values would give."""
    given = [value for value in inputs if not is_blank(value)]
    if isinstance(after, list):
        items, kept = [identity(item) for value in given for item in items_of(value)], list(map(identity, after))
        return None if kept in (items[: len(kept)], items[len(items) - len(kept) :]) else "value"
    if after not in given:
        return "value" if is_number(after) else None
    is_scored = _has_the_best_field if isinstance(after, dict) else _is_computed
    return "value" if after not in (given[0], given[-1]) or is_scored(after, given) else None


def _has_the_best_field(after: Payload, given: list[Payload]) -> bool:
    are_alike = all(isinstance(value, dict) and value.keys() == after.keys() for value in given)
    return are_alike and any(_is_computed(after[name], [rival[name] for rival in given]) for name in after)


def _is_computed(result: Payload, given: Sequence[Payload]) -> bool:
    if not all(map(is_number, given)) or len(set(given)) < 2:
        return False
    written = [number for number in given if number] or [0]
    results = (max(given), min(written), sum(given), math.prod(written), sum(written) / len(written))
    return isinstance(result, bool) or any(abs(result - each) < 1e-9 for each in results)


def _missing(path: Path, value: Payload, after: Payload, inputs: Sequence[Payload]) -> Iterator[Missing]:
    if is_blank(value) or is_unknown(value) or is_unknown(after) or value == after:
        return
    if isinstance(after, list):
        yield from _missing_items(path, items_of(value), after, [items_of(other) for other in inputs])
    elif isinstance(after, dict) and isinstance(value, dict):
        yield from _missing_entries(path, value, after, [other for other in inputs if isinstance(other, dict)])
    elif not has_unknown(value):
        yield from _missing_leaf(path, value, after, inputs)


def _missing_leaf(path: Path, value: Payload, after: Payload, inputs: Sequence[Payload]) -> Iterator[Missing]:
    if holds(after, value) and not (after in inputs and is_label(value)):
        return
    if after in inputs:
        yield Missing(path, value, "leaf")
    elif isinstance(after, str) and isinstance(value, str):
        joined = "".join(other for other in inputs if isinstance(other, str))
        if len(after) < len(joined) and ((cut := find_cut(value, after)) or after in joined):
            yield Missing(path, value, "cut", cut)


def _missing_entries(
    path: Path, value: dict[str, Payload], after: dict[str, Payload], inputs: list[dict[str, Payload]]
) -> Iterator[Missing]:
    if after and not any(after.keys() & other.keys() for other in inputs):
        return
    for key, item in value.items():
        rivals = [other[key] for other in inputs if key in other]
        if key in after:
            yield from _missing((*path, key), item, after[key], rivals)
        elif not is_blank(item) and len(rivals) == 1:
            # An entry that two inputs name and the result lacks was deleted on the second one's word.
            yield Missing((*path, key), item, "key")


def _missing_items(
    path: Path, items: list[Payload], after: list[Payload], inputs: list[list[Payload]]
) -> Iterator[Missing]:
    if len(after) >= sum(map(len, inputs)) or items in (after[: len(items)], after[-len(items) :]):
        return
    kept = set(map(identity, after))
    absent = [item for item in items if not is_removal(item) and not is_blank(item) and identity(item) not in kept]
    if absent and after and kept.isdisjoint(map(identity, chain.from_iterable(inputs))):
        # Nothing is left as it was written, so the reducer builds items of its own.
        return
    for item in absent:
        if (is_label(item) or not holds(after, item)) and not has_unknown(item):
            yield Missing(path, item, "twin" if _has_twin(item, after) else "item")


def _has_twin(item: Payload, kept: list[Payload]) -> bool:
    """Whether one kept record, and no other, has the same text in some field, as it would under one id or address."""
    if not isinstance(item, dict):
        return False
    names = ["id"] if is_message(item) else [name for name, value in item.items() if isinstance(value, str | int)]
    records = [other for other in kept if isinstance(other, dict)]
    return any(item.get(name) and sum(other.get(name) == item[name] for other in records) == 1 for name in names)
