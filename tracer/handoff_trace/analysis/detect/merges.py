"""Several writes that became one value: which of them were discarded."""

from collections.abc import Sequence
from dataclasses import replace

from handoff_trace.analysis.detect.verdicts import Boundary
from handoff_trace.analysis.diff import compare, holds, size
from handoff_trace.analysis.match.words import Haystack, Words
from handoff_trace.model.findings import Finding, Write
from handoff_trace.model.payloads import fingerprint, has_unknown, texts
from handoff_trace.spans.payload import Payload


def merge_findings(boundary: Boundary, writes: Sequence[Write], seen: Payload) -> list[Finding]:
    if has_unknown(seen):
        return []
    result = _Result(seen)
    written = [write for write in writes if not has_unknown(write.value) and write.value not in (None, "", [], {})]
    standing = [result.keeps(write.value) for write in written]
    winners = [write.producer or "the input" for write, stands in zip(written, standing, strict=True) if stands]
    # With no write left standing, or only numbers, the reducer computed something from them, such as a sum.
    return [
        _lost(replace(boundary, producer=write.producer), write.value, len(writes), winners)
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


def _lost(boundary: Boundary, value: Payload, count: int, winners: list[str]) -> Finding:
    kept = ", ".join(winners[:3]) + (f" and {len(winners) - 3} more" if len(winners) > 3 else "")
    reducer = "the reducer" if boundary.inferred else boundary.culprit
    return Finding(
        kind="merge_lost",
        # One flag left of several may be their `any` or `all`.
        severity="note" if boundary.intended or isinstance(value, bool) else "loss",
        key=boundary.key,
        producer=boundary.producer,
        consumer=boundary.consumer,
        headline="discarded by the merge",
        message=f"Of {count} writes, {reducer} kept that of {kept} and discarded that of {boundary.producer}.",
        fix="Gather the writes into a list and let one step reconcile them.",
        produced_chars=size(value),
        seen_chars=0,
    )
