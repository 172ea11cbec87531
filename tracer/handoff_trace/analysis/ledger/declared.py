"""Handoffs whose two sides are known to be one value: those that the program declared, and a step's arguments."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.gaps import Gap, Route
from handoff_trace.analysis.ledger.handoffs import Handoffs
from handoff_trace.analysis.match.changes import changes_between
from handoff_trace.analysis.match.cuts import Cut, ends_sentence, find_cut
from handoff_trace.analysis.match.index import SHORTEST
from handoff_trace.analysis.match.structure import Change, compare
from handoff_trace.analysis.match.units import is_unit
from handoff_trace.model.findings import Handoff, Remnant, Write
from handoff_trace.model.payloads import (
    as_text,
    fingerprint,
    has_unknown,
    holds,
    is_conversation,
    is_message,
    size,
    texts,
)
from handoff_trace.model.trace import Crossing, Node, Step, Trace
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

# A step that is not named is looked for among this many before or after the handoff.
_NEARBY = 64
_EMPTY: tuple[Payload, ...] = (None, "", [], {})


@dataclass(eq=False)
class Crossed(Gap):
    handoff: Handoff
    # The handoff's span, or the step whose argument it is.
    node: Node
    write: Write

    @property
    def is_filter(self) -> bool:
        return isinstance(self.node, Crossing) and self.node.intended

    def _route(self, **fields: Payload) -> Route:
        around, is_declared = self.flow.trace.step_of(self.node), isinstance(self.node, Crossing)
        return Route(
            handoff=self.handoff,
            producer=self.write.producer,
            consumer=self.handoff.consumer,
            key=self.handoff.key,
            basis="declared" if is_declared else "matched",
            step=around.name if around else None,
            source=self.node.source if is_declared else self.flow.source_in(around or self.node),
            **fields,
        )


@dataclass(eq=False)
class Changed(Crossed):
    change: Change
    # The keys that the consumer asked for.
    reads: tuple[str, ...] | None

    @cached_property
    def route(self) -> Route:
        change, cut = self.change, self.cut
        produced, seen = change.produced, change.seen
        lost: Sequence[Payload] = [produced] if change.kind == "dropped" else []
        if cut:
            lost = cut.lost(produced)
        elif change.kind == "truncated" and isinstance(produced, list):
            lost = produced[len(seen) :] if produced[: len(seen)] == seen else produced[: -len(seen)]
        return self._route(
            path=change.path,
            produced=produced,
            seen_chars=cut.chars if cut else 0 if seen is UNRECORDED else size(seen),
            lost=lost,
            remnants=(Remnant(seen, produced),) if cut else (),
        )

    @cached_property
    def cut(self) -> Cut | None:
        produced = self.change.produced
        is_text = self.change.kind == "truncated" and isinstance(produced, str)
        if not is_text or not (cut := find_cut(produced, self.change.seen)):
            return None
        is_slice = cut.kept == "middle" and not ends_sentence(produced, cut.ranges[0][1])
        return cut if cut.sign(produced) != "unit" or (is_slice and not is_unit(produced, *cut.ranges[0])) else None

    @property
    def is_shorter_history(self) -> bool:
        return self.change.kind == "truncated" and is_conversation(self.change.produced)

    @property
    def was_asked_for(self) -> bool | None:
        """None where the trace cannot say. An item missing from a list that was read may have been filtered out."""
        path = self.change.path
        if self.reads is None or not all(isinstance(part, str) for part in path):
            return None
        return path[0] in self.reads and (len(path) == 1 or None)


@dataclass(eq=False)
class Outvoted(Crossed):
    """Several writes became one value, which holds those of `winners` and not this one."""

    winners: Sequence[str | None]

    @cached_property
    def route(self) -> Route:
        return self._route(produced=self.write.value, lost=(self.write.value,))

    @property
    def was_computed(self) -> bool:
        return not self.winners or type(self.write.value) in (int, float)


def declared(flow: Flow, handoffs: Handoffs) -> Iterator[Gap]:
    crossings = [node for node in flow.trace.nodes if isinstance(node, Crossing)]
    steps = _Steps(flow.trace)
    for crossing in crossings:
        writes = steps.writes(crossing)
        step = steps.consumer(crossing, writes)
        handoff = Handoff(
            id=crossing.id,
            writes=writes,
            consumer=crossing.consumer or (step.name if step else None),
            consumer_id=step.id if step else None,
            key=crossing.key,
            seen=crossing.output,
            boundary=crossing.boundary,
            source=crossing.source,
        )
        handoffs.add([handoff])
        if len(writes) > 1:
            yield from _outvoted(flow, handoff, crossing)
        for change in changes_between(writes[0].value, crossing.output) if len(writes) == 1 else ():
            yield Changed(flow, handoff, crossing, writes[0], change, step.reads if step else None)


def arguments(flow: Flow, handoffs: Handoffs) -> Iterator[Gap]:
    """A mapping or list that one step returned and the next was given: the keys dropped from it, the items doubled."""
    previous: dict[str | None, Step] = {}
    made = Counter[str]()
    for step in flow.trace.steps:
        before = previous.get(step.parent_id)
        if step.role in ("parser", "container") or step.is_in_graph:
            continue
        previous[step.parent_id] = step
        if before and (before.end_ns or step.start_ns + 1) <= step.start_ns and not handoffs.into(step):
            yield from _passed(flow, handoffs, before, step, made)
        given = set(texts(step.input)) if isinstance(step.output, list | str) else set()
        made.update(set(texts(step.output)) - given if isinstance(step.output, list | str) else ())


def _passed(flow: Flow, handoffs: Handoffs, before: Step, step: Step, made: Counter[str]) -> Iterator[Gap]:
    if (seen := _argument_from(before.output, step)) is None:
        return
    write = Write(before.name, before.output, before.id)
    handoff = Handoff(
        id=f"{step.id}:{before.id}:",
        writes=(write,),
        consumer=step.name,
        consumer_id=step.id,
        seen=seen,
        source=step.source,
        inferred=True,
    )
    handoffs.add([handoff])
    for change in changes_between(before.output, seen):
        item = change.produced
        is_double = change.kind == "duplicated" and isinstance(item, str) and made[item] == 1 and flow.telling(item)
        if is_double or _is_a_lost_key(change, step.input) or (change.kind == "truncated" and is_conversation(item)):
            yield Changed(flow, handoff, step, write, change, step.reads)


def _argument_from(produced: Payload, step: Step) -> Payload:
    """What stands for that output in the step's input, or None."""
    given = step.input
    if step.input_is_prompt or step.input_is_late or is_unknown(given) or is_unknown(produced) or not produced:
        return None
    options = [*given.values(), given] if isinstance(given, dict) and not is_message(given) else [given]
    seen = next((option for option in options if _agrees(produced, option)), None)
    if seen is given and isinstance(given, dict):
        return {name: given[name] for name in produced if name in given}
    return seen


