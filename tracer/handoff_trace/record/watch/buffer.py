"""The places that are watched, and what each has cut lately. Most cuts never reach a model, and are forgotten."""

import contextlib
import re
import sys
from _thread import get_ident
from collections import deque
from collections.abc import Callable, Container, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from handoff_trace.record.callers.stack import current_task
from handoff_trace.spans.keys import Operation

# Each site has a ring of its own, so that a busy loop does not push out the one cut that matters.
RING = 512
# A site that has filled its ring since the last model call is busy. It then keeps only this many more, the latest.
_LATEST = 32
# Besides each site's latest cut, the buffer holds at most twice this.
HALF_BYTES = 8 * 2**20
_CALLERS = 6
_STRIPPED = 16
_FILLINGS = (str, list, dict, int, float)
_RECORDER = str(Path(__file__).parents[1])
# The comment that accepts what its line loses, and its reason.
ACCEPTED = re.compile(r"#\s*handoff:\s*ok\b[\s,:;.\-–—]*(.*?)\s*$")
# What stands for the function of a site that is in a template.
TEMPLATE = "<template>"


class Cut(NamedTuple):
    """One run of a watched operation."""

    time_ns: int
    # Text, bytes, a sequence, the mapping that lacked a key, or a template's argument.
    whole: Any
    # The slice that was kept, the default that was taken, or what the template gave.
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
    # The thread or task that ran it. For a missing key, the trace in which it was asked for, if that is known.
    worker: int = 0
    # The names of the functions that were running, the innermost first.
    stack: tuple[str, ...] = ()


class Site:
    """One operation in the program's source."""

    def __init__(self, file: str, line: int, function: str, code: str, expression: str, accepted: str | None) -> None:
        self.file, self.line, self.function, self.code, self.expression = file, line, function, code, expression
        self.accepted = accepted
        # From the source: its list was sorted; its result only goes to a log; a loop runs over its result.
        self.ranked = self.logged = self.looped = False
        self.undone = next((each for each in undone if each[:2] == (file, line) and self._is(each[2])), None)
        self._told = False
        # For a cut that is undone in a `while` loop: what it last left whole, and how many times running.
        self.is_in_trimming_loop = False
        # Its result gets a name of its own; that name is put to use; its loop ends once something is right.
        self.is_set_aside = self.is_passed_on = self.may_retry = False
        # For `get`: the keys that the function around it may read.
        self.strings: Container[object] = ()
        self.spared: tuple[object, int] = None, 0
        self.ring: deque[Cut] = deque(maxlen=RING)
        self.is_busy, self._runs = False, 0
        # While it is busy: each a function that notes a cut, with its arguments after the site.
        self.latest: deque[tuple[Any, ...]] = deque(maxlen=_LATEST)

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
        self.ring.append(cut._replace(stack=_stack(), worker=cut.worker or worker()))
        self.count()
        grow(weight(cut.whole))

    def count(self) -> None:
        _active[self] = None
        self._runs += 1
        self.is_busy = self._runs >= RING - _LATEST

    def drain(self) -> list[Cut]:
        self.is_busy, self._runs, taken = False, 0, []
        # Another thread may sweep the ring, or add to it.
        with contextlib.suppress(IndexError):
            for _ in range(len(self.latest)):
                note, *arguments = self.latest.popleft()
                note(self, *arguments)
        with contextlib.suppress(IndexError):
            for _ in range(len(self.ring)):
                taken.append(self.ring.popleft())
        return taken


class Literal(NamedTuple):
    """A plain string with a placeholder in it."""

    text: str
    # Where the placeholder stands, if a template could have it; and where the string would have its `f`.
    site: Site | None
    f_site: Site
    # Whether it names a variable of the function around it, and all the variables that it names.
    names_a_local: bool
    names: Sequence[str]

    @property
    def lacks_f(self) -> bool:
        """A script's or a notebook's variables are looked up as it runs, since any earlier cell may have set them."""
        main = getattr(sys.modules.get("__main__"), "__dict__", {})
        names = self.names if self.f_site.file == main.get("__file__", self.f_site.file) else ()
        return self.names_a_local or any(issubclass(type(main.get(name)), _FILLINGS) for name in names)


# The sites that have run since they were last drained.
_active: dict[Site, None] = {}
# The literals that hold each placeholder, by the placeholder as it is written.
literals: dict[str, list[Literal]] = {}
# The text of each watched file.
sources: dict[str, str] = {}
# Phrases for "Not seen".
unseen: list[str] = []
undone: list[tuple[str, int, str]] = []
undo_listeners: list[Callable[[str, int, str], object]] = []
_askers: ContextVar[tuple[int, ...]] = ContextVar("handoff_trace.askers", default=())
# How many more bytes may come before the next sweep.
_room = HALF_BYTES


def worker() -> int:
    """Tells the present asyncio task or thread from the others."""
    return id(task) if (task := current_task()) else get_ident()


def note_asker() -> None:
    """The tasks that the present one starts from now on will know that they work for it."""
    if (asker := worker()) not in _askers.get():
        _askers.set((*_askers.get()[-_CALLERS:], asker))


