"""The copies of the items of recent lists, so that each message of a conversation is copied once.

A program may change a message in place at any time. So each copy is kept with the item's fields as they were: comparing
those takes a fiftieth of the time that copying does. It misses only a change to an equal value, such as from 1 to 1.0.

A message that is loaded from a checkpoint is a new object each turn. It is found by its "id" field, and then compared.
"""

from dataclasses import dataclass
from typing import Any

from handoff_trace.record.guard import is_interruption
from handoff_trace.record.shapes import is_model
from handoff_trace.spans.payload import Payload

_LEAVES = frozenset({str, int, float, bool, type(None), bytes})
# Most of a message's fields are empty. Comparing waits mainly on memory, so all share these, which never change.
_EMPTY: dict[type, object] = {dict: {}, list: []}
_MOST_BRANCHES = 1000
# The older half is dropped as the newer fills.
_HALF_BYTES = 8 * 2**20


@dataclass(slots=True)
class _Kept:
    copy: Payload
    # Roughly the length of its JSON, and the memory that keeping it takes.
    size: int
    weight: int
    # The item as it was: its class, its fields and a model's extra fields.
    kind: type
    fields: Any
    extras: Any
    # Its live fields, held so that their id is not used again.
    held: object


# By a model's "id" field, or else by the id of the dict of the item's fields.
_newer: dict[int | str, _Kept] = {}
_older: dict[int | str, _Kept] = {}
_bytes = 0


def find(items: list[Any]) -> tuple[list[Payload], int, list[int]]:
    """The copies of the items that have not changed, their total size, and the places of the others, which hold None.

    Every message passes through this loop several times a turn, so it calls nothing.
    """
    models, size, others = set(filter(_is_plain_model, set(map(type, items)))), 0, []
    copies: list[Payload] = []
    for item in items:
        if (kind := type(item)) in models:
            fields, extras = item.__dict__, item.__pydantic_extra__
            key = name if type(name := fields.get("id")) is str else id(fields)
        else:
            fields, extras, key = item, None, id(item)
        if (kept := _newer.get(key)) is None and (kept := _older.pop(key, None)):
            _put(key, kept)
        try:
            if kept and kept.kind is kind and kept.fields == fields and kept.extras == extras:
                copies.append(kept.copy)
                size += kept.size
                continue
        except Exception as error:
            # A field now holds something that cannot be compared, such as an array.
            if is_interruption(error):
                raise
        others.append(len(copies))
        copies.append(None)
    return copies, size, others


def keep(item: Any, copy: Payload, size: int) -> None:
    """Only a dict or a pydantic model is kept, and only if it holds nothing but Python's plain types."""
    kind = type(item)
    if size > _HALF_BYTES or not (kind is dict or _is_plain_model(kind)):
        return
    fields, extras = (item, None) if kind is dict else (item.__dict__, item.__pydantic_extra__)
    key = name if kind is not dict and type(name := fields.get("id")) is str else id(fields)
    branches: list[object] = []
    try:
        as_it_was = _plain_copy(fields, branches), _plain_copy(extras, branches)
    except (_NotPlain, RecursionError):
        return
    _put(key, _Kept(copy, size, size + 500 * len(branches), kind, *as_it_was, fields))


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
