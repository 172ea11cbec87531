"""The places that are watched, and what each has cut lately. Most cuts never reach a model, and are forgotten."""

import contextlib
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from handoff_trace.spans.keys import Operation

# Each site has a ring of its own, so that a busy loop does not push out the one cut that matters.
RING = 512
# Besides each site's latest cut, the buffer holds at most twice this.
HALF_BYTES = 8 * 2**20


class Cut(NamedTuple):
    """One run of a watched operation. A ring holds plain tuples of its leading fields, which are quicker to make."""

    time_ns: int
    # Text, bytes, a sequence, or the mapping that lacked a key.
    whole: Any
    # The slice that was kept, or the default that was taken.
    part: Any
    # How long a sequence was. It may have grown since.
    length: int | None = None
    ranked: bool = False
    operation: Operation = "limit"
    key: str | None = None
    # Where these are not plain from `part`: the limit, and what it counts.
    limit: int | None = None
    unit: str | None = None
    # `part` is what was removed.
    removed: bool = False
    # For a missing key, the thread or task that asked.
    worker: int = 0


class Site:
    """One operation in the program's source."""

    def __init__(self, file: str, line: int, function: str, code: str, expression: str, accepted: str | None) -> None:
        self.file, self.line, self.function, self.code, self.expression = file, line, function, code, expression
        self.accepted = accepted
        # From the source: its list was sorted; its result only goes to a log.
        self.ranked = self.logged = False
        self.undone = next((each for each in undone if each[:2] == (file, line) and self._is(each[2])), None)
        self._told = False
        self.ring: deque[tuple[Any, ...]] = deque(maxlen=RING)

    def _is(self, expression: str) -> bool:
        """An expression that held a secret was stored masked, and is known by its line alone."""
        from handoff_trace.spans.masks import count_masks

        return expression == self.expression or count_masks(expression) > 0

    def is_undone(self) -> bool:
        """Asked as the operation runs."""
        if self.undone and not self._told:
            self._told = True
            for listener in undo_listeners:
                listener(*self.undone)
        return self.undone is not None

    def add(self, cut: Cut) -> None:
        self.ring.append(cut)
        grow(weight(cut.whole))


sites: list[Site] = []
# The literals that hold each placeholder, by the placeholder as it is written.
literals: dict[str, list[tuple[Site, str]]] = {}
# Phrases for "Not seen".
unseen: list[str] = []
undone: list[tuple[str, int, str]] = []
undo_listeners: list[Callable[[str, int, str], object]] = []
# How many more bytes may come before the next sweep.
_room = HALF_BYTES


def weight(whole: Any) -> int:
    """Roughly its bytes, from a look at one item."""
    if isinstance(whole, str | bytes):
        return len(whole)
    first = next(iter(whole.values() if type(whole) is dict else whole), None)
    return len(whole) * (60 + len(first) if type(first) is str else 400)


def grow(size: int) -> None:
    global _room
    _room -= size
    if _room < 0:
        _room = HALF_BYTES
        _sweep()


def _sweep() -> None:
    """Forget the older cuts of whichever site holds most, until the rest fit. Each site keeps its latest."""
    held = {site: _held(site) for site in sites if len(site.ring) > 1}
    while sum(held.values()) > HALF_BYTES:
        site = max(held, key=held.__getitem__)
        with contextlib.suppress(IndexError):
            for _ in range(len(site.ring) // 2):
                site.ring.popleft()
        held[site] = _held(site) if len(site.ring) > 1 else 0


def _held(site: Site) -> int:
    return sum(map(weight, {id(entry[1]): entry[1] for entry in site.ring.copy()}.values()))


def drain() -> list[tuple[Site, Cut]]:
    """Take out every cut, oldest first."""
    taken = []
    for site in sites:
        if site.ring:
            # A sweep on another thread may empty the ring first.
            with contextlib.suppress(IndexError):
                for _ in range(len(site.ring)):
                    taken.append((site, Cut(*site.ring.popleft())))
    return sorted(taken, key=lambda each: each[1].time_ns)
