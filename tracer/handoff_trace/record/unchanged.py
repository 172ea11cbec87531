"""The copies of the items of recent lists, so that each message of a conversation is copied once.

A program may change a message in place at any time. So each copy is kept with the item's fields as they were: comparing
those takes a fiftieth of the time that copying does. It misses only a change to an equal value, such as from 1 to 1.0.

A message that is loaded from a checkpoint is a new object each turn. It is found by its "id" field, and then compared.
"""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

from handoff_trace.record.guard import is_interruption
from handoff_trace.record.shapes import is_model
from handoff_trace.spans.payload import Payload

_LEAVES = frozenset({str, int, float, bool, type(None), bytes})
# Most of a message's fields are empty. Comparing waits mainly on memory, so all share these, which never change.
_EMPTY: dict[type, object] = {dict: {}, list: []}
_MOST_BRANCHES = 1000
_STATE = attrgetter("__dict__", "__pydantic_extra__")
# The older half is dropped as the newer fills.
_HALF_BYTES = 8 * 2**20
# What an item takes for being in a stretch.
_PLACE_BYTES = 24


class _Stretch(NamedTuple):
    """Items that followed each other in a list, as they were. They are all dicts or all models."""

    kinds: list[type]
    states: list[object]
    copies: list[Payload]
    size: int


@dataclass(slots=True)
class _Kept:
    copy: Payload
    # Roughly the length of its JSON, and the memory that keeping it takes.
    size: int
    weight: int
    # The item as it was: its class, and the dict itself or a model's fields and extra fields.
    kind: type
    state: Any
    # Its live fields, held so that their id is not used again.
    held: object
    # With the items that last followed it.
    stretch: _Stretch | None = None


# By a model's "id" field, or else by the id of the dict of the item's fields.
_newer: dict[int | str, _Kept] = {}
_older: dict[int | str, _Kept] = {}
_bytes = 0


def find(items: list[Any]) -> tuple[list[Payload], int, list[int]]:
    """The copies of the items that have not changed, their total size, and the places of the others, which hold None.

    A conversation passes through here several times a turn, so what it had last time is compared in one go.
    """
    copies: list[Payload] = []
    size, others = 0, []
    while (place := len(copies)) < len(items):
        if first := _unchanged(items[place]):
            stretch = first.stretch = _stretch_from(first, items, place)
            copies += stretch.copies
            size += stretch.size
        else:
            others.append(place)
            copies.append(None)
    return copies, size, others


def keep(item: Any, copy: Payload, size: int) -> None:
    """Only a dict or a pydantic model is kept, and only if it holds nothing but Python's plain types."""
    if size > _HALF_BYTES or not (known := _read(item)):
        return
    key, fields, state = known
    branches: list[object] = []
    try:
        as_it_was = _plain_copy(state, branches)
    except (_NotPlain, RecursionError):
        return
    _put(key, _Kept(copy, size, size + 500 * len(branches), type(item), as_it_was, fields))


def _read(item: Any) -> tuple[int | str, object, object] | None:
    """Its key, its fields and its state."""
    if type(item) is dict:
        return id(item), item, item
    if not _is_plain_model(type(item)):
        return None
    fields, _ = state = _STATE(item)
    return name if type(name := fields.get("id")) is str else id(fields), fields, state


def _unchanged(item: Any) -> _Kept | None:
    if not (known := _read(item)):
        return None
    key, _, state = known
    if (kept := _newer.get(key)) is None and (kept := _older.pop(key, None)):
        _put(key, kept)
    return kept if kept and kept.kind is type(item) and _are_equal(kept.state, state) else None


def _stretch_from(first: _Kept, items: list[Any], place: int) -> _Stretch:
    """The unchanged items from this one on."""
    global _bytes
    known = first.stretch
    if not (known and _is_as_before(items[place : place + len(known.kinds)], known)):
        known = _Stretch([first.kind], [first.state], [first.copy], first.size)
    more = []
    for later in range(place + len(known.kinds), len(items)):
        if (type(items[later]) is dict) != (first.kind is dict) or not (kept := _unchanged(items[later])):
            break
        more.append(kept)
    if not more:
        return known
    _bytes += _PLACE_BYTES * len(more)
    return _Stretch(
        known.kinds + [kept.kind for kept in more],
        known.states + [kept.state for kept in more],
        known.copies + [kept.copy for kept in more],
        known.size + sum(kept.size for kept in more),
    )


def _is_as_before(items: list[Any], known: _Stretch) -> bool:
    if not _are_equal(known.kinds, list(map(type, items))):
        return False
    return _are_equal(known.states, items if known.kinds[0] is dict else list(map(_STATE, items)))


def _are_equal(before: object, now: object) -> bool:
    try:
        return before == now
    except Exception as error:
        # A field now holds something that cannot be compared, such as an array.
        if is_interruption(error):
            raise
        return False


def _is_plain_model(kind: type) -> bool:
    """Whether it is a pydantic model whose fields can be read without running its code."""
    return is_model(kind) and kind.__getattribute__ is object.__getattribute__  # type: ignore[comparison-overlap]


class _NotPlain(Exception):
    pass


def _plain_copy(value: Any, branches: list[object]) -> Any:
    """`branches` gains each dict, list and tuple on the way."""
    if (kind := type(value)) in _LEAVES:
        return value
    if kind in _EMPTY and not value:
        return _EMPTY[kind]
    branches.append(value)
    if len(branches) > _MOST_BRANCHES:
        raise _NotPlain
    if kind is dict and _LEAVES.issuperset(map(type, value)):
        return {
            key: item if type(item) in _LEAVES else _plain_copy(item, branches) for key, item in value.copy().items()
        }
    if kind is list or kind is tuple:
        return kind([_plain_copy(item, branches) for item in value[:]])
    raise _NotPlain


def _put(key: int | str, kept: _Kept) -> None:
    global _newer, _older, _bytes
    if _bytes > _HALF_BYTES:
        _older, _newer, _bytes = _newer, {}, 0
    _newer[key] = kept
    _bytes += kept.weight
