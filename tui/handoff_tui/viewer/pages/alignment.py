"""Pairing the members of two dicts or two lists, unchanged ones too, so that they can be shown side by side."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from rapidfuzz.distance import Levenshtein

from handoff_trace.spans.payload import UNRECORDED, Payload

# Aligning costs about items × edits; past this, items are paired by position.
_BUDGET = 10**9


@dataclass(frozen=True, slots=True)
class Pair:
    """A side that does not exist is UNRECORDED."""

    # The key, or the position in the produced list; for an item that was not produced, in the seen list.
    name: str | int
    kind: Literal["equal", "changed", "dropped", "added", "duplicated"]
    produced: Payload
    seen: Payload


def pair_members(produced: Payload, seen: Payload) -> list[Pair] | None:
    """None unless both are dicts or both are lists."""
    if isinstance(produced, dict) and isinstance(seen, dict):
        return [_pair(key, produced.get(key, UNRECORDED), seen.get(key, UNRECORDED)) for key in produced | seen]
    if isinstance(produced, list) and isinstance(seen, list):
        return list(_items(produced, seen))
    return None


def _pair(name: str | int, produced: Payload, seen: Payload) -> Pair:
    if produced is UNRECORDED or seen is UNRECORDED:
        return Pair(name, "dropped" if seen is UNRECORDED else "added", produced, seen)
    return Pair(name, "equal" if produced == seen and type(produced) is type(seen) else "changed", produced, seen)


def _items(produced: list[Payload], seen: list[Payload]) -> Iterator[Pair]:
    numbers: dict[str, int] = {}
    old, new = (
        [numbers.setdefault(json.dumps(item, sort_keys=True, default=repr), len(numbers)) for item in side]
        for side in (produced, seen)
    )
    most_edits = _BUDGET // max(len(old), len(new), 1)
    stretches = [(range(len(old)), range(len(new)))]
    if Levenshtein.distance(old, new, score_cutoff=most_edits) <= most_edits:
        stretches = [
            (range(op.src_start, op.src_end), range(op.dest_start, op.dest_end)) for op in Levenshtein.opcodes(old, new)
        ]
    surplus = Counter(new) - Counter(old)
    known = set(old)
    for before, after in stretches:
        for left, right in zip_longest(before, after):
            if left is not None:
                yield _pair(left, produced[left], UNRECORDED if right is None else seen[right])
            else:
                again = new[right] in known and surplus[new[right]] > 0
                surplus[new[right]] -= 1
                yield Pair(right, "duplicated" if again else "added", UNRECORDED, seen[right])
