"""Lists of which a place got only the first or last items, as a list or written into a prompt."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from handoff_trace.analysis.lineage.contents import contents, prompt_texts, texts_of
from handoff_trace.analysis.lineage.fates import PartHow, rest_of
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.links import Shortfall
from handoff_trace.analysis.lineage.lists import Series
from handoff_trace.analysis.lineage.places import Place, input_read
from handoff_trace.analysis.lineage.values import Value
from handoff_trace.analysis.match.index import SHORTEST
from handoff_trace.analysis.match.words import Haystack
from handoff_trace.model.findings import Remnant
from handoff_trace.model.payloads import as_text, has_unknown, is_conversation, parsed
from handoff_trace.model.trace import Call, Step, Tool
from handoff_trace.spans.payload import Payload

_SAMPLE = 16
# A reply this short is a choice or a grade.
_CHOICE = 60


class ListParts:
    def __init__(self, flow: Flow) -> None:
        self._flow, self._lists = flow, flow.pieces.lists
        self._told: set[Series | tuple[Series, str]] = set()
        self._names: dict[Series, list[str]] = {}

    def at(self, place: Place, texts: Sequence[Shortfall]) -> Iterator[Shortfall]:
        """A cut of `texts` that goes through a list accounts for the items after it."""
        values, shortened = {short.value for short in texts}, {short.produced for short in texts}
        cuts = self._given(place) if isinstance(place.node, Step) else self._written(place)
        for whole, kept, made_in, copy in cuts:
            again = (whole, place.consumer.name)
            if copy in self._told or again in self._told:
                continue
            self._told.add(again)
            if texts and (whole.value in values or not shortened.isdisjoint(texts_of(rest_of(whole.items, kept)))):
                continue
            if how := self._how(whole, kept, made_in, place):
                self._told.add(copy or again)
                yield self._described(whole, kept, made_in, how, place)

    def _given(self, place: Place) -> Iterator[tuple[Series, list[Payload], Value | None, Series | None]]:
        # An input that was recorded once the step had ended shows what the step itself took out of it.
        late = isinstance(place.node, Step) and place.node.input_is_late
        for series in self._in_input(place):
            if series.parent and not late and not (place.is_unsure and series.value.key != series.parent.value.key):
                yield series.parent, series.items, series.value, series

    def _written(self, place: Place) -> Iterator[tuple[Series, list[Payload], Value | None, Series | None]]:
        shown = [words for p in place.fresh for words in (p.words, *p.inner, *(r.source for r in p.runs if r.is_whole))]
        known = {words.words for words in shown}
        candidates = dict.fromkeys([*self._in_input(place), *filter(None, map(self._lists.holding, shown))])
        complete: set[str] = set()
        partial = []
        for series in candidates:
            names = self._names_of(series)
            present = [True] * len(names) if known.issuperset(names) else self._presence(names, place)
            if all(present):
                complete.update(names)
                if names and series.parent:
                    yield series.parent, series.items, series.value, series
            else:
                partial.append((series, names, present))
        for series, names, present in partial:
            count = sum(present)
            keep = slice(count) if present[0] else slice(-count, None)
            # One item is a pick, unless the model asked for them all, or the next one is there in part.
            enough = count > 1 or (count and (series.value.requested or self._begun(series.items[1], place)))
            # A shorter list that is all there explains itself.
            if not enough or not all(present[keep]) or complete.issuperset(names[keep]):
                continue
            if sum(map(len, names[keep])) >= 10 and not self._shows_any(
                rest_of(series.items, series.items[keep]), place
            ):
                complete.update(names[keep])
                yield series, series.items[keep], self._written_in(names[keep][0], series, place), None

    def _in_input(self, place: Place) -> list[Series]:
        given = input_read(place.consumer) if isinstance(place.consumer, Step) else None
        values = given.values() if isinstance(given, dict) else [given]
        found = (part for value in values if not is_conversation(value) for _, part in contents(value))
        return list(filter(None, (self._lists.of(part) for part in found if isinstance(part, list))))

    def _presence(self, names: list[str], place: Place) -> list[bool]:
        holds = self._flow.haystack(place).holds
        # Only a list whose start or end is here needs all of its items looked for.
        return list(map(holds, names)) if holds(names[0]) or holds(names[-1]) else [False] * len(names)

    def _shows_any(self, lost: list[Payload], place: Place) -> bool:
        """An item that is there in part, or by another of its fields, was not left out."""
        series_texts = [self._flow.pieces.lexicon[text] for text in texts_of(lost[-1])]
        shared = set(texts_of(lost[0])) if len(lost) > 1 else set()
        own = [w for w in series_texts if w.text not in shared and len(w.words) > _CHOICE // 3]
        arrivals = (arrival for words in own for arrival in self._flow.arrivals.get(words, ()))
        return any(a.place is place and (a.run is None or a.run.end - a.run.start > _CHOICE // 2) for a in arrivals)

    def _begun(self, item: Payload, place: Place) -> str | None:
        """If only the start of the item is here, the rest of it."""
        words = self._flow.words(max(texts_of(item), key=len, default=""))
        runs = (arrival.run for arrival in self._flow.arrivals.get(words, ()) if arrival.place is place)
        end = max((run.end for run in runs if run and run.is_head and run.end > 2 * SHORTEST), default=None)
        return None if end is None else words.text[words.in_text(words.in_plain(end)) :]

    def _written_in(self, name: str, series: Series, place: Place) -> Value | None:
        """The value in which code first wrote the items out, if that was before the prompt."""
        outer = (self._flow.pieces[run.source] for piece in place.fresh for run in piece.runs if run.is_whole)
        built = (p for p in (*place.fresh, *outer) if p.author in ("code", "given") and p.words.words != name)
        later = [p.value for p in built if name in p.words.words and self._lists.holding(p.words) is not series]
        return min(later, key=lambda value: value.node.start_ns, default=None)

    def _names_of(self, series: Series) -> list[str]:
        """The words that each item is known by: its longest text that no other item has. Empty if one has none."""
        if series not in self._names:
            lexicon = self._flow.pieces.lexicon
            found = [{lexicon[text].words for text in texts_of([item], numbers=True)} for item in series.items]
            counts = Counter(words for item in found for words in item)
            names = [
                max((words for words in sorted(item) if counts[words] == 1 or len(item) == 1), key=len, default="")
                for item in found
            ]
            self._names[series] = names if all(names) and not has_unknown(series.items) else []
        return self._names[series]

    def _how(self, whole: Series, kept: list[Payload], made_in: Value | None, place: Place) -> PartHow | None:
        """None where the rest was used, or a model chose the part."""
        names, count = (
            self._names_of(whole) or [self._flow.pieces.lexicon[as_text(i)].words for i in whole.items],
            len(kept),
        )
        is_head = whole.items[:count] == kept
        shown, lost = (names[:count], names[count:]) if is_head else (names[-count:], names[:-count])
        lost = [name for name in (*lost[:: len(lost) // _SAMPLE + 1], lost[-1]) if name not in shown]
        if whole.value.code is not None or (made_in and self._flow.was_chosen(whole.value, made_in)):
            return None
        for others in self._elsewhere(whole, shown, made_in, place):
            if not (lost := [name for name in lost if not others.holds(name)]):
                return None
        popped = not is_head and count == len(names) - 1
        # Of like things that a model asked for, code is not the one to pick.
        wanted = whole.value.requested and len({type(item) for item in whole.items}) == 1
        picked = count == 1 and place.hop == "prompted" and not wanted and not self._begun(whole.items[1], place)
        return "doubtful" if popped or picked or place.is_unsure or _may_be_filtered(whole.items, kept) else "cut"

    def _elsewhere(self, whole: Series, shown: list[str], made_in: Value | None, place: Place) -> Iterator[Haystack]:
        """Where the other items may have been put to use."""
        flow, trace = self._flow, self._flow.trace
        yield flow.had_by(place.consumer.name, place.hop)
        cutter = made_in.node if made_in and made_in.author == "code" else place.consumer
        inside = trace.work_in(cutter)
        if cutter is not place.consumer:
            yield flow.search(prompt_texts(m for node in inside if isinstance(node, Call) for m in node.messages))
        used = [node.input for node in inside if isinstance(node, Tool) and node.start_ns > whole.value.node.start_ns]
        if cutter is not place.consumer and isinstance(cutter.output, dict):
            used += cutter.output.values()
        for value in used:
            if not (other := flow.search(texts_of(value, numbers=True))).holds(shown[0]):
                yield other
        reach = 8 + 4 * len(whole.items) // len(shown)
        for near in flow.places[max(place.order - reach, 0) : place.order + reach]:
            if near is not place and near.node.start_ns >= whole.value.node.start_ns:
                other = flow.haystack(near)
                if not other.holds(shown[0]) or not other.holds(shown[-1]) or _chose(near, place):
                    yield other

    def _described(
        self, whole: Series, kept: list[Payload], made_in: Value | None, how: PartHow, place: Place
    ) -> Shortfall:
        lost = rest_of(whole.items, kept)
        is_head = whole.items[: len(kept)] == kept
        if is_head and (begun := self._begun(lost[0], place)):
            lost = [begun, *lost[1:]]
        edge = max(texts_of(kept[-1 if is_head else 0]), key=len, default="")
        rest = "\n".join(max(texts_of(item), key=len, default=as_text(item)) for item in lost)
        return Shortfall(
            value=whole.value,
            path=whole.path,
            produced=whole.items,
            kept=kept,
            lost=tuple(lost),
            how=how,
            remnant=Remnant(edge, f"{edge}\n{rest}" if is_head else f"{rest}\n{edge}") if edge else None,
            made_in=made_in,
        )


def _may_be_filtered(items: list[Payload], kept: list[Payload]) -> bool:
    """Whether a test of each item would keep just these: a flag or label that only they have, or a threshold."""
    lost = rest_of(items, kept)
    if all(type(item) in (int, float) for item in items):
        counting = len({b - a for a, b in pairwise(items)}) == 1
        return not counting and (max(lost) < min(kept) or min(lost) > max(kept))
    if not all(isinstance(item, dict) for item in items):
        return False
    shared = [(name, value) for name, value in kept[0].items() if all(item.get(name) == value for item in kept)]
    return len(kept) > 1 and any(all(item.get(name) != value for item in lost) for name, value in shared)


def _chose(near: Place, place: Place) -> bool:
    """Whether a model that was shown the items just before answered with a choice among them."""
    if not isinstance(near.node, Call) or near.order > place.order:
        return False
    reply = near.node.reply
    return len(reply) <= _CHOICE or parsed(reply) is not reply
