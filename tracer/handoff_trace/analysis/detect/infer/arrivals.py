"""Recording what reached one prompt or argument: on the handoff that brought it, or on a new, inferred one."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from handoff_trace.analysis.detect.infer.ledger import Ledger
from handoff_trace.analysis.detect.infer.list_cuts import ListCut, ListCuts
from handoff_trace.analysis.detect.infer.projection import prompted_part
from handoff_trace.analysis.detect.infer.receivers import Receiver, Receivers
from handoff_trace.analysis.detect.infer.sources import Origin
from handoff_trace.analysis.detect.infer.text_cuts import TextCut, TextCuts
from handoff_trace.analysis.detect.verdicts import Boundary, list_cut, text_cut, together
from handoff_trace.analysis.diff import Change, holds
from handoff_trace.model.findings import Finding, Handoff
from handoff_trace.model.payloads import Path, as_text, parsed, parts, texts
from handoff_trace.model.trace import Call
from handoff_trace.spans.payload import UNRECORDED, Payload

# Shorter texts turn up in prompts by chance.
_LEAST_WHOLE = 20
_CALLS_TRIED = 50


@dataclass(slots=True)
class _Damage:
    findings: list[tuple[Path, Finding]] = field(default_factory=list)
    cuts: dict[str, str] = field(default_factory=dict)


class Arrivals:
    def __init__(self, receivers: Receivers, ledger: Ledger) -> None:
        self._receivers, self._ledger, self._sources = receivers, ledger, receivers.sources
        self.text_cuts = TextCuts(receivers, ledger)
        self._list_cuts = ListCuts(self._sources, ledger)
        self._linked: set[tuple[Origin, str]] = set()

    def examine(self, receiver: Receiver) -> None:
        cuts: list[TextCut | ListCut] = [*self.text_cuts.at(receiver)]
        carriers = _Carriers(self._ledger, receiver)
        if receiver.hop == "prompted" and not any(isinstance(c, TextCut) and c.source.serialised for c in cuts):
            cuts += self._list_cuts.at(receiver)
        self.record(receiver, cuts, carriers)
        self._link_whole(receiver, carriers)

    def record(self, receiver: Receiver, cuts: "list[TextCut | ListCut]", carriers: "_Carriers | None" = None) -> None:
        carriers = carriers or _Carriers(self._ledger, receiver)
        damaged: dict[str, _Damage] = {}
        made: dict[Origin, str] = {}
        known = {cut.source.folded.text: cut.excerpt.kept for cut in cuts if isinstance(cut, TextCut)}
        for cut in cuts:
            origin, path, produced, kept = _sides(cut)
            producer, key = origin.write.producer, origin.key
            if carrier := carriers.of(produced):
                handoff, path = carrier
                writer = next((write for write in handoff.writes if holds(write.value, produced)), None)
                producer = writer.producer if writer and not (handoff.inferred and producer) else producer
                handoff_id, key = handoff.id, handoff.key if handoff.key or path else key
            else:
                handoff_id = made[origin] = made.get(origin) or self._link(origin, receiver, known)
            boundary = Boundary(
                producer=producer, consumer=receiver.consumer.name, key=key, hop=receiver.hop, inferred=True
            )
            damage = damaged.setdefault(handoff_id, _Damage())
            damage.findings.append((path, _finding(boundary, Change(path, "truncated", produced, kept), cut, receiver)))
            self._ledger.report([produced], receiver.consumer.name, kept)
        for handoff_id, damage in damaged.items():
            self._ledger.add_findings(handoff_id, together(damage.findings))
            if receiver.hop == "prompted":
                part = prompted_part(self._ledger.handoffs[handoff_id].seen, receiver.haystack, self._sources, known)
                if part is not UNRECORDED:
                    self._ledger.set_prompted(handoff_id, part, receiver.node.id)

    def follow_into_prompts(self) -> None:
        """Give each handoff the call of its consumer that holds most of it."""
        trace = self._receivers.trace
        for step in trace.steps:
            calls = trace.calls_of(step)[:_CALLS_TRIED]
            for handoff in self._ledger.into(step.id) if calls else ():
                if handoff.call_id is None and (best := self._best_call(handoff.seen, calls)):
                    self._ledger.set_prompted(handoff.id, *best)

    def _best_call(self, value: Payload, calls: list[Call]) -> tuple[Payload, str] | None:
        found = []
        for call in calls:
            part = prompted_part(value, self._receivers.of(call).haystack, self._sources, {})
            if part is not UNRECORDED and part == value:
                return part, call.id
            if part is not UNRECORDED and not call.partial:
                found.append((part, call.id))
        return max(found, key=lambda pair: len(as_text(pair[0])), default=None)

    def _link_whole(self, receiver: Receiver, carriers: "_Carriers") -> None:
        """Each value is linked to a consumer once, though a conversation repeats it in every later prompt."""
        for text in receiver.haystack.texts:
            end = 0
            for words, match in sorted(self._sources.sightings(text).whole, key=lambda w: (w[1].start, -w[1].end)):
                source, inside, end = self._sources.by_words[words], match.end <= end, max(end, match.end)
                origin = source.origin
                if inside or (origin, receiver.consumer.name) in self._linked or len(words) < _LEAST_WHOLE:
                    continue
                self._linked.add((origin, receiver.consumer.name))
                own = origin.write.span_id in (None, receiver.consumer.id)
                if not own and source.author in ("code", "model") and not carriers.bring(source.folded.text, origin):
                    self._link(origin, receiver, {})

    def _link(self, origin: Origin, receiver: Receiver, cuts: dict[str, str]) -> str:
        self._linked.add((origin, receiver.consumer.name))
        value, prompted = origin.write.value, receiver.hop == "prompted"
        part = prompted_part(value, receiver.haystack, self._sources, cuts)
        given, found = receiver.given, texts(parsed(value))
        got_whole = prompted and given is not None and all(given.holds(self._sources.fold(t).words) for t in found if t)
        return self._ledger.add(
            Handoff(
                id=f"{receiver.node.id}:{origin.node.id}:{origin.key or ''}",
                writes=(origin.write,),
                consumer=receiver.consumer.name,
                consumer_id=receiver.consumer.id,
                key=origin.key,
                seen=value if got_whole else part,
                prompted=part if prompted else UNRECORDED,
                call_id=receiver.node.id if prompted else None,
                source=receiver.node.source or receiver.consumer.source,
                inferred=True,
            ),
            into_step=not prompted,
        )


class _Carriers:
    """The handoffs into one consumer, by the texts that they brought."""

    def __init__(self, ledger: Ledger, receiver: Receiver) -> None:
        self._ledger, self._consumer_id = ledger, receiver.consumer.id
        self._places: dict[str, tuple[Handoff, Path]] | None = None

    def of(self, value: Payload) -> tuple[Handoff, Path] | None:
        if not isinstance(value, str):
            return next(((h, path) for h, path, part in self._parts() if part == value), None)
        if self._places is None:
            self._places = {}
            for handoff, path, part in self._parts():
                if isinstance(part, str) or (isinstance(part, dict | list) and not path):
                    self._places.setdefault(as_text(part), (handoff, path))
        return self._places.get(value)

    def bring(self, text: str, origin: Origin) -> bool:
        """Whether the text, or the rest of the same output, is accounted for."""
        handoffs = self._ledger.into(self._consumer_id)[-50:]
        linked = (
            h for h in handoffs if h.key in (origin.key, None) for w in h.writes if w.span_id == origin.write.span_id
        )
        return self.of(text) is not None or any(holds(h.produced, origin.write.value) for h in linked)

    def _parts(self) -> Iterator[tuple[Handoff, Path, Payload]]:
        for handoff in self._ledger.into(self._consumer_id):
            yield handoff, (), handoff.seen
            yield from ((handoff, path, part) for path, part in parts(parsed(handoff.seen)) if path)


def _sides(cut: TextCut | ListCut) -> tuple[Origin, Path, Payload, Payload]:
    if isinstance(cut, ListCut):
        return cut.origin, cut.path, cut.produced, cut.kept
    return cut.source.origin, cut.source.path, cut.source.folded.text, cut.excerpt.kept


def _finding(boundary: Boundary, change: Change, cut: TextCut | ListCut, receiver: Receiver) -> Finding:
    unsure = isinstance(receiver.node, Call) and receiver.node.partial
    if isinstance(cut, ListCut):
        finding = list_cut(boundary, change, loss=not unsure and not cut.is_history)
    else:
        finding = text_cut(boundary, change, cut.excerpt.cut, loss=not unsure)
    if unsure:
        finding = replace(finding, message=f"{finding.message} The trace holds only part of that prompt.")
    return replace(finding, source=receiver.node.source or receiver.consumer.source)
