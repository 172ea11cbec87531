"""From a trace's observations to their gaps, each at the prompt that it reached."""

import math
from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from handoff_trace.analysis.ledger.flow import REPORT, Flow
from handoff_trace.analysis.ledger.gaps import Gap
from handoff_trace.analysis.ledger.handoffs import Handoffs
from handoff_trace.analysis.ledger.observed.cuts import WatchedCut, joined
from handoff_trace.analysis.ledger.observed.missing import EmptyField, MissingKey, Unfilled, Unsent, Unused
from handoff_trace.analysis.ledger.observed.observation import PROBE, RECENT, Observed
from handoff_trace.analysis.ledger.unsent import Unaccounted
from handoff_trace.analysis.ledger.values import Place, longest_text, texts_of
from handoff_trace.analysis.match.cuts import find_cut, gaps
from handoff_trace.analysis.match.excerpts import find_excerpt_in
from handoff_trace.analysis.match.words import Haystack, Words
from handoff_trace.model.findings import Finding, Limit
from handoff_trace.model.ledger import Range
from handoff_trace.model.payloads import as_text, fingerprint
from handoff_trace.model.trace import Call, Node, Observation, Tool
from handoff_trace.spans.keys import CUTS
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

_UNSENT = {
    **dict.fromkeys(("missing_key", "unnamed_key"), MissingKey),
    **dict.fromkeys(("placeholder", "unnamed_placeholder", "missing_f"), Unfilled),
    **dict.fromkeys(("unused_argument", "unread_variable"), Unused),
}


class Watched:
    """All that watched code did in a trace."""

    def __init__(self, flow: Flow, handoffs: Handoffs) -> None:
        self._flow, self._handoffs = flow, handoffs
        self._seen = [(each, node) for node in flow.trace.nodes for each in node.observations]
        self._places = {place.node.id: place for place in flow.prompts} if self._seen else {}
        self.cuts = list(self._cuts())
        own = {cut.observation.source for cut in self.cuts if cut.place and cut.at is cut.place.consumer}
        for cut in self.cuts:
            cut.serves_own_step = cut.observation.source in own
        self._by_lost = {flow.words("\n".join(cut.lost_texts)): cut for cut in self.cuts}
        self._lost = Haystack(self._by_lost)

    def unsent(self) -> Iterator[Unsent]:
        for each, node in self._seen:
            if kind := _UNSENT.get(each.operation):
                place = self._places.get(node.id) or self._flow.next_prompt(node)
                yield kind(self._flow, each, node, place, self._lost)

    def empty_fields(self, unaccounted: Sequence[Unaccounted], told: Sequence[Finding]) -> Iterator[EmptyField]:
        explained = {each.consumer for each in told if (each.basis, each.kind) == ("observed", "dropped")}
        filled = {(each.source, each.key) for each, _ in self._seen if each.operation == "filled_field"}
        first: dict[object, dict[str, int]] = {}
        for each, node in (pair for pair in self._seen if pair[0].operation == "empty_field"):
            field, step = (each.source, each.key), self._flow.trace.name_of(node)
            first.setdefault(field, {}).setdefault(step, each.time_ns)
            since = min((time for name, time in first[field].items() if name != step), default=math.inf)
            known = step in explained, field in filled, since, unaccounted
            yield EmptyField(self._flow, each, node, self._places.get(node.id), self._lost, *known)

    def limits(self) -> list[Limit]:
        """Each with the longest value that came to it."""
        found: dict[tuple[str, str], Limit] = {}
        for each, node in sorted(self._seen, key=lambda pair: pair[0].length or 0):
            if each.operation == "limit" and each.limit is not None and each.length is not None:
                at = Observed(self._flow, each, node).at
                found[each.source, each.expression] = Limit(
                    source=each.source,
                    step=at.name if at else self._flow.trace.name_of(node),
                    expression=each.expression,
                    limit=each.limit,
                    longest=each.length,
                    unit=each.unit,
                )
        return list(found.values())

    def that_lost(self, words: str) -> WatchedCut | None:
        """The cut that took away the start or the end of these words. A second cut may have trimmed to a word's end."""
        holder = (self._lost.holder(words[: 3 * PROBE]) or self._lost.holder(words[-PROBE:])) if self.cuts else None
        return self._by_lost[holder] if holder else None

    def _cuts(self) -> Iterator[WatchedCut]:
        """Stretches of one whole that one prompt holds, such as its head and its tail, are one cut.

        Two lines that kept some of the same items are two cuts, since only one of them may have made the prompt.
        """
        wholes: dict[str, dict[Hashable, WatchedCut]] = {}
        for each, node in sorted(self._seen, key=lambda pair: pair[0].time_ns):
            if each.operation in CUTS and (ranges := _kept_ranges(each)):
                place = self._places.get(node.id) if isinstance(node, Call) else self._prompt_with(each, node)
                cut = WatchedCut(self._flow, each, node, self._handoffs, place, [])
                cuts = wholes.setdefault(fingerprint(each.whole), {})
                is_rival = place in cuts and _shares_items(cuts[place], each, ranges)
                cuts.setdefault((place, each.source) if is_rival else place or each.source, cut).ranges += ranges
        for cuts in wholes.values():
            kept: dict[Hashable, set[Range]] = {}
            for cut in cuts.values():
                for owner in cut.owners:
                    kept.setdefault(owner, set()).update(cut.ranges)
            for cut in cuts.values():
                cut.ranges = gaps(gaps(cut.ranges, len(cut.whole)), len(cut.whole))
                cut.others = [kept[owner] for owner in cut.owners]
                yield self._where_it_lacks(cut)

    def _where_it_lacks(self, cut: WatchedCut) -> WatchedCut:
        """A step that had the whole text may be the first to get the part, and another step the one that lacks it."""
        if cut.place is None or cut.observation.limit is None or not isinstance(cut.whole, str):
            return cut
        flow, kept, first = self._flow, self._flow.words(as_text(cut.observation.kept)).words, cut.place
        if len(kept) < REPORT or not cut.rest_came_before:
            return cut
        start = bisect_right(flow.prompts, first.order, key=lambda place: place.order)
        others = (each for each in flow.prompts[start : start + RECENT] if each.consumer.name != first.consumer.name)
        moved = (replace(cut, place=each) for each in others if flow.haystack(each).holds(kept))
        return next((each for each in moved if not each.rest_came_too), cut)

    def _prompt_with(self, cut: Observation, node: Node) -> Place | None:
        """Of the prompts after a cut that hold its kept part, the first that lacks the whole."""
        holders = self._holders(cut, node)
        arrivals = (each for words in holders for each in self._flow.arrivals.get(words, ()) if each.run is None)
        places = {each.place for each in arrivals if each.place.hop == "prompted" and each.place.current}
        later = sorted((place for place in places if place.node.start_ns >= cut.time_ns), key=lambda place: place.order)
        whole = self._flow.words(joined(cut.whole)).words
        return next((p for p in later[:RECENT] if not self._flow.haystack(p).holds(whole)), next(iter(later), None))

    def _holders(self, cut: Observation, node: Node) -> list[Words]:
        """The texts that hold a cut's kept part."""
        flow, longest = self._flow, longest_text(cut.kept)
        kept = cut.kept if isinstance(cut.kept, str) else " ".join(texts_of(cut.kept)[-RECENT:])
        known = flow.origins.made_of(longest)[:1] if longest else []
        holders = [text.words for text in known if text.words.text == longest]
        holders += filter(None, map(flow.prompted.holder, (flow.words(kept).words[-PROBE:], flow.words(longest).words)))
        if not isinstance(cut.kept, str):
            # Each item that was kept may have been cut too.
            holders += filter(None, [flow.prompted.holder(flow.words(longest).words[: 3 * PROBE])])
        if not holders and isinstance(node, Tool) and isinstance(node.output, str):
            # The tool changed the kept part before it returned that.
            holders += filter(None, [flow.prompted.holder(flow.words(node.output).words[-PROBE:])])
        return holders


