"""Which pieces of a write are missing from what a reducer made of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from handoff_trace.analysis.diff import find_cut, holds
from handoff_trace.analysis.diff.values import Path, has_unknown, is_message
from handoff_trace.analysis.state.values import extends, is_blank, is_label, is_number, is_removal, items_of, mark
from handoff_trace.spans.payload import Payload, is_unknown
from handoff_trace.spans.state import BY_POSITION, Channel


@dataclass(frozen=True, slots=True)
class Missing:
    path: Path
    piece: Payload
    # "leaf": a rival's value is in its place. "key" and "item": it is gone from a dict or a list.
    # "twin": an item that differs, and has the same identity, is in its place. "cut": a stretch of its text is left.
    how: Literal["leaf", "key", "item", "twin", "cut"]
    # Of a text that was cut, the stretch that is left, if that is all that the result holds.
    left: str | None = None


def missing(channel: Channel, value: Payload, after: Payload, inputs: Sequence[Payload]) -> list[Missing]:
    """`inputs` is all that the reducer was given, this value among it."""
    # A reducer that keeps one write whole has discarded the others whole, whatever they share with it.
    if channel.rule in BY_POSITION and isinstance(value, dict) and not has_unknown([value, after]):
        return [] if is_blank(value) or extends(value, after) else [Missing((), value, "leaf")]
    return list(_missing(channel, (), value, after, inputs))


def is_computed(channel: Channel, after: Payload, inputs: Sequence[Payload]) -> bool:
    """Whether a number that equals one of the inputs is also what arithmetic over all of them gives."""
    numbers = [value for value in inputs if is_number(value)]
    if not is_number(after) or not numbers or channel.rule == "last":
        return False
    if isinstance(after, bool) or channel.rule == "computes":
        return True
    if channel.rule in ("last_set", "first"):
        return False
    written = [number for number in numbers if number] or [0]
    results = (sum(numbers), math.prod(written), sum(written) / len(written))
    return any(abs(after - result) < 1e-9 for result in results)


def _missing(
    channel: Channel, path: Path, value: Payload, after: Payload, inputs: Sequence[Payload]
) -> Iterator[Missing]:
    if is_blank(value) or is_unknown(value) or is_unknown(after) or value == after:
        return
    if isinstance(after, list):
        yield from _missing_items(path, items_of(value), after, [items_of(other) for other in inputs])
    elif isinstance(after, dict) and isinstance(value, dict):
        rivals = [other for other in inputs if isinstance(other, dict)]
        if after and not any(after.keys() & other.keys() for other in rivals):
            return
        for key, item in value.items():
            if key in after:
                yield from _missing(channel, (*path, key), item, after[key], [r[key] for r in rivals if key in r])
            elif not is_blank(item) and not any(r.get(key, True) is None for r in rivals):
                yield Missing((*path, key), item, "key")
    elif (holds(after, value) and not (after in inputs and is_label(value))) or has_unknown(value):
        return
    elif after in inputs:
        by_position = channel.rule == "last" or (channel.rule == "union" and bool(path))
        # Elsewhere a zero or False is what a branch reports when it has nothing to add.
        if by_position or not (is_computed(channel, after, inputs) or (is_number(value) and not value)):
            yield Missing(path, value, "leaf")
    elif isinstance(after, str) and isinstance(value, str):
        joined = "".join(other for other in inputs if isinstance(other, str))
        if len(after) < len(joined) and ((cut := find_cut(value, after)) or after in joined):
            yield Missing(path, value, "cut", after if cut else None)


def _missing_items(
    path: Path, items: list[Payload], after: list[Payload], inputs: list[list[Payload]]
) -> Iterator[Missing]:
    if len(after) >= sum(map(len, inputs)):
        return
    if after[: len(items)] == items or after[-len(items) :] == items:
        return
    marks = set(map(mark, after))
    absent = [item for item in items if not is_removal(item) and not is_blank(item) and mark(item) not in marks]
    if not absent:
        return
    if after and not any(mark(item) in marks for other in inputs for item in other):
        # Nothing is left as it was written, so the reducer builds items of its own.
        return
    for item in absent:
        if (is_label(item) or not holds(after, item)) and not has_unknown(item):
            yield Missing(path, item, "twin" if any(_same_identity(item, other) for other in after) else "item")


def _same_identity(item: Payload, other: Payload) -> bool:
    if not isinstance(item, dict) or not isinstance(other, dict) or not item:
        return False
    if is_message(item):
        return item.get("id") is not None and item.get("id") == other.get("id")
    names = [name for name in item if name in ("id", "url", "key", "name") or name.endswith("_id")] or list(item)[:1]
    return any(name in other and item[name] == other[name] for name in names)
