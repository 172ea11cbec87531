"""Earlier texts of which only a part is in a prompt or an argument."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

from handoff_trace.analysis.detect.infer.chunks import rest_arrived, with_later_chunks
from handoff_trace.analysis.detect.infer.ledger import Ledger
from handoff_trace.analysis.detect.infer.receivers import Receiver, Receivers
from handoff_trace.analysis.detect.infer.sources import Sightings, Source
from handoff_trace.analysis.diff import Cut
from handoff_trace.analysis.diff.excerpts import Excerpt, Match, find_broken_json, find_excerpt
from handoff_trace.analysis.match.words import Words
from handoff_trace.model.trace import Call, Step

# Text that follows a source may agree with another source for a word or two by chance.
_SLACK = 12


@dataclass(frozen=True, slots=True)
class TextCut:
    source: Source
    excerpt: Excerpt
    # Where it stands in the words of the text that it was found in.
    match: Match
    # It is the whole of a later value, so some code cut it before this receiver was called.
    passed_on: bool


class TextCuts:
    def __init__(self, receivers: Receivers, ledger: Ledger) -> None:
        self._receivers, self._ledger, self._sources = receivers, ledger, receivers.sources
        self._in_text: dict[Words, list[TextCut]] = {}
        self._judged: set[tuple[Source, str, Cut]] = set()

    def at(self, receiver: Receiver) -> list[TextCut]:
        """The cuts that first show at this receiver."""
        cuts = []
        for text in receiver.haystack.texts:
            if text not in self._in_text:
                self._in_text[text] = self._find(text)
            cuts += [cut for cut in self._in_text[text] if self.is_new(cut, receiver, text)]
        cuts = [replace(c, excerpt=with_later_chunks(c.excerpt, c.source.folded, receiver)) for c in cuts]
        # One cut through a serialised value is not also a cut of the field that it fell in.
        broken = {cut.source.origin.node.id for cut in cuts if cut.source.serialised}
        return [cut for cut in cuts if cut.source.serialised or cut.source.origin.node.id not in broken]

    def is_new(self, cut: TextCut, receiver: Receiver, text: Words) -> bool:
        source, name = cut.source, receiver.consumer.name
        if (source, name, cut.excerpt.cut) in self._judged or receiver.everything.holds(source.folded.words):
            return False
        if isinstance(receiver.node, Call) and receiver.node.partial and cut.match.end >= len(text.words) - _SLACK:
            return False
        self._judged.add((source, name, cut.excerpt.cut))
        words, kept = source.folded.words, [Words(source.folded.text[a:b]).words for a, b in cut.excerpt.cut.ranges]
        cut_here = not cut.passed_on and receiver.given is not None and receiver.given.holds(words)
        for report in self._ledger.reports(words):
            if (report.consumer == name or not cut_here) and all(map(report.arrived.contains, kept)):
                return False
        if cut.excerpt.evidence != "certain" and self._has_common_origin(source, kept[0]):
            return False
        node = source.origin.node
        made = node.end_ns if source.origin.write.producer and node.end_ns else node.start_ns
        return not rest_arrived(words, kept, receiver, text, made)

    def _find(self, text: Words) -> list[TextCut]:
        sightings = self._sources.sightings(text)
        if not sightings.heads and not sightings.tails:
            return []
        wholes = _Wholes(sightings, self._sources.by_words)
        found = (
            _cut_of(self._sources.by_words[words], text, sightings.heads.get(words), sightings.tails.get(words), wholes)
            for words in {**sightings.heads, **sightings.tails}
        )
        return list(_without_overlaps([cut for cut in found if cut]))

    def _has_common_origin(self, source: Source, kept: str) -> bool:
        """Whether the producer had been given the shared words, so that both texts may have them from elsewhere."""
        node = source.origin.node
        if not isinstance(node, Step | Call):
            return False
        producer = self._receivers.of(node)
        given = [producer.haystack] if isinstance(node, Call) else [self._receivers.prompts_of(node), producer.haystack]
        return any(haystack.contains(kept) and not haystack.holds(source.folded.words) for haystack in given)


class _Wholes:
    """The sources that one text holds whole, by position."""

    def __init__(self, sightings: Sightings, sources: dict[str, Source]) -> None:
        self._found = [(match, sources[words]) for words, match in sightings.whole]
        self._starts = [match.start for match, _ in self._found]
        self._furthest = list(accumulate((match.end for match, _ in self._found), max))

    def over(self, start: int, end: int) -> list[Source]:
        """Those that cover this stretch."""
        place, over = bisect_right(self._starts, start) - 1, list[Source]()
        while place >= 0 and self._furthest[place] >= end and len(over) < 20:
            if self._found[place][0].end >= end:
                over.append(self._found[place][1])
            place -= 1
        return over


def _cut_of(source: Source, text: Words, head: Match | None, tail: Match | None, wholes: _Wholes) -> TextCut | None:
    def explained(start: int, end: int) -> bool:
        """Whether this stretch is another source's, which cannot have been made by cutting this one."""
        return any(other.author != "code" or other.order <= source.order for other in wholes.over(start, end))

    if head and explained(head.start if source.serialised else head.end - 2, head.end - 1):
        head = None
    if tail and explained(tail.start + 1, tail.start + 2):
        tail = None
    if source.serialised:
        excerpt = find_broken_json(source.folded, text, head) if head else None
    else:
        excerpt = find_excerpt(source.folded, text, head, tail)
    if excerpt is None:
        return None
    ends = [end for end, other in ((head, "tail"), (tail, "head")) if end and excerpt.cut.kept != other]
    match = Match(ends[0].start, ends[-1].end)
    edge = match.start + _SLACK if excerpt.cut.kept == "tail" else ends[0].end - _SLACK
    if excerpt.evidence != "certain" and explained(edge, edge):
        return None
    passed_on = any(other.order > source.order for other in wholes.over(edge, edge))
    return TextCut(source, excerpt, match, passed_on) if _convinces(excerpt, source, match, text, passed_on) else None


def _convinces(excerpt: Excerpt, source: Source, match: Match, text: Words, passed_on: bool) -> bool:
    if source.author == "prompt":
        return excerpt.evidence == "certain" and excerpt.cut.chars >= 40 and not excerpt.kept[-1].isspace()
    if excerpt.evidence != "plausible":
        return True
    # Two texts that code built from one template open or close alike, and then differ.
    at_edge = match.start == 0 if excerpt.cut.kept == "head" else match.end == len(text.words)
    templated = source.author == "code" and at_edge and match.end - match.start < len(text.words) - _SLACK
    return not passed_on and not templated


def _without_overlaps(cuts: list[TextCut]) -> Iterator[TextCut]:
    """One stretch of text has one source: the one that agrees the longest, and of those the latest."""
    end = -1
    for cut in sorted(cuts, key=lambda cut: (cut.match.start, -cut.match.end, -cut.source.order)):
        if cut.match.end > end + _SLACK or cut.match.start >= end:
            end = cut.match.end
            yield cut
