"""Linking a plain step's arguments to the earlier outputs that they were taken from."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from handoff_trace.analysis.detect.changes import changes_between
from handoff_trace.analysis.detect.infer.arrivals import Arrivals
from handoff_trace.analysis.detect.infer.ledger import Ledger
from handoff_trace.analysis.detect.infer.list_cuts import arrived_elsewhere, item_words
from handoff_trace.analysis.detect.infer.receivers import Receiver, Receivers
from handoff_trace.analysis.detect.infer.sources import Origin, Source
from handoff_trace.analysis.detect.infer.text_cuts import TextCut
from handoff_trace.analysis.detect.verdicts import Boundary, verdicts
from handoff_trace.analysis.diff import Change, find_cut, format_path, holds, size
from handoff_trace.analysis.diff.excerpts import Excerpt, Match
from handoff_trace.model.findings import Handoff, Write
from handoff_trace.model.payloads import Path, fingerprint, has_unknown, is_message
from handoff_trace.model.trace import Crossing, Node, Step
from handoff_trace.spans.masks import is_alnum
from handoff_trace.spans.payload import Payload, is_unknown

# Values shorter than this, as JSON, are equal by chance.
_TELLING = 12
_DEPTH, _MOST_LINKS = 2, 20


class Arguments:
    def __init__(self, receivers: Receivers, ledger: Ledger, arrivals: Arrivals) -> None:
        self._receivers, self._ledger, self._arrivals = receivers, ledger, arrivals
        self._values: dict[str, Origin] = {}
        # A list by each of its items, and a mapping by each of its entries.
        self._containers: dict[tuple[str | None, str], Origin] = {}
        self._items: dict[Origin, set[str]] = {}
        self._makers: Counter[str] = Counter()
        # The latest output under each parent.
        self._previous: dict[str | None, Origin] = {}
        self._declared = {fingerprint(node.output) for node in receivers.trace.nodes if isinstance(node, Crossing)}

    def add(self, write: Write, node: Node) -> None:
        given = {fingerprint(part) for _, part in _shallow(node.input, _DEPTH + 1)} if write.producer else set()
        for path, part in _shallow(write.value, _DEPTH):
            output, mark = Origin(replace(write, value=part), format_path(None, path), node), fingerprint(part)
            known = self._values.get(mark)
            # What a step merely returns from a step inside it, or keeps from its input, stays its first maker's.
            inner = known is not None and known.write.producer is not None and known.node.start_ns > node.start_ns
            if known and (
                write.producer is None or (path and mark in given) or (inner and self._is_inside(known, node))
            ):
                output = known
            else:
                self._values[mark] = output
                self._makers[mark] += mark not in given
                # A step's arguments are not a mapping that anything hands on.
                if path or write.producer or not isinstance(node, Step) or isinstance(part, list):
                    self._containers.update(((name, fingerprint(item)), output) for name, item in _entries(part))
            if not path and write.producer:
                self._previous[node.parent_id] = output

    def link(self, step: Step) -> None:
        receiver = self._receivers.of(step)
        named = isinstance(step.input, dict) and not is_unknown(step.input) and not is_message(step.input)
        previous = self._previous.get(step.parent_id)
        if fingerprint(step.input) in self._declared:
            return
        # Arguments spread from a mapping, or the mapping itself given to a block.
        output = self._mapping(step.input, previous) if named else None
        linked = output.write.value if output and output.write.producer else {}
        if output and linked and (len(linked.keys() & step.input) > 1 or step.reads or linked == step.input):
            self._record(receiver, output, {name: step.input[name] for name in linked if name in step.input})
        else:
            linked = {}
        for name, value in step.input.items() if named else [(None, step.input)]:
            if name not in linked and not is_unknown(value) and fingerprint(value) not in self._declared:
                for output, seen in self._links(value, previous, receiver):
                    self._record(receiver, output, seen)

    def _links(self, value: Payload, previous: Origin | None, receiver: Receiver) -> Iterator[tuple[Origin, Payload]]:
        mark = fingerprint(value)
        if previous and value and value is not True and fingerprint(previous.write.value) == mark:
            yield previous, value
        elif len(mark) >= _TELLING and mark in self._values and not has_unknown(value):
            yield self._values[mark], value
        elif isinstance(value, list):
            yield from self._lists(value, previous)
        elif isinstance(value, dict) and (output := self._mapping(value, previous)):
            yield output, value
        elif isinstance(value, dict):
            for item in value.values():
                yield from self._links(item, None, receiver)
        elif isinstance(value, str) and previous:
            self._short_cut(value, previous, receiver)

    def _lists(self, items: list[Payload], previous: Origin | None) -> Iterator[tuple[Origin, Payload]]:
        marks = list(map(fingerprint, items))
        owners = [self._containers.get((None, mark)) for mark in marks]
        for owner in list(dict.fromkeys(filter(None, owners)))[:_MOST_LINKS]:
            if owner not in self._items:
                self._items[owner] = set(map(fingerprint, owner.write.value))
            own, whole = self._items[owner], owner.write.value
            shared = [mark for mark in marks if mark in own]
            if sum(map(len, shared)) >= _TELLING or (owner is previous and len(shared) == len(marks) > 1):
                # Items that another step made are that step's handoff.
                seen = [i for i, m, o in zip(items, marks, owners, strict=True) if m in own or o is None]
                is_batch = len(set(shared)) == len(seen) and whole[0] not in seen and whole[-1] not in seen
                yield _narrowed(owner, seen) if is_batch else owner, seen
        # One result from each of several steps, gathered into a list.
        gathered = (
            self._values.get(m) for m, owner in zip(marks, owners, strict=True) if not owner and len(m) >= _TELLING
        )
        for output, count in Counter(filter(None, gathered)).items():
            value = output.write.value
            yield (output, value) if count == 1 else (_narrowed(output, [value]), [value] * count)

    def _mapping(self, mapping: dict[str, Payload], previous: Origin | None) -> Origin | None:
        """The earlier mapping that agrees with this one in more than it differs."""
        marks = {name: fingerprint(item) for name, item in mapping.items()}
        owners = Counter(filter(None, map(self._containers.get, marks.items())))
        best, most = None, _TELLING - 1
        for owner in filter(None, [previous, *(owner for owner, _ in owners.most_common(3))]):
            value = owner.write.value
            if not isinstance(value, dict) or is_unknown(value):
                continue
            shared = [name for name in marks if name in value and not has_unknown(mapping[name])]
            equal = [name for name in shared if value[name] == mapping[name]]
            weight = sum(len(marks[name]) for name in equal) + (_TELLING if owner is previous and len(equal) > 1 else 0)
            if weight > most and 2 * len(equal) >= len(shared):
                best, most = owner, weight
        return best

    def _short_cut(self, text: str, previous: Origin, receiver: Receiver) -> None:
        """A cut with too few words to be found by them, from the output just before."""
        produced, fold = previous.write.value, self._receivers.sources.fold
        if not isinstance(produced, str) or len(text) < (8 if " " in produced else 24) or text.count(" ") > 4:
            return
        cut = find_cut(produced, text)
        if cut and cut.kept in ("head", "tail"):
            edge = cut.ranges[0][1 if cut.kept == "head" else 0]
            if is_alnum(produced[edge - 1 : edge + 1]) or cut.chars < len(text):
                source = Source(previous, (), fold(produced), "code", 0)
                found = TextCut(source, Excerpt(cut, "certain", text), Match(0, 0), passed_on=False)
                if self._arrivals.text_cuts.is_new(found, receiver, fold(text)):
                    self._arrivals.record(receiver, [found])

    def _record(self, receiver: Receiver, output: Origin, seen: Payload) -> None:
        step, write = receiver.step, output.write
        assert step is not None
        changes = changes_between(write.value, seen)
        doubled = [change for change in changes if change.kind == "duplicated"]
        changes = [change for change in changes if self._counts(change, len(doubled), receiver)]
        boundary = Boundary(
            producer=write.producer, consumer=step.name, key=output.key, reads=step.reads, inferred=True
        )
        findings = verdicts(boundary, changes)
        # Every step may be given the run's input; that is a handoff only where some of it is lost.
        if write.producer is None and not any(finding.is_loss for finding in findings):
            return
        # A batch or a selection was meant to hold only its own items.
        if not findings and isinstance(seen, list) and isinstance(write.value, list) and len(seen) < len(write.value):
            write = replace(write, value=seen)
        self._ledger.add(
            Handoff(
                id=f"{step.id}:{output.node.id}:{output.key or ''}",
                writes=(write,),
                consumer=step.name,
                consumer_id=step.id,
                key=output.key,
                seen=seen,
                source=step.source,
                inferred=True,
                findings=tuple(findings),
            )
        )

    def _counts(self, change: Change, doubled: int, receiver: Receiver) -> bool:
        """Callers rewrite and reuse values freely, so an inferred link reports less than a declared one."""
        produced, seen, given = change.produced, change.seen, receiver.consumer.input
        if receiver.step and receiver.step.input_is_late:
            return False
        if change.kind == "duplicated":
            telling = doubled > 1 or ((size(produced) or 0) >= 2 * _TELLING and not is_message(produced))
            return telling and (size(produced) or 0) > 3 and self._makers[fingerprint(produced)] < 2
        if change.kind == "dropped":
            name = change.path[-1] if change.path else None
            elsewhere = (size(produced) or 0) >= _TELLING and holds(given, produced)
            return isinstance(name, str) and not elsewhere and produced not in (None, "", [], {})
        if change.kind == "truncated" and isinstance(produced, list):
            lost = produced[len(seen) :] if produced[: len(seen)] == seen else produced[: -len(seen)]
            sources = self._receivers.sources
            kept, missing = item_words(seen, sources), item_words(lost, sources)
            return not all(map(receiver.haystack.holds, missing)) and not arrived_elsewhere(kept, missing, receiver)
        # Cut texts are found, and told from chunks, by their words.
        return False

    def _is_inside(self, output: Origin, node: Node) -> bool:
        return any(ancestor is node for ancestor in self._receivers.trace.ancestors(output.node))


def _narrowed(output: Origin, value: Payload) -> Origin:
    return replace(output, write=replace(output.write, value=value))


def _entries(value: Payload) -> Iterable[tuple[str | None, Payload]]:
    if isinstance(value, list):
        return ((None, item) for item in value)
    return value.items() if isinstance(value, dict) else ()


def _shallow(value: Payload, depth: int, path: Path = ()) -> Iterator[tuple[Path, Payload]]:
    if is_unknown(value):
        return
    yield path, value
    if depth and isinstance(value, dict | list) and not is_message(value):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _shallow(item, depth - 1, (*path, name))
