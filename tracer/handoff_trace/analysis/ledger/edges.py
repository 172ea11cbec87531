"""The ledger itself: each value with its units, and an edge for each consumer that got any of it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any

from handoff_trace.analysis.ledger.flow import REPORT, Flow
from handoff_trace.analysis.ledger.gaps import Route
from handoff_trace.analysis.ledger.origins import unexplained
from handoff_trace.analysis.ledger.unsent import Fates
from handoff_trace.analysis.ledger.values import FEW, PROMPT_ONLY, Arrival, Output, Place, Text, longest_text, texts_of
from handoff_trace.analysis.match.cuts import TELLING, gaps
from handoff_trace.analysis.match.index import Run
from handoff_trace.analysis.match.words import Words
from handoff_trace.model.findings import Handoff
from handoff_trace.model.ledger import Edge, Fate, Hop, Ledger, Range, Stretch, Unit, Value, ValueKind
from handoff_trace.model.payloads import as_text, format_path
from handoff_trace.model.trace import Call, Crossing, Step
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.span import quick

_KINDS: dict[str, ValueKind] = {
    "user": "request",
    "code": "write",
    "boundary": "write",
    "instructions": "instructions",
    "model": "reply",
    "tool": "result",
}
_FREE = re.compile(rb"\0+")
# A value, and where in its text some text starts.
_Spot = tuple[Value, int]
_Value, _Edge = quick(Value), quick(Edge)


class Edges:
    def __init__(self, flow: Flow, fates: Fates) -> None:
        self._flow, self._values = flow, dict[str, Value]()
        self._placed: dict[Text, _Spot] = {}
        # By value, the texts that were placed in it.
        self._texts: dict[str, list[Text]] = {}
        # By value, and then by the span that got it.
        self._edges: dict[str, dict[str, Edge]] = {}
        # By a message that holds it, each part that watched code kept of a value which no span has whole.
        self._kept: dict[Words, list[tuple[Words, _Spot]]] = {}
        self._quoted: dict[Text, set[Words]] = {}
        self._wholes: dict[str, set[tuple[str | None, Hop]]] = {}
        self._ranges: dict[str, dict[Place | None, list[Range]]] = {}
        for output, texts in fates.outputs.items():
            if spot := self._part_of(output, texts):
                self._place(texts[0], spot, self._arrived(texts[0]))
            elif _is_a_value(output, texts):
                self._add(output, texts, fates.of(output))
        for value in self._values.values():
            edges = ((place, self._edge(value, place, ranges)) for place, ranges in self._ranges[value.id].items())
            self._edges[value.id] = {edge.consumer_id if place else "": edge for place, edge in edges}

    def mark(self, route: Route) -> Value | None:
        """Note on the edge of a gap where it was lost, and give the value that it is about."""
        handoff, value = route.handoff, self.value_of(route) or self._add_whole(route)
        consumer_id = handoff.call_id or handoff.consumer_id or handoff.id
        if not value or not route.lost or consumer_id not in self._flow.trace.by_id:
            return value
        edges = self._edges[value.id]
        if route.remnants or (route.consumer, route.hop) not in self._got_whole(value):
            edge = edges.get(consumer_id) or _edge_without(value, route, consumer_id)
            known: dict[str, Any] = {"source": route.source, "observation": route.observation, "handoff_id": handoff.id}
            edges[consumer_id] = replace(edge, basis=route.basis, **known)
        return value

    def leave(self, known: Value, lost: Sequence[str]) -> None:
        """The lost texts become one more unit of the value that holds them, and that unit is unaccounted for."""
        old = next((value for value in chain([known], self._values.values()) if lost[0] in value.text), known)
        start = max(old.text.find(lost[0]), 0)
        end = min(max(old.text.rfind(lost[-1]), start) + len(lost[-1]), len(old.text))
        new = self._values[old.id] = replace(old, units=(*old.units, Unit(None, start, end, "unaccounted")))
        self._edges[new.id] = {at: replace(edge, value=new) for at, edge in self._edges[new.id].items()}
        self._placed |= {text: (new, self._placed[text][1]) for text in self._texts_in(old)}

    def value_of(self, route: Route) -> Value | None:
        handoff = route.handoff
        consumer = self._flow.trace.by_id.get(handoff.call_id or handoff.consumer_id or "")
        value = self._known(handoff.writes[0].producer, route.produced, *route.lost[:1])
        # What watched code cut may turn up whole in a later span.
        return None if value and consumer and route.observation and value.time_ns > consumer.start_ns else value

    def ledger(self, handoffs: Iterable[Handoff]) -> Ledger:
        """A declared handoff is an edge even where no span shows its consumer."""
        for handoff in (each for each in handoffs if isinstance(self._flow.trace.by_id.get(each.id), Crossing)):
            at = handoff.consumer_id or handoff.id
            for value in filter(None, (self._known(write.producer, write.value) for write in handoff.writes)):
                whole: dict[str, Any] = {"hop": "received", "arrived": ((0, len(value.text)),), "basis": "declared"}
                if handoff.consumer and not handoff.findings:
                    self._edges[value.id][at] = Edge(value=value, consumer=handoff.consumer, consumer_id=at, **whole)
        values = sorted(self._values.values(), key=lambda value: value.time_ns)
        edges = (edge for value in values for edge in self._edges[value.id].values())
        return Ledger(tuple(values), tuple(edges), _Stretches(self._flow, self._placed, self._kept))

    def _texts_in(self, value: Value) -> list[Text]:
        texts = self._texts.get(value.id, ())
        return [text for text in texts if text in self._placed and self._placed[text][0] is value]

    def _got_whole(self, value: Value) -> set[tuple[str | None, Hop]]:
        if value.id not in self._wholes:
            edges = self._edges[value.id].values()
            self._wholes[value.id] = {(edge.consumer, edge.hop) for edge in edges if edge.share == 1}
        return self._wholes[value.id]

    def _known(self, producer: str | None, *payloads: Payload) -> Value | None:
        origins = self._flow.origins
        for known in filter(None, (origins.get(longest_text(payload)) for payload in payloads)):
            twins = (text for each in (known, *origins.inside(known)) for text in each.twins())
            if placed := [self._placed[text][0] for text in twins if text in self._placed]:
                return next((value for value in placed if value.producer == producer), placed[0])
        return None

    def _part_of(self, output: Output, texts: list[Text]) -> _Spot | None:
        """What a boundary or a parser keeps of a value is that value still."""
        given = longest_text(output.node.input) if output.author == "boundary" and len(texts) == 1 else ""
        if not (value := given and self._known(None, given)):
            return None
        start = value.text.find(texts[0].words.text.rstrip(". …"))
        return (value, start) if start >= 0 else None

    def _add(self, output: Output, texts: list[Text], fates: Sequence[Fate]) -> None:
        author, arrived = texts[0].author, [self._arrived(text) for text in texts]
        if not self._belongs(output, texts, {place.hop for found in arrived for place, _ in found}):
            return
        starts = list(accumulate((len(text.words.text) + 1 for text in texts), initial=0))
        first = next((copy for copy in texts[0].copies if copy.author == author and copy.step is output.step), output)
        value = _Value(
            id=f"{output.node.id}:{len(self._values)}",
            kind="result" if output.tool else _KINDS.get(author) or self._kind_of_built(texts[0]),
            producer=output.producer,
            span_id=(first if output.author == "code" else output).node.id,
            time_ns=texts[0].since,
            key=output.key,
            text="\n".join(text.words.text for text in texts),
            units=tuple(
                Unit(format_path(None, text.path), start, start + len(text.words.text), fate)
                for text, start, fate in zip(texts, starts, fates, strict=False)
            ),
        )
        self._values[value.id], self._ranges[value.id] = value, {}
        for text, start, found in zip(texts, starts, arrived, strict=False):
            self._place(text, (value, start), found)

    def _kind_of_built(self, text: Text) -> ValueKind:
        """What only an argument or a prompt shows is the user's in the first call, or as a turn of a conversation."""
        node, first = text.output.node, self._flow.trace.calls[:1]
        is_turn = isinstance(node, Call) and any(message.role == "assistant" for message in node.messages)
        return "request" if is_turn or not first or node.start_ns <= first[0].start_ns else "text"

    def _belongs(self, output: Output, texts: list[Text], hops: set[Hop]) -> bool:
        """An argument such as an id is a value only if it is prompted, and an earlier turn's only if it arrives."""
        if texts[0].author in ("user", "given") and not any(self._flow.telling(text.words.text) for text in texts):
            return "prompted" in hops
        return bool(hops) or output.node.id in self._flow.trace.by_id

    def _place(self, text: Text, spot: _Spot, found: Sequence[tuple[Place | None, Range]]) -> None:
        (value, offset), own = self._placed.setdefault(text, spot), text.words.text
        self._texts.setdefault(value.id, []).append(text)
        if text.author in ("model", "tool") and not text.later and self._flow.is_the_answer(own):
            found = [*found, (None, (0, len(own)))]
        for place, (start, end) in found:
            self._ranges[value.id].setdefault(place, []).append((offset + start, min(offset + end, len(value.text))))

    def _arrived(self, text: Text) -> list[tuple[Place, Range]]:
        """Where several wrote the same words, those that arrive are the latest writer's."""
        until = text.later.since if text.later else float("inf")
        own, arrivals = text.words.text, self._flow.arrivals.get(text.words, ())
        found = [
            (each.place, _taken(each.run) if each.run else (0, len(own)))
            for each in arrivals
            if each.place.current and text.since <= each.place.node.start_ns < until and _counts(text, each)
            if not each.within.runs or text.words not in self._quoted_in(each.within)
        ]
        if text.earlier or text.output.node.id not in self._flow.trace.by_id:
            found += [(place, (0, len(own))) for place in self._arrived_again(text, [place for place, _ in found])]
        return found

    def _quoted_in(self, within: Text) -> set[Words]:
        """A reply that quotes the request has not reached a prompt which only has more of the request there."""
        if within not in self._quoted:
            texts, quoted, alone = self._flow.origins.texts, set[Words](), set[Words]()
            parts = [run for run in within.runs if not run.is_whole]
            for run in (run for run in within.runs if parts and run.is_whole and texts[run.source].author == "model"):
                around = (texts[part.source].since for part in parts if _surrounds(part, run))
                (quoted if any(since < texts[run.source].since for since in around) else alone).add(run.source)
            self._quoted[within] = quoted - alone
        return self._quoted[within]

    def _arrived_again(self, text: Text, found: list[Place]) -> list[Place]:
        """Only the first arrival of the same words at a consumer is listed, which may have been an earlier turn's."""
        again = [self._flow.next_prompt(text.output.node)] if text.earlier and not found else []
        if text.output.node.id not in self._flow.trace.by_id:
            again += (self._flow.first_prompt_in(place.node) for place in found if place.hop == "received")
        return [
            each for each in dict.fromkeys(again) if each and each not in found and _ends_with(each, text.words.text)
        ]

    def _edge(self, value: Value, place: Place | None, ranges: Iterable[Range]) -> Edge:
        """With no place, it is the edge to the run's answer. The line break between two units belongs to the first."""
        total, node = len(value.text), place.node if place else self._flow.trace.root
        return _Edge(
            value=value,
            consumer=place.consumer.name if place else None,
            consumer_id=node.id,
            hop=place.hop if place else "received",
            arrived=tuple(gaps(gaps(((a, b + (value.text[b : b + 1] == "\n")) for a, b in ranges), total), total)),
            basis="state" if place and isinstance(node, Step) and node.is_in_graph else "matched",
        )

    def _add_whole(self, route: Route) -> Value | None:
        """What watched code cut may be in no span. It is then a value, in place of one that is only its kept part."""
        if not (cut := route.observation) or not route.lost:
            return None
        text, kept = "\n".join(texts_of(route.produced)) or as_text(route.produced), longest_text(cut.kept)
        span_id = route.handoff.writes[0].span_id or route.handoff.call_id or ""
        units = (Unit(None, 0, len(text), "prompted"),)
        fields: dict[str, Any] = {"span_id": span_id, "time_ns": cut.time_ns, "text": text, "units": units}
        value = Value(id=f"{span_id}:{len(self._edges)}", kind="text", producer=route.producer, **fields)
        self._edges[value.id], start = {}, text.find(kept)
        holders = self._holders(route, kept) if start >= 0 else []
        copies = (self._placed[each][0] for each in holders if each in self._placed and each.output.tool)
        if copy := next((each for each in copies if len(each.text) < len(kept) + REPORT), None):
            value = self._in_place_of(copy, value, (start, start + len(kept)))
        for holder in holders:
            self._kept.setdefault(holder.words, []).append((self._flow.words(kept), (value, start)))
        self._values[value.id] = value
        return value

    def _in_place_of(self, copy: Value, whole: Value, kept: Range) -> Value:
        whole, edges = replace(whole, kind=copy.kind, span_id=copy.span_id), self._edges[copy.id].items()
        self._edges[whole.id] = {at: replace(edge, value=whole, arrived=(kept,)) for at, edge in edges}
        self._values.pop(copy.id, None)
        for text in self._texts_in(copy):
            del self._placed[text]
        return whole

    def _holders(self, route: Route, kept: str) -> list[Text]:
        """The messages of the route's prompt that hold the kept part, and the results that it came in."""
        call, origins = self._flow.trace.by_id.get(route.handoff.call_id or ""), self._flow.origins
        words = self._flow.words(kept).words
        texts = (origins.get(message.text) for message in call.messages) if isinstance(call, Call) and words else ()
        messages = [text for text in texts if text and words in text.words.words]
        inner = (origins.texts[run.source] for text in messages for run in text.runs if run.is_whole)
        return [*messages, *(text for text in inner if words in text.words.words)]