def _is_a_lost_key(change: Change, given: Payload) -> bool:
    item, path = change.produced, change.path
    is_key = change.kind == "dropped" and bool(path) and isinstance(path[-1], str) and item not in _EMPTY
    return is_key and not ((size(item) or 0) >= SHORTEST and holds(given, item))


def _agrees(produced: Payload, given: Payload) -> bool:
    """Whether the argument is that output: equal, a list that holds all of it, or a mapping that mostly agrees."""
    if isinstance(produced, dict) and isinstance(given, dict):
        shared = [name for name in given if name in produced and not has_unknown(given[name])]
        equal = [given[name] for name in shared if produced[name] == given[name]]
        return 2 * len(equal) >= len(shared) and (len(equal) > 1 or len(as_text(equal)) > SHORTEST)
    if isinstance(produced, list) and isinstance(given, list):
        is_latest = is_conversation(given) and produced[-len(given) :] == given
        return is_latest or set(map(fingerprint, produced)) <= set(map(fingerprint, given))
    return bool(produced == given) and produced is not True


def _outvoted(flow: Flow, handoff: Handoff, crossing: Crossing) -> Iterator[Gap]:
    stands = _standing_in(flow, crossing.output)
    written = [(write, stands(write.value)) for write in handoff.writes if write.value not in _EMPTY]
    winners = [write.producer for write, is_there in written if is_there]
    for write, is_there in () if has_unknown(crossing.output) else written:
        if not is_there and not has_unknown(write.value):
            yield Outvoted(flow, handoff, crossing, write, winners)


def _standing_in(flow: Flow, seen: Payload) -> Callable[[Payload], bool]:
    items, words = set(map(fingerprint, seen)) if isinstance(seen, list) else set(), flow.search(texts(seen))

    def stands(value: Payload) -> bool:
        if fingerprint(value) in items or (isinstance(value, str) and words.holds(flow.words(value).words)):
            return True
        if isinstance(value, list):
            return all(map(stands, value))
        return holds(seen, value) or (isinstance(value, dict) and all(c.kind == "added" for c in compare(value, seen)))

    return stands


class _Steps:
    """The steps at the two ends of a declared handoff."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._named: dict[str | None, list[Step]] = {None: list(trace.steps)}
        for step in trace.steps:
            self._named.setdefault(step.name, []).append(step)

    def writes(self, crossing: Crossing) -> tuple[Write, ...]:
        if names := crossing.producers:
            is_listed = len(names) > 1 and isinstance(crossing.input, list) and len(crossing.input) == len(names)
            values = crossing.input if is_listed else [crossing.input] * len(names)
            return tuple(self._write(crossing, name, value) for name, value in zip(names, values, strict=True))
        step = self._unnamed_producer(crossing)
        return (Write(step.name, crossing.input, step.id) if step else Write(None, crossing.input),)

    def _unnamed_producer(self, crossing: Crossing) -> Step | None:
        ended = [step for step in self._before(crossing) if (step.end_ns or crossing.start_ns + 1) <= crossing.start_ns]
        step = next((step for step in ended if holds(step.output, crossing.input)), None)
        if step or holds(self._trace.root.input, crossing.input):
            return step
        around = self._trace.step_of(crossing)
        return around if around and around.name != crossing.consumer else next(iter(ended), None)

    def consumer(self, crossing: Crossing, writes: tuple[Write, ...]) -> Step | None:
        around = self._trace.step_of(crossing)
        if around and around.name == crossing.consumer:
            return around
        steps = self._named.get(crossing.consumer or None, [])
        place = bisect_left(steps, crossing.start_ns, key=lambda step: step.start_ns)
        later = steps[place : place + _NEARBY]
        if fed := next((step for step in later if holds(step.input, crossing.output)), None):
            return fed
        if around and not crossing.consumer and all(write.span_id != around.id for write in writes):
            return around
        return next(iter(later), None)

    def _write(self, crossing: Crossing, name: str, value: Payload) -> Write:
        """Of parallel steps with one name, it is the one that gave this value."""
        namesakes = self._before(crossing, name)
        givers = (step for step in namesakes if len(namesakes) == 1 or holds(step.output, value))
        maker = next(givers, next(iter(namesakes), None))
        return Write(name, value, maker.id if maker else None)

    def _before(self, node: Node, name: str | None = None) -> list[Step]:
        """The latest first."""
        steps = self._named.get(name, [])
        place = bisect_right(steps, node.start_ns, key=lambda step: step.start_ns)
        return steps[max(place - _NEARBY, 0) : place][::-1]
