"""Handoffs between the nodes of a graph that other instrumentation recorded, which shows no reads and no reducers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from handoff_trace.analysis.detect.changes import changes_between
from handoff_trace.analysis.detect.merges import merge_findings
from handoff_trace.analysis.detect.verdicts import Boundary, list_cut, verdicts
from handoff_trace.analysis.diff import Change, holds
from handoff_trace.model.findings import Finding, Handoff, Write
from handoff_trace.model.payloads import fingerprint, is_conversation
from handoff_trace.model.trace import Node, Step, Trace
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

# Shorter texts are the start of others by chance.
_TELLING = 12


def graph_handoffs(trace: Trace, found: list[Handoff]) -> list[Handoff]:
    nodes = [step for step in trace.steps if step.superstep is not None]
    if not nodes:
        return found
    graphs: dict[str, list[Step]] = {}
    for step in nodes:
        graphs.setdefault(step.parent_id or "", []).append(step)
    makers = _Makers(nodes)
    return found + [h for parent, steps in graphs.items() for h in _Graph(trace, parent, steps, makers).handoffs()]


def _state(value: Payload) -> dict[str, Payload]:
    return value if isinstance(value, dict) and not is_unknown(value) else {}


class _Makers:
    """Who first wrote each value, or item of a list. A subgraph's node ends before the subgraph returns it again."""

    def __init__(self, steps: list[Step]) -> None:
        self._first: dict[tuple[str, str], Step] = {}
        for step in sorted(steps, key=lambda step: step.end_ns or step.start_ns):
            for key, value in _state(step.output).items():
                given = _state(step.input).get(key)
                old = set(map(fingerprint, given)) if isinstance(given, list) and not step.input_is_late else set()
                for mark in map(fingerprint, [value, *(value if isinstance(value, list) else ())]):
                    if mark not in old and value != given:
                        self._first.setdefault((key, mark), step)

    def write(self, key: str, value: Payload) -> Write:
        step = self._first.get((key, fingerprint(value)))
        return Write(step.name, value, step.id) if step else Write(None, value)