def _edge_without(value: Value, route: Route, consumer_id: str) -> Edge:
    """Where matching found no edge, what arrived is what the gap did not lose."""
    starts = ((value.text.find(lost), len(lost)) for lost in texts_of(list(route.lost)) if route.seen_chars)
    missing = [(start, start + length) for start, length in starts if start >= 0]
    left = tuple(gaps(missing, len(value.text))) if missing else ()
    return Edge(
        value=value, consumer=route.consumer, consumer_id=consumer_id, hop=route.hop, arrived=left, basis=route.basis
    )


def _is_a_value(output: Output, texts: list[Text]) -> bool:
    """A prompt that was built from other values is none, and nor is a part of one."""
    if output.author in PROMPT_ONLY:
        is_built = any(run.is_whole for run in texts[0].runs) or bool(texts[0].cuts and not output.tool)
        # A tool's message is its result, unless a span holds most of that.
        if is_built and (not output.tool or _is_mostly_known(texts[0])):
            return False
    return output.author == "model" or not all(text.cuts and len(text.runs) == 1 for text in texts)


def _is_mostly_known(text: Text) -> bool:
    return 2 * unexplained(text) < len(text.words.words)


def _counts(text: Text, arrival: Arrival) -> bool:
    """A step's own input is no edge. A few words are shared by chance, and prompts share their wording."""
    if arrival.place.node is text.output.node and isinstance(arrival.place.node, Step):
        return False
    if arrival.run is None or any(cut.source is text for cut in arrival.within.cuts):
        return True
    is_wording = text.author in PROMPT_ONLY and not text.output.tool
    # An argument that holds the request has not reached a prompt which has the request and, by chance, a word more.
    start, end = arrival.run.start, arrival.run.end
    runs = text.runs if text.author == "given" else ()
    held = (run for run in runs if start <= run.at and run.is_whole and run.until <= end)
    return end - start - max((run.until - run.at for run in held), default=0) >= 2 * TELLING and not is_wording


