"""The handoffs found so far, and what they have already reported."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from handoff_trace.analysis.detect.infer.sources import Sources
from handoff_trace.analysis.match.words import Haystack
from handoff_trace.model.findings import Finding, Handoff
from handoff_trace.model.payloads import as_text, parsed, texts
from handoff_trace.spans.payload import Payload


@dataclass(frozen=True, slots=True)
class Report:
    """A finding was made about some text on its way to this consumer, where this much arrived."""

    consumer: str | None
    arrived: Haystack


class Ledger:
    def __init__(self, found: Sequence[Handoff], sources: Sources) -> None:
        self._sources = sources
        self.handoffs: dict[str, Handoff] = {}
        self._by_consumer: dict[str, list[str]] = {}
        self._reports: dict[str, list[Report]] = {}
        for handoff in found:
            self.add(handoff)

    def add(self, handoff: Handoff, *, into_step: bool = True) -> str:
        """Keep the handoff and give its id. `into_step` is False for one that only a single prompt shows."""
        if handoff.id in self.handoffs:
            handoff = replace(handoff, id=f"{handoff.id}:{len(self.handoffs)}")
        self.handoffs[handoff.id] = handoff
        if into_step:
            self._by_consumer.setdefault(handoff.consumer_id or "", []).append(handoff.id)
        if any(map(_explains_a_cut, handoff.findings)):
            self.report([write.value for write in handoff.writes], handoff.consumer, handoff.seen)
        return handoff.id

    def into(self, consumer_id: str) -> list[Handoff]:
        return [self.handoffs[handoff_id] for handoff_id in self._by_consumer.get(consumer_id, ())]

    def add_findings(self, handoff_id: str, findings: Sequence[Finding]) -> None:
        handoff = self.handoffs[handoff_id]
        self.handoffs[handoff_id] = replace(handoff, findings=(*handoff.findings, *findings))

    def set_prompted(self, handoff_id: str, prompted: Payload, call_id: str) -> None:
        self.handoffs[handoff_id] = replace(self.handoffs[handoff_id], prompted=prompted, call_id=call_id)

    def report(self, produced: Sequence[Payload], consumer: str | None, arrived: Payload) -> None:
        fold = self._sources.fold
        report = Report(consumer, Haystack(map(fold, _spellings(arrived))))
        for text in {text for value in produced for text in _spellings(value)}:
            self._reports.setdefault(fold(text).words, []).append(report)

    def reports(self, words: str) -> list[Report]:
        """The latest reports in which this text did not arrive whole."""
        return [report for report in self._reports.get(words, ())[-50:] if not report.arrived.holds(words)]


def _explains_a_cut(finding: Finding) -> bool:
    if finding.kind == "dropped":
        return (finding.key or "").endswith("]")
    return finding.kind == "truncated" or (finding.is_loss and finding.kind in ("merge_lost", "overwritten"))


def _spellings(value: Payload) -> list[str]:
    structure = parsed(value)
    if isinstance(structure, str):
        return [structure]
    fields = structure.values() if isinstance(structure, dict) else ()
    return [*texts(structure), *map(as_text, (value, *(field for field in fields if isinstance(field, dict | list))))]