class _Graph:
    def __init__(self, trace: Trace, parent_id: str, steps: list[Step], makers: _Makers) -> None:
        self._trace, self._makers, self._graph = trace, makers, trace.by_id.get(parent_id)
        ordered = sorted(steps, key=lambda step: step.superstep or 0)
        self._rounds = [list(steps) for _, steps in groupby(ordered, lambda step: step.superstep)]
        self._runs = Counter(step.name for step in steps)
        self._final = self._graph.output if self._graph else UNRECORDED
        self._keys_seen = {key for value in (*(step.input for step in steps), self._final) for key in _state(value)}
        self._states = [*(step.input for step in ordered[len(self._rounds[0]) :]), self._final]
        self._states_known = not any(map(is_unknown, self._states))

    def handoffs(self) -> Iterator[Handoff]:
        yield from self._entry()
        for place, writers in enumerate(self._rounds):
            readers = self._rounds[place + 1] if place + 1 < len(self._rounds) else []
            written: dict[str, list[Step]] = {}
            for step in writers:
                if isinstance(step.output, str) and step.input_is_late and self._vanished(step.output):
                    yield _dropped(Write(step.name, step.output, step.id), None, readers, "the graph's schema")
                for key in _state(step.output):
                    written.setdefault(key, []).append(step)
            for key, steps in written.items():
                yield from self._deliveries(key, steps, readers)

    def _vanished(self, value: Payload) -> bool:
        """Whether a value is in none of the later states. A state of one text may be recorded as that text."""
        known = bool(value) and not is_unknown(value) and self._states_known
        return known and not (isinstance(value, str) and any(holds(state, value.strip()) for state in self._states))

    def _entry(self) -> Iterator[Handoff]:
        """A subgraph's own span shows the state that it was offered; its nodes show what its schema let in."""
        inputs = [step.input for steps in self._rounds for step in steps]
        if self._graph is None or any(map(is_unknown, inputs)):
            return
        for key, value in _state(self._graph.input).items():
            write = self._makers.write(key, value)
            if write.producer and value and not any(key in _state(given) or holds(given, value) for given in inputs):
                yield _dropped(write, key, self._rounds[0], "the subgraph's schema")

    def _deliveries(self, key: str, steps: list[Step], readers: list[Step]) -> Iterator[Handoff]:
        writes = tuple(self._write(key, step) for step in steps)
        if key not in self._keys_seen:
            lost = (write for write in writes if self._vanished(write.value))
            yield from (_dropped(write, key, readers, "the graph's schema") for write in lost)
            return
        takers: list[Node] = list({step.name: step for step in readers if key in _state(step.input)}.values())
        if not readers and self._graph and key in _state(self._final):
            takers = [self._graph]
        for place, taker in enumerate(takers):
            seen = _state(taker.input if readers else self._final)[key]
            consumer = taker.name if readers else None
            boundary = Boundary(producer=None, consumer=consumer, key=key, inferred=True)
            shown, findings = writes, list[Finding]()
            if place == 0 and (fault := self._fault(boundary, steps, writes, taker, seen)):
                shown, findings = fault
            # A subgraph returns all of its state, which hands on only what its nodes changed.
            if findings or (readers and any(step.output[key] != _state(step.input).get(key) for step in steps)):
                yield Handoff(
                    id=f"{taker.id}:{key}",
                    writes=shown,
                    consumer=consumer,
                    consumer_id=taker.id if readers else None,
                    key=key,
                    seen=seen,
                    inferred=True,
                    findings=tuple(findings),
                )

    def _write(self, key: str, step: Step) -> Write:
        write = self._makers.write(key, step.output[key])
        maker = self._trace.by_id.get(write.span_id or "")
        inside = maker is not None and any(ancestor.id == step.id for ancestor in self._trace.ancestors(maker))
        return write if inside else Write(step.name, step.output[key], step.id)

    def _fault(
        self, boundary: Boundary, steps: list[Step], writes: tuple[Write, ...], taker: Node, seen: Payload
    ) -> tuple[tuple[Write, ...], list[Finding]] | None:
        key, step = boundary.key or "", steps[0]
        before: Payload = _state(step.input).get(key)
        if _doubles(step, before, step.output[key], seen) and not self._repeats_itself(key, step):
            write = replace(self._makers.write(key, before[0]), value=step.output[key])
            changes = [Change((place,), "duplicated", item, item) for place, item in enumerate(before)]
            boundary = replace(boundary, producer=write.producer, name=step.name)
            return (write,), verdicts(boundary, changes)
        if len(writes) > 1:
            fresh = [write for write in writes if write.value != before and not is_conversation(write.value)]
            # A node may take items out of a list before its input is recorded.
            emptied = (
                isinstance(taker, Step)
                and taker.input_is_late
                and isinstance(seen, list)
                and key in _state(taker.output)
            )
            return writes, [] if emptied else merge_findings(boundary, fresh, seen)
        # A node that shortens a value in every round is working through it.
        if not before or seen != step.output[key] or self._runs[step.name] > 1 or not boundary.consumer:
            return None
        write = self._makers.write(key, before)
        cuts = list(self._cuts(replace(boundary, producer=write.producer, name=step.name), step, taker, before, seen))
        return ((write,), cuts) if cuts else None

    def _repeats_itself(self, key: str, step: Step) -> bool:
        """A node in a loop that appends the same entry on each pass has not returned the list that it was given."""
        written = step.output[key]
        return written == step.input[key] and self._makers.write(key, written).producer == step.name

    def _cuts(self, boundary: Boundary, step: Step, taker: Node, before: Payload, seen: Payload) -> Iterator[Finding]:
        """What the step cut from a value as it wrote it back, at any depth."""
        replies = [call.reply for call in self._trace.calls_of(step)]
        for change in changes_between(before, seen):
            if change.kind != "truncated" or holds(taker.input, change.produced) or is_conversation(change.produced):
                continue
            if isinstance(change.produced, list):
                # Without the node's code, a slice cannot be told from a filter that kept one end.
                yield list_cut(boundary, change, loss=False)
            elif len(change.seen) >= _TELLING and not any(change.seen in reply for reply in replies):
                yield from (finding for finding in verdicts(boundary, [change]) if finding.kind == "truncated")


def _doubles(step: Step, before: Payload, written: Payload, seen: Payload) -> bool:
    """The node returned a list that it was given, and an appending reducer added that to itself."""
    if not (isinstance(before, list) and isinstance(written, list) and isinstance(seen, list) and before):
        return False
    returned_state = len(written) > len(before) or (len(step.output) > 1 and step.output.keys() >= step.input.keys())
    return returned_state and written[: len(before)] == before and seen[: 2 * len(before)] == before * 2


def _dropped(write: Write, key: str | None, readers: list[Step], culprit: str) -> Handoff:
    consumer = readers[0] if readers else None
    boundary = Boundary(producer=write.producer, consumer=consumer.name if consumer else None, inferred=True)
    (finding,) = verdicts(boundary, [Change((key,) if key else (), "dropped", write.value, UNRECORDED)])
    return Handoff(
        id=f"{consumer.id if consumer else ''}:{write.span_id}:{key or ''}",
        writes=(replace(write, value={key: write.value}) if key else write,),
        consumer=boundary.consumer,
        consumer_id=consumer.id if consumer else None,
        seen={} if key else "",
        boundary=culprit,
        inferred=True,
        findings=(replace(finding, severity="note", fix=f"If it is needed there, add its key to {culprit}."),),
    )