def works_for(other: int) -> bool:
    return other == worker() or other in _askers.get()


def _stack() -> tuple[str, ...]:
    frame: Any = sys._getframe(2)
    while frame and frame.f_code.co_filename.startswith(_RECORDER):
        frame = frame.f_back
    names: list[str] = []
    while frame and len(names) < _CALLERS:
        names.append(frame.f_code.co_qualname)
        frame = frame.f_back
    return tuple(names)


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
    held = {site: _held(site) for site in _active.copy() if len(site.ring) > 1}
    while sum(held.values()) > HALF_BYTES:
        site = max(held, key=held.__getitem__)
        with contextlib.suppress(IndexError):
            for _ in range(len(site.ring) // 2):
                site.ring.popleft()
        held[site] = _held(site) if len(site.ring) > 1 else 0


def _held(site: Site) -> int:
    return sum(map(weight, {id(cut.whole): cut.whole for cut in site.ring.copy()}.values()))


def drain() -> list[tuple[Site, Cut]]:
    """Take out every cut, oldest first."""
    sites = [_active.popitem()[0] for _ in range(len(_active))]
    noted = _without_halves({site: site.drain() for site in sites})
    return sorted(((site, cut) for site in sites for cut in _joined(noted[site])), key=lambda each: each[1].time_ns)


def _without_halves(noted: dict[Site, list[Cut]]) -> dict[Site, list[Cut]]:
    """`text[:n]` beside `text[n:]` makes chunks, and is no limit. A half that is only set aside does not count."""
    seamed = {site: [(cut, _seam(site, cut)) for cut in cuts] for site, cuts in noted.items()}
    halves = [(cut, seam) for site in seamed for cut, seam in seamed[site] if seam and _is_used(site, cut)]
    divided = {seam for cut, seam in halves if cut.part.start} & {seam for cut, seam in halves if not cut.part.start}
    return {site: [cut for cut, seam in cuts if seam not in divided] for site, cuts in seamed.items()}


def _seam(site: Site, cut: Cut) -> object:
    """Equal for `whole[:n]` and `whole[n:]`. A list is a copy, and may be cut beside one with its items' sizes."""
    if not (kept := _kept_range(cut)) or (kept.start and cut.part.stop is not None):
        return None
    whole = id(cut.whole) if isinstance(cut.whole, str | bytes) else (site.file, site.function, len(cut.whole))
    return whole, kept.start or kept.stop


def _is_used(site: Site, half: Cut) -> bool:
    if isinstance(half.whole, str | bytes):
        return not site.logged and not (site.is_set_aside and half.part.start)
    return not site.logged and (site.is_passed_on or not site.is_set_aside)


def _joined(cuts: list[Cut]) -> list[Cut]:
    """`while too_long(history): history = history[1:]` is one cut, however often it goes round."""
    joined = cuts[:1]
    for cut in cuts[1:]:
        earlier = joined[-1]
        before, now = _kept_range(earlier), _kept_range(cut)
        if before and now and len(now) < len(cut.whole) and (rest := _as_rest(earlier, before, cut.whole)):
            kept = rest[now.start : now.stop]
            joined[-1] = earlier._replace(part=slice(kept.start, kept.stop), limit=len(kept))
        else:
            joined.append(cut)
    return joined


def _kept_range(cut: Cut) -> range | None:
    is_slice = cut.operation == "limit" and not (cut.removed or cut.key or cut.unit) and is_plain(cut.part)
    return range(len(cut.whole))[cut.part] if is_slice else None


def _as_rest(earlier: Cut, kept: range, whole: Any) -> range | None:
    """Where `whole` stands in the earlier cut's, if it is what that kept. A text may have been stripped since.

    Items are compared by identity, since to compare them otherwise would run the program's code.
    """
    if not len(whole) <= len(kept) < len(earlier.whole) or type(whole) is not type(earlier.whole):
        return None
    if not isinstance(whole, str | bytes):
        is_same = earlier.whole[kept.start] is whole[0] and earlier.whole[kept.stop - 1] is whole[-1]
        return kept if is_same and len(whole) == len(kept) else None
    start = earlier.whole.find(whole, kept.start, kept.stop) if len(kept) - len(whole) < _STRIPPED else -1
    stop = start + len(whole)
    is_same = start >= 0 and not (earlier.whole[kept.start : start] + earlier.whole[stop : kept.stop]).strip()
    return range(start, stop) if is_same else None


def is_plain(part: object) -> bool:
    """Whether it is a slice that takes one run, between plain numbers."""
    if type(part) is not slice or not (part.step is None or (type(part.step) is int and part.step == 1)):
        return False
    return all(bound is None or type(bound) is int for bound in (part.start, part.stop))


def limit_of(part: slice) -> int | None:
    """The most that the slice keeps from one end. `[2:]`, `[:-1]` and `[5:9]` have no limit."""
    start, stop = part.start or 0, part.stop
    if stop is None:
        return -start if start < 0 else None
    return stop if start == 0 and stop >= 0 else None
