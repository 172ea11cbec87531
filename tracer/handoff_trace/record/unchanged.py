"""The copies of the items of recent lists, so that each message of a conversation is copied once.

A program may change a message in place at any time. So each copy is kept with the item's fields as they were: comparing
those takes a fiftieth of the time that copying does. It misses only a change to an equal value, such as from 1 to 1.0.

A message that is loaded from a checkpoint is a new object each turn. It is found by its "id" field, and then compared.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from handoff_trace.record.guard import is_interruption
from handoff_trace.record.shapes import is_model
from handoff_trace.spans.payload import Payload

_LEAVES = frozenset({str, int, float, bool, type(None), bytes})
_MOST_BRANCHES = 1000
# The older half is dropped as the newer fills.
_HALF_BYTES = 8 * 2**20


class Kept(NamedTuple):
    copy: Payload
    # Roughly the length of its JSON, and the memory that keeping it takes.
    size: int
    weight: int
    # Its class, its fields and a model's extra fields.
    as_it_was: tuple[type, Any, Any]
    # Held so that their id is not used again.
    fields: object


# By a model's "id" field, or else by the id of the dict of the item's fields.
_newer: dict[int | str, Kept] = {}
_older: dict[int | str, Kept] = {}
_bytes = 0


def find(items: list[Any]) -> Iterator[Kept | None]:
    """For each item, what was kept for it, if it has not changed since."""
    for key, state in _states_of(items):
        if (kept := _newer.get(key)) is None and (kept := _older.pop(key, None)):
            _put(key, kept)
        try:
            is_unchanged = kept is not None and kept.as_it_was == state
        except Exception as error:
            # A field now holds something that cannot be compared, such as an array.
            if is_interruption(error):
                raise
            is_unchanged = False
        yield kept if is_unchanged else None


def keep(item: Any, copy: Payload, size: int) -> None:
    """Only a dict or a pydantic model is kept, and only if it holds nothing but Python's plain types."""
    [(key, (kind, fields, extras))] = _states_of([item])
    if fields is None or size > _HALF_BYTES:
        return
    branches: list[object] = []
    try:
        as_it_was = kind, _plain_copy(fields, branches), _plain_copy(extras, branches)
    except (_NotPlain, RecursionError):
        return
    _put(key, Kept(copy, size, size + 500 * len(branches), as_it_was, fields))


def _states_of(items: list[Any]) -> Iterator[tuple[int | str, tuple[type, Any, Any]]]:
    attribute, models = object.__getattribute__, set(filter(is_model, set(map(type, items))))
    for item in items:
        if (kind := type(item)) in models:
            fields = attribute(item, "__dict__")
            key = name if type(name := fields.get("id")) is str else id(fields)
            yield key, (kind, fields, attribute(item, "__pydantic_extra__"))
        else:
            yield id(item), (kind, item if kind is dict else None, None)


class _NotPlain(Exception):
    pass


def _plain_copy(value: Any, branches: list[object]) -> Any:
    """`branches` gains each dict, list and tuple on the way."""
    if (kind := type(value)) in _LEAVES:
        return value
    branches.append(value)
    if len(branches) > _MOST_BRANCHES:
        raise _NotPlain
    if kind is dict and _LEAVES.issuperset(map(type, value)):
        return {key: _plain_copy(item, branches) for key, item in value.copy().items()}
    if kind is list or kind is tuple:
        return kind([_plain_copy(item, branches) for item in value[:]])
    raise _NotPlain


def _put(key: int | str, kept: Kept) -> None:
    global _newer, _older, _bytes
    if _bytes > _HALF_BYTES:
        _older, _newer, _bytes = _newer, {}, 0
    _newer[key] = kept
    _bytes += kept.weight
