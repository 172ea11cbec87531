"""Lists of which only some items are in a prompt."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from handoff_trace.analysis.detect.infer.ledger import Ledger
from handoff_trace.analysis.detect.infer.receivers import Receiver
from handoff_trace.analysis.detect.infer.sources import Origin, Sources
from handoff_trace.analysis.match.words import Haystack
from handoff_trace.model.findings import Write
from handoff_trace.model.payloads import Path, as_text, format_path, has_unknown, is_conversation, parts
from handoff_trace.spans.payload import Payload

_SAMPLE = 16


@dataclass(frozen=True, slots=True)
class ListCut:
    origin: Origin
    path: Path
    produced: list[Payload]
    kept: list[Payload]
    # The latest items of a history that several steps wrote, which programs keep on purpose.
    is_history: bool


class ListCuts:
    def __init__(self, sources: Sources, ledger: Ledger) -> None:
        self._sources, self._ledger = sources, ledger
        self._judged: set[tuple[int, str]] = set()
        # By the list's id; the list is kept so that its id is not used again.
        self._signatures: dict[int, tuple[list[Payload], list[str]]] = {}

    def at(self, receiver: Receiver) -> Iterator[ListCut]:
        whole: set[str] = set()
        partial, holds = [], receiver.everything.holds
        for origin, path, items in self._candidates(receiver):
            signatures = self._signatures_of(items)
            # Only a list whose start or end is here needs all of its items looked for.
            if not any(all(map(receiver.haystack.holds, end)) for end in (signatures[:2], signatures[-2:])):
                continue
            if (id(items), receiver.consumer.name) in self._judged or all(map(holds, signatures)):
                whole.update(signatures)
            else:
                partial.append((origin, path, items, signatures, list(map(holds, signatures))))
        for origin, path, items, signatures, present in partial:
            count = sum(present)
            if count < 2 or not (all(present[:count]) or all(present[-count:])):
                continue
            keep = slice(count) if present[0] else slice(-count, None)
            kept, lost = signatures[keep], [s for s, there in zip(signatures, present, strict=True) if not there]
            # A shorter list that is there whole is the choice of the step that made it.
            if whole.issuperset(kept) or sum(map(len, kept)) < 10 or not self._is_new(kept, lost, receiver):
                continue
            self._judged.add((id(items), receiver.consumer.name))
            whole.update(kept)
            writers = {source.origin.node.id for s in signatures if (source := self._sources.by_words.get(s))}
            # In a list that several steps added to, the producer is the one whose item is lost.
            if origin.write.producer is None and (maker := self._sources.by_words.get(lost[0])):
                origin = replace(origin, write=replace(maker.origin.write, value=origin.write.value))
            yield ListCut(origin, path, items, items[keep], is_history=not present[0] and len(writers) > 1)

    def _candidates(self, receiver: Receiver) -> Iterator[tuple[Origin, Path, list[Payload]]]:
        """The lists that the step was given, then those that any of the prompt's text comes from."""
        consumer = receiver.consumer
        for value in (*(handoff.seen for handoff in self._ledger.into(consumer.id)), consumer.input):
            for path, items in _lists(value, ()):
                yield Origin(Write(None, items), format_path(None, path), consumer), (), items
        lists = {}
        for text in receiver.haystack.texts:
            sightings = self._sources.sightings(text)
            for words in (*(words for words, _ in sightings.whole), *sightings.heads):
                if (source := self._sources.by_words[words]).within and not is_conversation(source.within[1]):
                    lists[id(source.within[1])] = (source.origin, *source.within)
        yield from lists.values()

    def _signatures_of(self, items: list[Payload]) -> list[str]:
        """The words that each item is known by: its longest text that no other item has. Empty if one has none."""
        if id(items) not in self._signatures:
            fold = self._sources.fold
            found = [{fold(part).words for _, part in parts(item) if isinstance(part, str)} for item in items]
            counts = Counter(words for item in found for words in item)
            signatures = [
                max((words for words in sorted(item) if counts[words] == 1 or len(item) == 1), key=len, default="")
                for item in found
            ]
            self._signatures[id(items)] = items, signatures if all(signatures) and not has_unknown(items) else []
        return self._signatures[id(items)][1]

    def _is_new(self, kept: list[str], lost: list[str], receiver: Receiver) -> bool:
        # An item that is there in part was cut itself, and is reported as a text.
        opening = lost[-1][:40]
        if len(lost[-1]) > 60 and receiver.haystack.contains(opening) and opening not in kept[0]:
            return False
        cut_here = receiver.given is not None and receiver.given.holds(lost[0])
        if any(report.consumer == receiver.consumer.name or not cut_here for report in self._ledger.reports(lost[0])):
            return False
        return not arrived_elsewhere(kept, lost, receiver)


def _lists(value: Payload, path: Path) -> Iterator[tuple[Path, list[Payload]]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _lists(item, (*path, name))
    elif isinstance(value, list) and len(value) > 1 and not is_conversation(value):
        yield path, value


def item_words(items: Sequence[Payload], sources: Sources) -> list[str]:
    """The longest text or number of each item."""
    leaves = ([as_text(part) for _, part in parts(item) if isinstance(part, str | int | float)] for item in items)
    return [sources.fold(max(found, key=len, default="")).words for found in leaves]


def arrived_elsewhere(kept: Sequence[str], lost: Sequence[str], receiver: Receiver) -> bool:
    """Whether the other items went to other batches, or the list is one that a loop works through."""
    for other in receiver.other_rounds():
        if other.holds(kept[0]) and other.holds(kept[-1]) and (other.holds(lost[0]) or other.holds(lost[-1])):
            return True
    near = receiver.neighbours(8 + 4 * len(lost) // len(kept))
    others: list[Haystack] = [r.haystack for r in near if not all(map(r.haystack.holds, (kept[0], kept[-1])))]
    sample = [*lost[:: max(len(lost) // _SAMPLE, 1)], lost[-1]]
    return all(any(haystack.holds(words) for haystack in others) for words in sample)
