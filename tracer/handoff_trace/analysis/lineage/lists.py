"""The lists of a trace, and which of them are the first or last items of an earlier one."""

from collections.abc import Iterable
from dataclasses import dataclass

from handoff_trace.analysis.lineage.values import BUILT, Value
from handoff_trace.analysis.match.index import SHORTEST
from handoff_trace.analysis.match.words import Words
from handoff_trace.model.payloads import Path, as_text, fingerprint, has_unknown
from handoff_trace.spans.payload import Payload

# Of the lists that start or end with one item, the latest few are tried.
_RIVALS = 8


@dataclass(eq=False, slots=True)
class Series:
    items: list[Payload]
    value: Value
    path: Path
    # The earlier list of which code kept these first or last items.
    parent: "Series | None" = None


class Lists:
    def __init__(self) -> None:
        # By the id of a payload's list, which the trace keeps alive, or else the series does.
        self._by_id: dict[int, tuple[list[Payload], Series]] = {}
        self._by_end: dict[str, list[Series]] = {}
        self._holding: dict[Words, Series] = {}
        self._latest: Value | None = None

    def __bool__(self) -> bool:
        return bool(self._by_id)

    def of(self, items: list[Payload]) -> Series | None:
        known = self._by_id.get(id(items))
        return known[1] if known else None

    def holding(self, words: Words) -> Series | None:
        """The latest and innermost list with this text in one of its items."""
        return self._holding.get(words)

    def add(self, items: list[Payload], value: Value, path: Path, texts: Iterable[Words]) -> None:
        if not items:
            return
        ends = dict.fromkeys((fingerprint(items[0]), fingerprint(items[-1])))
        rivals = [series for end in ends for series in reversed(self._by_end.get(end, ()))]
        series = next((rival for rival in rivals if rival.items == items), None)
        if series is None or value.author not in BUILT:
            parent = self._parent(items, rivals) if value.author in BUILT else None
            series = Series(items, value, path, parent)
            for end in ends:
                self._by_end[end] = [*self._by_end.get(end, ())[1 - _RIVALS :], series]
            if len(items) > 1:
                self._holding.update(dict.fromkeys(texts, series))
        elif value.author == "code" and series.value.step is value.step and not series.value.requested:
            series.value, series.path = value, path
        self._by_id[id(items)] = items, series
        if value.author != "given":
            self._latest = value

    def _parent(self, items: list[Payload], rivals: list[Series]) -> Series | None:
        count = len(items)
        for rival in rivals:
            if len(rival.items) > count and items in (rival.items[:count], rival.items[-count:]):
                # A few small numbers are equal by chance, unless they come from the step just before.
                just_before = count > 1 and self._latest is not None and rival.value.node is self._latest.node
                if (just_before or len(as_text(items[:SHORTEST])) > SHORTEST + 4) and not has_unknown(rival.items):
                    return rival
        return None
