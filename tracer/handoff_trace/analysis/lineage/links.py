"""The handoffs that show each fate: the one that brought a value to its consumer, or else a new, inferred one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from handoff_trace.analysis.lineage.fates import Fate, PartHow, Route
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.places import Place
from handoff_trace.analysis.lineage.values import Piece, Value
from handoff_trace.analysis.match.cuts import Cut
from handoff_trace.analysis.match.projection import part_shown
from handoff_trace.model.findings import Handoff, Remnant, Write
from handoff_trace.model.payloads import Path, as_text, holds, is_conversation, parsed, parts
from handoff_trace.model.trace import Call, Node, Step
from handoff_trace.spans.payload import UNRECORDED, Payload

# Shorter texts turn up in prompts by chance.
_LEAST_WHOLE = 20
_CALLS_TRIED = _TURNS_SHOWN = 20
_LIBRARY = ("site-packages", "dist-packages")


@dataclass(frozen=True, slots=True, kw_only=True)
class Shortfall:
    """A place got only a part of one text or list of a value."""

    value: Value
    path: Path
    produced: Payload
    kept: Payload
    lost: tuple[Payload, ...]
    how: PartHow
    cut: Cut | None = None
    remnant: Remnant | None = None
    # The value that the part was first put into, and the others that held the whole.
    made_in: Value | None
    copies: Sequence[Value] = ()


class Links:
    def __init__(self, flow: Flow, found: Sequence[Handoff]) -> None:
        self._flow = flow
        self.handoffs: dict[str, Handoff] = {}
        self._into: dict[str, list[str]] = {}
        self._linked: set[tuple[Value, str]] = set()
        for handoff in found:
            self.add(handoff, into_step=True)

    def add(self, handoff: Handoff, *, into_step: bool = False) -> str:
        """Keep the handoff and give its id. `into_step` is for one that a step's input shows."""
        if handoff.id in self.handoffs:
            handoff = replace(handoff, id=f"{handoff.id}:{len(self.handoffs)}")
        self.handoffs[handoff.id] = handoff
        if into_step:
            self._into.setdefault(handoff.consumer_id or "", []).append(handoff.id)
        return handoff.id

    def into(self, consumer: Node) -> list[Handoff]:
        return [self.handoffs[handoff_id] for handoff_id in self._into.get(consumer.id, ())]

    def absent(
        self, write: Write, place: Place | None, at: Node | None, *, seen: Payload = "", key: str | None = None
    ) -> Route:
        """A handoff for a value that is missing at `place`, or everywhere, through what happened in the step `at`."""
        consumer = place.consumer if place else None
        prompted = place is not None and place.hop == "prompted"
        handoff_id = self.add(
            Handoff(
                id=f"{place.node.id if place else ''}:{write.span_id or ''}:{key or ''}",
                writes=(write,),
                consumer=consumer.name if consumer else None,
                consumer_id=consumer.id if consumer else None,
                key=key,
                seen=seen,
                prompted=seen if prompted else UNRECORDED,
                call_id=place.node.id if place and prompted else None,
                inferred=True,
            )
        )
        return Route(
            handoff_id=handoff_id,
            producer=write.producer,
            consumer=consumer.name if consumer else None,
            key=key,
            hop="prompted" if prompted else "received",
            step=at.name if at else None,
            source=self.source_in(at, place),
        )

    def source_in(self, step: Node | None, place: Place | None) -> str | None:
        """The step's own line; if that is in a library, the user's line that is nearest to it."""
        trace = self._flow.trace
        inside = step or (place.consumer if place else None)
        nodes = [inside, place.node if place else None, *(trace.ancestors(inside) if inside else ())]
        sources = [node.source for node in nodes if node and node.source]
        return next((s for s in sources if not any(name in s for name in _LIBRARY)), next(iter(sources), None))

    def parts(self, place: Place, shortfalls: Sequence[Shortfall]) -> Iterator[Fate]:
        known = {s.produced: s.kept for s in shortfalls if isinstance(s.produced, str)}
        carriers = _Carriers(self.into(place.consumer) if place.hop == "prompted" else ())
        made: dict[Value, str] = {}
        remnants: dict[str, list[Remnant]] = {}
        for short in shortfalls:
            value, path, producer, key = short.value, short.path, short.value.producer, short.value.key
            if not value.requested and (carrier := carriers.of(short.produced)):
                handoff, path = carrier
                handoff_id, key = handoff.id, handoff.key if handoff.key or path else key
                sought = short.lost[0] if isinstance(short.produced, list) else short.produced
                writer = next((write for write in handoff.writes if holds(write.value, sought)), None)
                producer = writer.producer if writer and not (handoff.inferred and producer) else producer
            else:
                handoff_id = made[value] = made.get(value) or self._link(value, place, known)
            remnants.setdefault(handoff_id, []).extend(filter(None, [short.remnant]))
            route = self._route(short, place, handoff_id, producer, key)
            yield Fate(
                outcome="part",
                how=short.how,
                route=route,
                path=path,
                produced=short.produced,
                seen=short.kept,
                lost=short.lost,
                cut=short.cut,
            )
        for handoff_id, found in remnants.items():
            handoff = self.handoffs[handoff_id]
            self.handoffs[handoff_id] = replace(handoff, remnants=(*handoff.remnants, *found))
            if place.hop == "prompted" and handoff_id not in made.values():
                self._set_prompted(handoff_id, self._shown(handoff.seen, place, known), place)

    def link_whole(self, place: Place) -> None:
        """Each value is linked to a consumer once, though a conversation repeats it in every later prompt."""
        carriers = _Carriers(self.into(place.consumer))
        for piece in (outer for fresh in place.fresh for outer in self._produced_in(fresh)):
            value = piece.value
            if (value, place.consumer.name) in self._linked or len(piece.words.words) < _LEAST_WHOLE:
                continue
            self._linked.add((value, place.consumer.name))
            here = value.node.id in self._flow.trace.by_id
            if here and value.step is not place.consumer and not carriers.bring(piece):
                self._link(value, place, {})

    def follow_into_prompts(self) -> None:
        """Give each handoff into a step the call of that step which holds most of it."""
        tried: dict[str, int] = {}
        for place in self._flow.places:
            consumer = place.consumer
            tried[consumer.id] = tried.get(consumer.id, 0) + 1
            if place.hop != "prompted" or tried[consumer.id] > _CALLS_TRIED:
                continue
            for handoff in self.into(consumer):
                settled = (handoff.remnants and handoff.call_id) or handoff.prompted == handoff.seen
                if settled or (is_conversation(handoff.seen) and len(handoff.seen) > _TURNS_SHOWN):
                    continue
                whole = isinstance(handoff.seen, str) and any(handoff.seen in fresh.words.text for fresh in place.fresh)
                part = handoff.seen if whole else self._shown(handoff.seen, place, {})
                if (part == handoff.seen or not place.is_unsure) and len(as_text(part)) > len(
                    as_text(handoff.prompted)
                ):
                    self._set_prompted(handoff.id, part, place)

    def _produced_in(self, piece: Piece) -> Iterator[Piece]:
        """The outermost texts that some step produced, of those that are whole in this one."""
        if _is_produced(piece):
            yield piece
            return
        reached = 0
        for run in piece.runs:
            if run.is_whole and run.until > reached and _is_produced(inner := self._flow.pieces[run.source]):
                reached = run.until
                yield inner

    def _route(self, short: Shortfall, place: Place, handoff_id: str, producer: str | None, key: str | None) -> Route:
        made_in = short.made_in
        if made_in is None or made_in.author in ("prompt", "instructions"):
            cutter: Node | None = place.consumer
        else:
            # An argument was cut by the code that called the step.
            cutter = made_in.node if made_in.author == "code" else self._flow.trace.step_of(made_in.node)
        aliases: list[tuple[str, str | None]] = []
        for value in (short.value, *short.copies):
            aliases += [("producer", value.producer), ("key", value.key or value.tool)]
            aliases += [("producer", value.step.name)] if value.step else []
        return Route(
            handoff_id=handoff_id,
            producer=producer,
            consumer=place.consumer.name,
            key=key,
            hop=place.hop,
            step=cutter.name if cutter else None,
            source=self.source_in(cutter, place),
            noun="result" if short.value.tool else "output",
            aliases=tuple(dict.fromkeys(alias for alias in aliases if alias[1] is not None)),
        )

    def _link(self, value: Value, place: Place, cuts: dict[str, str]) -> str:
        self._linked.add((value, place.consumer.name))
        prompted, payload = isinstance(place.node, Call), value.payload
        part = payload if not cuts and isinstance(payload, str) else self._shown(payload, place, cuts)
        got_whole = prompted and isinstance(place.consumer, Step) and cuts and holds(place.consumer.input, payload)
        return self.add(
            Handoff(
                id=f"{place.node.id}:{value.node.id}:{value.key or ''}",
                writes=(value.write if cuts or not value.step else Write(value.step.name, payload, value.step.id),),
                consumer=place.consumer.name,
                consumer_id=place.consumer.id,
                key=value.key,
                seen=payload if got_whole else part,
                prompted=part if prompted else UNRECORDED,
                call_id=place.node.id if prompted else None,
                source=place.consumer.source or place.node.source,
                inferred=True,
            ),
            into_step=not prompted,
        )

    def _shown(self, value: Payload, place: Place, cuts: dict[str, str]) -> Payload:
        return part_shown(value, self._flow.haystack(place), self._flow.pieces.lexicon, cuts)

    def _set_prompted(self, handoff_id: str, part: Payload, place: Place) -> None:
        if part is not UNRECORDED:
            self.handoffs[handoff_id] = replace(self.handoffs[handoff_id], prompted=part, call_id=place.node.id)


