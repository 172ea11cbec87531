"""The ledger itself: each value with its units, and an edge for each consumer that got any of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.gaps import Route
from handoff_trace.analysis.ledger.unsent import Fates
from handoff_trace.analysis.ledger.values import PROMPT_ONLY, Arrival, Output, Place, Text, longest_text, texts_of
from handoff_trace.analysis.match.cuts import TELLING, gaps
from handoff_trace.analysis.match.index import Run
from handoff_trace.model.ledger import Edge, Fate, Ledger, Range, Stretch, Unit, Value, ValueKind
from handoff_trace.model.payloads import as_text, format_path
from handoff_trace.model.trace import Call, Step

_KINDS: dict[str, ValueKind] = {
    "user": "request",
    "given": "request",
    "prompt": "request",
    "instructions": "instructions",
    "model": "reply",
    "tool": "result",
}


class Edges:
    def __init__(self, flow: Flow, fates: Fates) -> None:
        self._flow, self._values = flow, dict[str, Value]()
        # Each text's value, and where in that value's text it starts.
        self._placed: dict[Text, tuple[Value, int]] = {}
        self._edges: dict[tuple[str, str], Edge] = {}
        for output, texts in fates.outputs.items():
            # A prompt that was built from other values is no value itself.
            is_template = (
                output.author in PROMPT_ONLY and not output.tool and any(run.is_whole for run in texts[0].runs)
            )
            is_part = output.author != "model" and all(text.cuts and len(text.runs) == 1 for text in texts)
            if not is_template and not is_part:
                self._add(output, texts, fates.of(output))
        for text in self._placed:
            for place, ranges in self._arrived(text).items():
                self._join(self._placed[text][0], place, ranges)

    def mark(self, route: Route) -> Value | None:
        """Note on the edge of a gap where it was lost, and give the value that it is about."""
        value, handoff = self._value_of(route), route.handoff
        consumer_id = handoff.call_id or handoff.consumer_id or ""
        if value and route.lost and consumer_id in self._flow.trace.by_id:
            blank = Edge(
                value=value,
                consumer=route.consumer,
                consumer_id=consumer_id,
                hop=route.hop,
                arrived=(),
                basis=route.basis,
            )
            edge = self._edges.get((value.id, consumer_id), blank)
            if value.kind == "text":
                starts = ((value.text.find(lost), len(lost)) for lost in texts_of(list(route.lost)))
                missing = [(start, start + length) for start, length in starts if start >= 0]
                edge = replace(edge, arrived=tuple(gaps(missing, len(value.text))))
            known: dict[str, Any] = {"source": route.source, "observation": route.observation, "handoff_id": handoff.id}
            self._edges[value.id, consumer_id] = replace(edge, basis=route.basis, **known)
        return value

    def value_of(self, route: Route) -> Value | None:
        texts = (text for value in (route.produced, *route.lost[:1]) for text in self._known(longest_text(value)))
        return next((self._placed[text][0] for text in texts if text in self._placed), None)

    def ledger(self) -> Ledger:
        values = sorted(self._values.values(), key=lambda value: value.time_ns)
        return Ledger(tuple(values), tuple(self._edges.values()), _Stretches(self._flow, self._placed))

    def _known(self, text: str) -> list[Text]:
        known = self._flow.origins.get(text)
        return [known, *(self._flow.origins.texts[words] for words in known.inner)] if known else []

    def _value_of(self, route: Route) -> Value | None:
        """What watched code cut may be in no span. It is then a value of its own."""
        value, cut = self.value_of(route), route.observation
        if value is None and cut and route.lost:
            text = "\n".join(texts_of(route.produced)) or as_text(route.produced)
            span_id = route.handoff.writes[0].span_id or route.handoff.call_id or ""
            fields: dict[str, Any] = {
                "span_id": span_id,
                "time_ns": cut.time_ns,
                "units": (Unit(None, 0, len(text), "prompted"),),
            }
            value = Value(id=f"{span_id}:{cut.time_ns}", kind="text", producer=route.producer, text=text, **fields)
            self._values[value.id] = value
        return value

    def _add(self, output: Output, texts: list[Text], fates: Sequence[Fate]) -> None:
        author = texts[0].author
        if output.node.id not in self._flow.trace.by_id and not any(map(self._arrived, texts)):
            return
        starts = list(accumulate((len(text.words.text) + 1 for text in texts), initial=0))
        first = next((copy for copy in texts[0].copies if copy.author == author), output)
        value = Value(
            id=f"{output.node.id}:{len(self._values)}",
            kind="result" if output.tool else _KINDS.get(author, "write"),
            producer=output.producer,
            span_id=(first if output.author == "code" else output).node.id,
            time_ns=output.time_ns,
            key=output.key,
            text="\n".join(text.words.text for text in texts),
            units=tuple(
                Unit(format_path(None, text.path), start, start + len(text.words.text), fate)
                for text, start, fate in zip(texts, starts, fates, strict=False)
            ),
        )
        self._values[value.id] = value
        self._placed.update((text, (value, start)) for text, start in zip(texts, starts, strict=False))

    def _arrived(self, text: Text) -> dict[Place, list[Range]]:
        found: dict[Place, list[Range]] = {}
        start = self._placed[text][1] if text in self._placed else 0
        for arrival in self._flow.arrivals.get(text.words, ()):
            is_own_input = arrival.place.node is text.output.node and isinstance(arrival.place.node, Step)
            if arrival.place.current and not is_own_input and _counts(text, arrival):
                first, last = _taken(arrival.run) if arrival.run else (0, len(text.words.text))
                found.setdefault(arrival.place, []).append((start + first, start + last))
        return found

    def _join(self, value: Value, place: Place, ranges: Iterable[Range]) -> None:
        known, total = self._edges.get((value.id, place.node.id)), len(value.text)
        # The line break between two units belongs to the first.
        ranges = [(start, end + (value.text[end : end + 1] == "\n")) for start, end in ranges]
        if known and known.arrived[-1][1] <= ranges[0][0] and len(ranges) == 1:
            *before, (start, end) = known.arrived
            arrived = [*before, *([(start, ranges[0][1])] if end == ranges[0][0] else [(start, end), *ranges])]
        else:
            arrived = gaps(gaps([*(known.arrived if known else ()), *ranges], total), total)
        is_state = isinstance(place.node, Step) and place.node.is_in_graph
        self._edges[value.id, place.node.id] = Edge(
            value=value,
            consumer=place.consumer.name,
            consumer_id=place.node.id,
            hop=place.hop,
            arrived=tuple(arrived),
            basis="state" if is_state else "matched",
        )


def _counts(text: Text, arrival: Arrival) -> bool:
    """A few words are shared by chance, and prompts share their wording."""
    if arrival.run is None or any(cut.source is text for cut in arrival.within.cuts):
        return True
    return arrival.run.end - arrival.run.start >= 2 * TELLING and (
        text.author not in PROMPT_ONLY or bool(text.output.tool)
    )


def _taken(run: Run) -> Range:
    return run.source.place(run.start), run.source.place(run.end)


class _Stretches(Mapping[str, Sequence[Stretch]]):
    """Worked out for a message when it is asked for, since only some views need them."""

    def __init__(self, flow: Flow, placed: Mapping[Text, tuple[Value, int]]) -> None:
        self._flow, self._placed = flow, placed

    def __getitem__(self, message: str) -> Sequence[Stretch]:
        if (text := self._flow.origins.get(message)) is None:
            raise KeyError(message)
        texts = self._flow.origins.texts
        runs = [run for run in text.runs if texts[run.source] in self._placed]
        if text.inner:
            spots = ((texts[words], text.words.words.find(words.words)) for words in text.inner)
            runs = [
                Run(each.words, 0, len(each.words.words), at) for each, at in spots if at >= 0 and each in self._placed
            ]
        # Whoever first wrote the words has them, before any text that only holds them.
        runs = [run for run in runs if run.is_whole or run.end - run.start >= TELLING]
        runs.sort(key=lambda run: (bool(texts[run.source].runs), run.start - run.end))
        found, taken = list[Stretch](), bytearray(len(message))
        for run in (*runs, *([Run(text.words, 0, len(text.words.words), 0)] if text in self._placed else ())):
            value, offset = self._placed[texts[run.source]]
            start, end = text.words.place(run.at), text.words.place(run.until)
            if taken.count(1, start, end) <= (end - start) // 2:
                start, end = taken.find(0, start), taken.rfind(0, start, end) + 1
                end = inner if (inner := taken.find(1, start, end)) >= 0 else end
                taken[start:end] = b"\1" * (end - start)
                found.append(Stretch(start, end, value, (offset + _taken(run)[0], offset + _taken(run)[1])))
        return sorted(found, key=lambda stretch: stretch.start)

    def __iter__(self) -> Iterator[str]:
        calls = (place.node for place in self._flow.places if isinstance(place.node, Call))
        return (text for text in dict.fromkeys(m.text for call in calls for m in call.messages) if text in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
