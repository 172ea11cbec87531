"""Several writes that became one value: which of them were discarded."""

from collections.abc import Sequence
from dataclasses import replace

from handoff_trace.analysis.lineage.fates import Fate, Route
from handoff_trace.analysis.match import compare
from handoff_trace.analysis.match.words import Haystack, Words
from handoff_trace.model.findings import Write
from handoff_trace.model.payloads import fingerprint, has_unknown, holds, texts
from handoff_trace.spans.payload import Payload


def outvoted(route: Route, writes: Sequence[Write], seen: Payload) -> list[Fate]:
    if has_unknown(seen):
        return []
    result = _Result(seen)
    written = [write for write in writes if not has_unknown(write.value) and write.value not in (None, "", [], {})]
    standing = [result.keeps(write.value) for write in written]
    winners = tuple(write.producer for write, stands in zip(written, standing, strict=True) if stands)
    # With no write left standing, or only numbers, the reducer computed something from them, such as a sum.
    return [
        Fate(
            outcome="outvoted",
            route=replace(route, producer=write.producer),
            produced=write.value,
            lost=(write.value,),
            winners=winners,
            writers=len(writes),
        )
        for write, stands in zip(written, standing, strict=True)
        if winners and not stands and type(write.value) not in (int, float)
    ]


class _Result:
    def __init__(self, seen: Payload) -> None:
        self._seen = seen
        self._items = set(map(fingerprint, seen)) if isinstance(seen, list) else set()
        self._words = Haystack(map(Words, texts(seen)))

    def keeps(self, value: Payload) -> bool:
        if fingerprint(value) in self._items:
            return True
        if isinstance(value, list):
            return all(map(self.keeps, value))
        if isinstance(value, str):
            return self._words.holds(Words(value).words) or holds(self._seen, value)
        return holds(self._seen, value) or (
            isinstance(value, dict) and all(change.kind == "added" for change in compare(value, self._seen))
        )
