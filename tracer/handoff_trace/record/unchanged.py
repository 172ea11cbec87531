"""The copies of the items of recent lists, so that each message of a conversation is copied once.

A program may change a message in place at any time. So each copy is kept with the item's dicts and lists, and with a
shallow copy of each: comparing those takes a fiftieth of the time that copying does. It misses only a change to an
equal value, such as from 1 to 1.0.
"""

from typing import Any, NamedTuple

from handoff_trace.record.guard import is_interruption
from handoff_trace.record.shapes import is_model
from handoff_trace.spans.payload import Payload

_LEAVES = frozenset({str, int, float, bool, type(None), bytes})
_BRANCHES = frozenset({dict, list, tuple})
_MOST_BRANCHES = 1000
# The older half is dropped as the newer fills.
_HALF_BYTES = 8 * 2**20


class Kept(NamedTuple):
    copy: Payload
    # Roughly the length of its JSON.
    size: int
    kind: type
    branches: list[Any]
    as_they_were: list[Any]


# By the id of the dict that holds the item's fields. It is among the branches, so the id is not used again.
_newer: dict[int, Kept] = {}
_older: dict[int, Kept] = {}
_bytes = 0


def find(item: Any) -> Kept | None:
    """What was kept for the item, if it has not changed since."""
    kind = type(item)
    key = id(item if kind is dict else _fields(item, kind))
    if (kept := _newer.get(key)) is None:
        if (kept := _older.pop(key, None)) is None:
            return None
        _put(key, kept)
    try:
        return kept if kept.kind is kind and kept.branches == kept.as_they_were else None
    except Exception as error:
        # A field now holds something that cannot be compared, such as an array.
        if is_interruption(error):
            raise
        return None


def keep(item: Any, copy: Payload, size: int) -> None:
    """Only a dict or a pydantic model is kept, and only if it holds nothing but Python's plain types."""
    kind = type(item)
    if (fields := item if kind is dict else _fields(item, kind)) is None or size > _HALF_BYTES:
        return
    branches: list[Any] = (
        [fields] if kind is dict else [fields, object.__getattribute__(item, "__pydantic_extra__") or ()]
    )
    as_they_were = []
    for branch in branches:
        as_they_were.append(was := type(branch)(branch))
        inner = [*was, *was.values()] if type(was) is dict else was
        if not _LEAVES.issuperset(map(type, inner)):
            more = [value for value in inner if type(value) not in _LEAVES]
            if not _BRANCHES.issuperset(map(type, more)) or len(branches) > _MOST_BRANCHES:
                return
            branches += more
    _put(id(fields), Kept(copy, size, kind, branches, as_they_were))


def _fields(item: object, kind: type) -> dict[str, Any] | None:
    return object.__getattribute__(item, "__dict__") if is_model(kind) else None


def _put(key: int, kept: Kept) -> None:
    global _newer, _older, _bytes
    if _bytes > _HALF_BYTES:
        _older, _newer, _bytes = _newer, {}, 0
    _newer[key] = kept
    _bytes += kept.size + 500 * len(kept.branches)
