"""The handoffs of a trace: for each value that went from one step to another, the two sides of its diff."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.gaps import Route
from handoff_trace.analysis.ledger.values import Output, Place, Text
from handoff_trace.analysis.match.cuts import TELLING
from handoff_trace.analysis.match.shown import part_shown
from handoff_trace.model.findings import Handoff, Remnant, Write
from handoff_trace.model.payloads import Path, as_text, holds, is_conversation, parsed, parts
from handoff_trace.model.trace import Node, Step
from handoff_trace.spans.payload import UNRECORDED, Payload

# A step's input is looked for in this many of its calls, and a conversation only while it has no more turns than that.
_TRIED = 20


class Handoffs:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self.by_id: dict[str, Handoff] = {}
        self._into: dict[str, list[str]] = {}
        self._linked: set[tuple[Output, str]] = set()
        self._remnants: dict[str, list[Remnant]] = {}
        self._cut_at: dict[str, Place | None] = {}
        self._brought: dict[str, dict[str, tuple[str, Path]]] = {}

    def add(self, handoffs: Iterable[Handoff], *, into_step: bool = True) -> None:
        """`into_step` is for those that a step's input shows."""
        for handoff in handoffs:
            if handoff.id not in self.by_id and into_step:
                self._into.setdefault(handoff.consumer_id or "", []).append(handoff.id)
                self._brought.pop(handoff.consumer_id or "", None)
            self.by_id.setdefault(handoff.id, handoff)

    def into(self, consumer: Node) -> list[Handoff]:
        return [self.by_id[handoff_id] for handoff_id in self._into.get(consumer.id, ())]

    def route(self, outputs: Sequence[Output], path: Path, place: Place, cutter: Node | None, **fields: Any) -> Route:
        """For a part of a text or list of the first output. The others held it too."""
        output, produced = outputs[0], fields["produced"]
        producer, key = output.producer, output.key
        carrier = self._carrier(place.consumer, produced) if place.hop == "prompted" and not output.requested else None
        if carrier:
            handoff, path = self.by_id[carrier[0]], carrier[1]
            key = handoff.key if handoff.key or path else key
            producer = _writer(handoff, fields["lost"][0] if isinstance(produced, list) else produced, producer)
        else:
            handoff = self._between(output, place, output.write)
        # A transcript shows no code, so the line is that of the result.
        at = output.node if self._flow.is_rebuilt else cutter
        known: dict[str, Any] = {"source": self._flow.source_in(at, place), "step": cutter.name if cutter else None}
        return Route(
            handoff=handoff,
            producer=producer,
            consumer=place.consumer.name,
            key=key,
            path=path,
            hop=place.hop,
            place=place,
            noun="result" if output.tool else "output",
            aliases=_aliases(outputs),
            **(known | fields),
        )

    def show(self, route: Route) -> None:
        """Keep the handoff of a gap that is reported, with what undoes its cut."""
        self.add(
            [route.handoff], into_step=route.basis == "state" or (route.hop == "received" and bool(route.remnants))
        )
        if route.remnants:
            self._remnants.setdefault(route.handoff.id, []).extend(route.remnants)
            self._cut_at.setdefault(route.handoff.id, route.place)

    def _show_cuts(self) -> None:
        """Give each handoff that holds a cut the side that its consumer got."""
        for handoff_id, remnants in self._remnants.items():
            handoff = self.by_id[handoff_id] = replace(self.by_id[handoff_id], remnants=tuple(remnants))
            if (place := self._cut_at[handoff_id]) is None:
                continue
            whole = handoff.produced if handoff.seen is UNRECORDED else handoff.seen
            part = self._shown(whole, place, handoff)
            part = remnants[0].kept if part is UNRECORDED or part == whole else part
            is_prompt = place.hop == "prompted"
            got_whole = is_prompt and (handoff.seen is not UNRECORDED or holds(place.consumer.input, whole))
            sides: dict[str, Any] = {"prompted": part, "call_id": place.node.id} if is_prompt else {}
            self.by_id[handoff_id] = replace(handoff, seen=whole if got_whole else part, **sides)

    def link_wholes(self) -> None:
        """Add the values that arrived whole, and give each handoff into a step the call that holds most of it."""
        self._show_cuts()
        tried: dict[str, int] = {}
        for place in (place for place in self._flow.places if place.current):
            for text in (outer for fresh in place.fresh for outer in self._produced_in(fresh)):
                self._link(text, place)
            tried[place.consumer.id] = tried.get(place.consumer.id, 0) + 1
            if place.hop == "prompted" and tried[place.consumer.id] <= _TRIED:
                for handoff in self.into(place.consumer):
                    self._follow(handoff, place)

    def _link(self, text: Text, place: Place) -> None:
        """Each value is linked to a consumer once, though a conversation repeats it in every later prompt."""
        output, consumer, step = text.output, place.consumer, text.output.step
        if (output, consumer.name) in self._linked or len(text.words.words) < TELLING:
            return
        self._linked.add((output, consumer.name))
        is_anothers = step is not consumer and output.node.id in self._flow.trace.by_id
        if step and is_anothers and not self._has_handoff(text, step, place):
            handoff = self._between(output, place, Write(step.name, output.payload, step.id))
            part = output.payload if isinstance(output.payload, str) else self._shown(output.payload, place, handoff)
            whole = replace(handoff, seen=part, prompted=part if handoff.call_id else UNRECORDED)
            self.add([whole], into_step=not handoff.call_id)

    def _has_handoff(self, text: Text, maker: Node, place: Place) -> bool:
        output, consumer = text.output, place.consumer
        if f"{place.node.id}:{output.node.id}:{output.key or ''}" in self.by_id:
            return True
        latest = (self.by_id[each] for each in self._into.get(consumer.id, [])[-_TRIED:])
        keyed = (each for each in latest if each.key in (output.key, None) or is_conversation(each.seen))
        is_brought = any(write.span_id == maker.id for each in keyed for write in reversed(each.writes))
        return is_brought or self._carrier(consumer, text.words.text) is not None

    def _follow(self, handoff: Handoff, place: Place) -> None:
        seen = handoff.seen
        if handoff.prompted == seen or (handoff.remnants and handoff.call_id):
            return
        if not (is_conversation(seen) and len(seen) > _TRIED):
            whole = isinstance(seen, str) and any(seen in fresh.words.text for fresh in place.fresh)
            part = seen if whole else self._shown(seen, place, handoff)
            if (part == seen or not place.is_unsure) and len(as_text(part)) > len(as_text(handoff.prompted)):
                self.by_id[handoff.id] = replace(handoff, prompted=part, call_id=place.node.id)

    def _between(self, output: Output, place: Place, write: Write) -> Handoff:
        return Handoff(
            id=f"{place.node.id}:{output.node.id}:{output.key or ''}",
            writes=(write,),
            consumer=place.consumer.name,
            consumer_id=place.consumer.id,
            key=output.key,
            seen=UNRECORDED,
            call_id=None if isinstance(place.node, Step) else place.node.id,
            source=place.consumer.source or place.node.source,
            inferred=True,
        )

    def _shown(self, value: Payload, place: Place, handoff: Handoff) -> Payload:
        cuts = {remnant.whole: remnant.kept for remnant in handoff.remnants}
        return part_shown(value, self._flow.haystack(place), self._flow.origins.lexicon, cuts)

    def _produced_in(self, text: Text) -> Iterator[Text]:
        """The outermost texts that some step produced, of those that are whole in this one."""
        if _is_produced(text):
            yield text
            return
        reached = 0
        for run in text.runs:
            if run.is_whole and run.until > reached and _is_produced(inner := self._flow.origins.texts[run.source]):
                reached = run.until
                yield inner

    def _carrier(self, consumer: Node, value: Payload) -> tuple[str, Path] | None:
        """The handoff that brought a text or a list into the step, and where in it that is."""
        if consumer.id not in self._brought:
            brought = self._brought.setdefault(consumer.id, {})
            for handoff in self.into(consumer):
                for path, part in (((), handoff.seen), *parts(parsed(handoff.seen))):
                    if isinstance(part, str) or (isinstance(part, list) and not is_conversation(part)):
                        brought.setdefault(as_text(part), (handoff.id, path))
        return self._brought[consumer.id].get(as_text(value)) if self._brought[consumer.id] else None


def _writer(handoff: Handoff, value: Payload, known: str | None) -> str | None:
    """A declared handoff says who wrote the value. An inferred one does only if that is not known."""
    writers = (write.producer for write in handoff.writes if holds(write.value, value))
    return known if handoff.inferred and known else next(writers, known)


def _aliases(outputs: Sequence[Output]) -> tuple[tuple[str, str | None], ...]:
    names = [(("producer", each.producer), ("key", each.key or each.tool)) for each in outputs]
    names += [(("producer", each.step.name),) * 2 for each in outputs if each.step]
    return tuple(dict.fromkeys(alias for pair in names for alias in pair if alias[1] is not None))


def _is_produced(text: Text) -> bool:
    return text.output.step is not None and text.output.author in ("model", "tool", "code")
