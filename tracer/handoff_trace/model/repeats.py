"""A conversation comes again in every prompt and state, as the same objects. Here each is dealt with once."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

T = TypeVar("T")


def added_to(before: Sequence[object], items: Sequence[object]) -> int:
    """The place from which `items` may be new: the end of `before` if they go on from it, or else 0."""
    end = len(before)
    return end if 0 < end <= len(items) and items[end - 1] is before[-1] and items[:end] == before else 0


class Walked:
    """The messages that have been gone through."""

    def __init__(self) -> None:
        self._ids: set[int] = set()
        self._latest: Sequence[object] = ()

    def take(self, items: Sequence[object]) -> list[int]:
        """The places of those that are new, which they are no longer afterwards."""
        start, self._latest = added_to(self._latest, items), items
        new = [place for place in range(start, len(items)) if id(items[place]) not in self._ids]
        self._ids.update(map(id, items[start:]))
        return new


class ReadOnce(Generic[T]):
    """What each message was read as, so that it is the same object in every prompt."""

    def __init__(self) -> None:
        # By a message's id. The message is kept too, so that its id is not used again.
        self._each: dict[int, tuple[object, Sequence[T]]] = {}
        self._latest: tuple[Sequence[object], tuple[T, ...]] = (), ()

    def __len__(self) -> int:
        return len(self._each)

    def read(self, items: Sequence[Any], read: Callable[[Any], Sequence[T]]) -> tuple[T, ...]:
        before, known = self._latest
        start, added = added_to(before, items), list[T]()
        for item in items[start:]:
            added += (self._each.get(id(item)) or self._each.setdefault(id(item), (item, read(item))))[1]
        whole = (*known, *added) if start else tuple(added)
        self._latest = items[:], whole
        return whole
