"""The copies of the items of recent lists, so that each message of a conversation is copied once.

A program may change a message in place at any time. So each copy is kept with the item's dicts and lists, and with a
shallow copy of each: comparing those takes a fiftieth of the time that copying does. It misses only a change to an
equal value, such as from 1 to 1.0.

A message that is loaded from a checkpoint is a new object each turn. It is found by its "id" field, and then compared.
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
_attribute = object.__getattribute__


class Kept(NamedTuple):
    copy: Payload
    # Roughly the length of its JSON.
    size: int
    kind: type
    branches: list[Any]
    as_they_were: list[Any]


# By a model's "id" field. Else by the id of the dict of the item's fields, which is kept alive among the branches.
_newer: dict[int | str, Kept] = {}
_older: dict[int | str, Kept] = {}
_bytes = 0


def find(item: Any) -> Kept | None:
    """What was kept for the item, if it has not changed since."""
    key, fields, extras = _parts_of(item)
    if (kept := _newer.get(key)) is None:
        if (kept := _older.pop(key, None)) is None:
            return None
        _put(key, kept)
    try:
        _, _, kind, branches, as_they_were = kept
        is_alike = kind is type(item) and (fields is branches[0] or (fields == branches[0] and extras == branches[1]))
        return kept if is_alike and branches == as_they_were else None
    except Exception as error:
        # A field now holds something that cannot be compared, such as an array.
        if is_interruption(error):
            raise
        return None


def keep(item: Any, copy: Payload, size: int) -> None:
    """Only a dict or a pydantic model is kept, and only if it holds nothing but Python's plain types."""
    key, fields, extras = _parts_of(item)
    if fields is None or size > _HALF_BYTES:
        return
    branches: list[Any] = [fields] if fields is item else [fields, extras]
    as_they_were = []
    for branch in branches:
        as_they_were.append(was := type(branch)(branch))
        inner = [*was, *was.values()] if type(was) is dict else was
        if not _LEAVES.issuperset(map(type, inner)):
            more = [value for value in inner if type(value) not in _LEAVES]
            if not _BRANCHES.issuperset(map(type, more)) or len(branches) > _MOST_BRANCHES:
                return
            branches += more
    _put(key, Kept(copy, size, type(item), branches, as_they_were))


def _parts_of(item: Any) -> tuple[int | str, dict[str, Any] | None, Any]:
    """The key that it is kept under, its fields, and a model's extra fields."""
    if (kind := type(item)) is dict:
        return id(item), item, None
    if not is_model(kind):
        return 0, None, None
    fields, extras = _attribute(item, "__dict__"), _attribute(item, "__pydantic_extra__") or ()
    return name if type(name := fields.get("id")) is str else id(fields), fields, extras


def _put(key: int | str, kept: Kept) -> None:
    global _newer, _older, _bytes
    if _bytes > _HALF_BYTES:
        _older, _newer, _bytes = _newer, {}, 0
    _newer[key] = kept
    _bytes += kept.size + 500 * len(kept.branches)