def _ends_with(place: Place, text: str) -> bool:
    return isinstance(place.node, Call) and any(text in each.text for each in place.node.messages[-2 * FEW :])


def _surrounds(outer: Run, run: Run) -> bool:
    return outer.at <= run.at and run.until <= outer.until and outer.until - outer.at > run.until - run.at


def _whole_in(text: Text, part: Words) -> Run:
    return Run(part, 0, len(part.words), 0 if part is text.words else text.words.words.find(part.words))


def _taken(run: Run) -> Range:
    return run.source.place(run.start), run.source.place(run.end)


def _standing(run: Run, within: Words) -> Range:
    """Where a run is in the text that holds it. Most are there letter for letter, which spares placing each word."""
    start = within.text.find(run.source.text, run.at) if run.is_whole else -1
    return (start, start + len(run.source.text)) if start >= 0 else (within.place(run.at), within.place(run.until))


class _Stretches(Mapping[str, Sequence[Stretch]]):
    """Worked out for a message when it is asked for, since only some views need them."""

    def __init__(
        self, flow: Flow, placed: Mapping[Text, _Spot], kept: Mapping[Words, list[tuple[Words, _Spot]]]
    ) -> None:
        self._flow, self._placed, self._kept = flow, placed, kept

    def __getitem__(self, message: str) -> Sequence[Stretch]:
        if (text := self._flow.origins.get(message)) is None:
            raise KeyError(message)
        found, taken = list[Stretch](), bytearray(len(message))
        for run, (value, offset) in self._runs(text):
            (start, end), (first, last) = _standing(run, text.words), _taken(run)
            is_its_own = run.is_whole or 2 * taken.count(1, start, end) <= end - start
            # Values inside it have their stretches already, and it gets what lies between them.
            for a, b in [free.span() for free in _FREE.finditer(taken, start, end)] if is_its_own else ():
                part = min(first + a - start, last), last if b == end else min(first + b - start, last)
                if b - a >= min(end - start, TELLING):
                    taken[a:b] = b"\1" * (b - a)
                    found.append(Stretch(a, b, value, (offset + part[0], offset + part[1])))
        return sorted(found, key=lambda stretch: stretch.start)

    def _runs(self, text: Text) -> Iterator[tuple[Run, _Spot]]:
        """Whoever first wrote the words has them, before any text that only holds them."""
        origins = self._flow.origins
        yield from ((_whole_in(text, part), spot) for part, spot in self._kept.get(text.words, ()))
        runs = sorted(self._parts(text), key=lambda run: (bool(origins.texts[run.source].runs), run.start - run.end))
        for run in (*runs, _whole_in(text, text.words)):
            twins = (each for each in origins.texts[run.source].twins() if each.since <= text.since)
            if spot := next((self._placed[each] for each in twins if each in self._placed), None):
                yield run, spot

    def _parts(self, text: Text) -> list[Run]:
        """The earlier texts that it is made of. A tool's own result has none."""
        if text.inner:
            return [run for part in text.inner if (run := _whole_in(text, part)).at >= 0]
        if text in self._placed and text.output.tool and not text.cuts and not _is_mostly_known(text):
            return []
        cut = {each.source.words for each in text.cuts}
        return [run for run in text.runs if run.is_whole or run.source in cut or run.end - run.start >= TELLING]

    def __iter__(self) -> Iterator[str]:
        calls = (place.node for place in self._flow.places if isinstance(place.node, Call))
        return (text for text in dict.fromkeys(m.text for call in calls for m in call.messages) if text in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
