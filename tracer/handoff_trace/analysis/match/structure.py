"""Diffs of structured payloads, by path."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rapidfuzz.distance import Indel

from handoff_trace.analysis.match.cuts import find_cut
from handoff_trace.model.payloads import Path, as_text, fingerprint, has_unknown, holds
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown


@dataclass(frozen=True, slots=True)
class Change:
    """A side that does not exist is UNRECORDED. List positions are those of the produced list, unless added."""

    path: Path
    kind: Literal["truncated", "dropped", "altered", "added", "duplicated"]
    produced: Payload
    seen: Payload


def compare(produced: Payload, seen: Payload) -> list[Change]:
    return list(_changes((), produced, seen))


def survival(produced: Payload, seen: Payload) -> float | None:
    """The share of the produced payload that arrived, by characters; None when either side is unknown."""
    if is_unknown(produced) or is_unknown(seen):
        return None
    if holds(seen, produced):
        return 1.0
    lost = sum(_lost_chars(change) for change in compare(produced, seen))
    return max(0.0, 1 - lost / max(_weight(produced), 1))


def _weight(value: Payload) -> int:
    if isinstance(value, dict | list):
        return sum(map(_weight, value.values() if isinstance(value, dict) else value))
    return len(as_text(value))


def _lost_chars(change: Change) -> float:
    produced, seen = change.produced, change.seen
    if change.kind in ("added", "duplicated") or holds(seen, produced):
        return 0
    if change.kind == "dropped":
        return _weight(produced)
    if isinstance(produced, dict | list) and (change.kind == "truncated" or holds(produced, seen)):
        return _weight(produced) - _weight(seen)
    old, new = as_text(produced), as_text(seen)
    shared = Counter(old.split()) & Counter(new.split())
    cut = find_cut(old, new)
    kept = cut.chars if cut else min(sum((len(word) + 1) * count for word, count in shared.items()), len(old))
    return _weight(produced) * (1 - kept / max(len(old), 1))


def _changes(path: Path, produced: Payload, seen: Payload) -> Iterator[Change]:
    if is_unknown(produced) or is_unknown(seen) or (produced == seen and type(produced) is type(seen)):
        return
    if seen in (None, "", [], {}) and produced not in (None, "", [], {}):
        yield Change(path, "dropped", produced, seen)
    elif isinstance(produced, dict) and isinstance(seen, dict):
        yield from _mapping_changes(path, produced, seen)
    elif isinstance(produced, list) and isinstance(seen, list):
        yield from _list_changes(path, produced, seen)
    elif isinstance(produced, str) and isinstance(seen, str) and find_cut(produced, seen):
        yield Change(path, "truncated", produced, seen)
    else:
        yield Change(path, "altered", produced, seen)


def _mapping_changes(path: Path, produced: dict[str, Payload], seen: dict[str, Payload]) -> Iterator[Change]:
    for key, value in produced.items():
        if key in seen:
            yield from _changes((*path, key), value, seen[key])
        elif not is_unknown(value):
            yield Change((*path, key), "dropped", value, UNRECORDED)
    yield from (Change((*path, key), "added", UNRECORDED, seen[key]) for key in seen if key not in produced)


def _list_changes(path: Path, produced: list[Payload], seen: list[Payload]) -> Iterator[Change]:
    if len(produced) == len(seen) and (has_unknown(produced) or has_unknown(seen)):
        # An unknown item cannot be recognised, so it is taken to have kept its place.
        for place, pair in enumerate(zip(produced, seen, strict=True)):
            yield from _changes((*path, place), *pair)
        return
    old, new = (list(map(fingerprint, side)) for side in (produced, seen))
    if len(new) < len(old) and new in (old[: len(new)], old[len(old) - len(new) :]):
        if sum(map(is_unknown, produced)) - sum(map(is_unknown, seen)) < len(old) - len(new):
            yield Change(path, "truncated", produced, seen)
    elif Counter(old) != Counter(new):
        yield from _item_changes(path, produced, seen, old, new)
    elif old != new:
        yield Change(path, "altered", produced, seen)


def _item_changes(
    path: Path, produced: list[Payload], seen: list[Payload], old: list[str], new: list[str]
) -> Iterator[Change]:
    """`old` and `new` are the items' fingerprints. An unknown item on either side may be any item of the other."""
    gone, extra = _places(old, Counter(old) - Counter(new)), _places(new, Counter(new) - Counter(old))
    # In a list of the same length, an item that became like another was changed, not doubled.
    known, fresh = set(old if len(new) != len(old) else ()), deque[int]()
    for place in extra:
        if new[place] not in known:
            fresh.append(place)
        elif not has_unknown(seen[place]):
            yield Change((*path, place), "duplicated", seen[place], seen[place])
    for place in () if known and any(is_unknown(seen[each]) for each in fresh) else gone:
        # An item that changed is paired with the next new one, if that is plausibly the same item.
        if fresh and (len(old) == len(new) or _alike(old[place], new[fresh[0]])):
            yield from _changes((*path, place), produced[place], seen[fresh.popleft()])
        elif not is_unknown(produced[place]):
            yield Change((*path, place), "dropped", produced[place], UNRECORDED)
    yield from (Change((*path, place), "added", UNRECORDED, seen[place]) for place in fresh)


def _places(items: list[str], wanted: Counter[str]) -> list[int]:
    """The positions of the wanted items, taking the last of equal ones."""
    places = []
    for place in reversed(range(len(items))):
        if wanted[items[place]] > 0:
            wanted[items[place]] -= 1
            places.append(place)
    return places[::-1]


def _alike(old: str, new: str) -> bool:
    return Indel.normalized_similarity(old[:2000], new[:2000]) > 0.6 or old.startswith(new[:-2])