def _is_produced(piece: Piece) -> bool:
    return piece.value.step is not None and piece.value.author in ("model", "tool", "code")


class _Carriers:
    """The handoffs into one consumer, by what they brought."""

    def __init__(self, handoffs: Sequence[Handoff]) -> None:
        self._handoffs = handoffs
        self._places: dict[str, tuple[Handoff, Path]] | None = None

    def of(self, value: Payload) -> tuple[Handoff, Path] | None:
        if not isinstance(value, str):
            return next(((handoff, path) for handoff, path, part in self._parts() if part == value), None)
        if self._places is None:
            self._places = {}
            for handoff, path, part in self._parts():
                if isinstance(part, str) or (isinstance(part, dict | list) and not path):
                    self._places.setdefault(as_text(part), (handoff, path))
        return self._places.get(value)

    def bring(self, piece: Piece) -> bool:
        """Whether the text, or the rest of the same output, is accounted for."""
        value, step = piece.value, piece.value.step
        for handoff in self._handoffs[-50:]:
            same_key = handoff.key in (value.key, None) or is_conversation(handoff.seen)
            if same_key and step and any(write.span_id == step.id for write in reversed(handoff.writes)):
                return True
        return bool(self._handoffs) and self.of(piece.words.text) is not None

    def _parts(self) -> Iterator[tuple[Handoff, Path, Payload]]:
        for handoff in self._handoffs:
            yield handoff, (), handoff.seen
            yield from ((handoff, path, part) for path, part in parts(parsed(handoff.seen)) if path)