def was_watched(gap: Gap) -> bool:
    """Whether watched code cut something for the span that made this gap's value, or for the call that lacks it."""
    handoff = gap.route.handoff
    nodes = (gap.flow.trace.by_id.get(id or "") for id in (handoff.writes[0].span_id, handoff.call_id))
    return any(each.operation == "limit" and _kept_ranges(each) for node in nodes if node for each in node.observations)


def _shares_items(cut: WatchedCut, other: Observation, ranges: list[Range]) -> bool:
    is_anothers = isinstance(other.whole, list) and other.source != cut.observation.source
    return is_anothers and any(a < end and start < b for a, b in ranges for start, end in cut.ranges)


def _kept_ranges(cut: Observation) -> list[Range]:
    """Which characters or items were kept. Empty where nothing was cut, or the trace does not hold both sides."""
    whole, kept = cut.whole, cut.kept
    if whole is UNRECORDED or is_unknown(whole) or is_unknown(kept) or not kept or whole == kept:
        return []
    if isinstance(whole, list):
        return _kept_items(
            whole, kept if isinstance(kept, list) and (kept not in whole or kept[0] in whole) else [kept]
        )
    return _kept_characters(whole, as_text(kept)) if isinstance(whole, str) else []


def _kept_items(whole: list[Payload], kept: list[Payload]) -> list[Range]:
    starts = (0, len(whole) - len(kept), *(n for n, item in enumerate(whole) if item == kept[0]))
    if runs := [(n, n + len(kept)) for n in starts if whole[n : n + len(kept)] == kept]:
        return runs[:1]
    # `del history[1:-10]` keeps both ends.
    head = next((n for n, (one, other) in enumerate(zip(whole, kept, strict=False)) if one != other), 0)
    tail = len(whole) - len(kept) + head
    return [(0, head), (tail, len(whole))] if head and whole[tail:] == kept[head:] else []


def _kept_characters(whole: str, kept: str) -> list[Range]:
    if (start := 0 if whole.startswith(kept) else whole.rfind(kept)) >= 0:
        return [(start, start + len(kept))]
    # `textwrap.shorten` also changes the spaces and adds a marker.
    excerpt = find_excerpt_in(Words(whole), Words(kept))
    found = find_cut(whole, kept) or (excerpt and excerpt.cut)
    return list(found.ranges) if found else []
