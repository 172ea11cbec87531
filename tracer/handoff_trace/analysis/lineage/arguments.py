"""Linking a plain step's arguments to the earlier outputs that they were taken from."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from handoff_trace.analysis.lineage.fates import Fate, Route, fate_of
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.links import Links
from handoff_trace.analysis.lineage.places import is_in_graph
from handoff_trace.analysis.match import Change
from handoff_trace.analysis.match.changes import changes_between
from handoff_trace.analysis.match.index import SHORTEST
from handoff_trace.model.findings import Handoff, Write
from handoff_trace.model.payloads import (
    Path,
    fingerprint,
    format_path,
    has_unknown,
    holds,
    is_conversation,
    is_message,
    size,
)
from handoff_trace.model.trace import Crossing, Node, Step, Tool, Trace
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

_DEPTH, _MOST_LINKS = 2, 20


@dataclass(frozen=True, eq=False)
class _Output:
    """One output, or one key or item of it."""

    write: Write
    key: str | None
    node: Node


def argument_fates(flow: Flow, links: Links) -> list[Fate]:
    """Link each argument by its structure, and give the keys dropped and the items doubled. Cuts are not its job."""
    trace = flow.trace
    # A text that is the run's input, or that crossed a declared handoff, needs no link.
    explained = [trace.root.input, *(node.output for node in trace.nodes[:50] if isinstance(node, Crossing))]
    if all(isinstance(step.input, str) and step.input in explained for step in trace.steps if _takes_arguments(step)):
        return []
    arguments = _Arguments(trace, links)
    for starting, node in flow.events:
        maker = node if isinstance(node, Step) else trace.step_of(node) or node
        if starting and isinstance(node, Step) and _takes_arguments(node):
            arguments.link(node)
            arguments.add(Write(None, node.input), node)
        elif starting and type(node) is Node:
            arguments.add(Write(None, node.input), node)
        elif not starting and isinstance(node, Step | Tool) and not (isinstance(node, Step) and node.role == "parser"):
            arguments.add(Write(maker.name, node.output, maker.id), node)
    return arguments.fates


def _takes_arguments(step: Step) -> bool:
    given = not step.input_is_prompt and step.input is not UNRECORDED
    return given and not is_in_graph(step) and step.role not in ("parser", "container")


class _Arguments:
    def __init__(self, trace: Trace, links: Links) -> None:
        self._trace, self._handoffs = trace, links
        self.fates: list[Fate] = []
        self._values: dict[str, _Output] = {}
        # A list by each of its items, and a mapping by each of its entries.
        self._containers: dict[tuple[str | None, str], _Output] = {}
        self._items: dict[_Output, set[str]] = {}
        self._makers: Counter[str] = Counter()
        # The latest output under each parent.
        self._previous: dict[str | None, _Output] = {}
        self._declared = {fingerprint(node.output) for node in trace.nodes if isinstance(node, Crossing)}

    def add(self, write: Write, node: Node) -> None:
        given = {fingerprint(part) for _, part in _shallow(node.input, _DEPTH + 1)} if write.producer else set()
        for path, part in _shallow(write.value, _DEPTH):
            output, mark = _Output(replace(write, value=part), format_path(None, path), node), fingerprint(part)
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
        named = isinstance(step.input, dict) and not is_unknown(step.input) and not is_message(step.input)
        previous = self._previous.get(step.parent_id)
        if fingerprint(step.input) in self._declared:
            return
        # Arguments spread from a mapping, or the mapping itself given to a block.
        output = self._mapping(step.input, previous) if named else None
        linked = output.write.value if output and output.write.producer else {}
        if output and linked and (len(linked.keys() & step.input) > 1 or step.reads or linked == step.input):
            self._record(step, output, {name: step.input[name] for name in linked if name in step.input})
        else:
            linked = {}
        for name, value in step.input.items() if named else [(None, step.input)]:
            if name not in linked and not is_unknown(value) and fingerprint(value) not in self._declared:
                for output, seen in self._links(value, previous):
                    self._record(step, output, seen)

    def _links(self, value: Payload, previous: _Output | None) -> Iterator[tuple[_Output, Payload]]:
        mark = fingerprint(value)
        if previous and value and value is not True and fingerprint(previous.write.value) == mark:
            yield previous, value
        elif len(mark) >= SHORTEST and mark in self._values and not has_unknown(value):
            yield self._values[mark], value
        elif isinstance(value, list):
            yield from self._lists(value, previous)
        elif isinstance(value, dict) and (output := self._mapping(value, previous)):
            yield output, value
        elif isinstance(value, dict):
            for item in value.values():
                yield from self._links(item, None)

    def _lists(self, items: list[Payload], previous: _Output | None) -> Iterator[tuple[_Output, Payload]]:
        marks = list(map(fingerprint, items))
        owners = [self._containers.get((None, mark)) for mark in marks]
        for owner in list(dict.fromkeys(filter(None, owners)))[:_MOST_LINKS]:
            if owner not in self._items:
                self._items[owner] = set(map(fingerprint, owner.write.value))
            own, whole = self._items[owner], owner.write.value
            shared = [mark for mark in marks if mark in own]
            if sum(map(len, shared)) >= SHORTEST or (owner is previous and len(shared) == len(marks) > 1):
                # Items that another step made are that step's handoff.
                seen = [i for i, m, o in zip(items, marks, owners, strict=True) if m in own or o is None]
                is_batch = len(set(shared)) == len(seen) and whole[0] not in seen and whole[-1] not in seen
                yield _narrowed(owner, seen) if is_batch else owner, seen
        # One result from each of several steps, gathered into a list.
        gathered = (
            self._values.get(m) for m, owner in zip(marks, owners, strict=True) if not owner and len(m) >= SHORTEST
        )
        for output, count in Counter(filter(None, gathered)).items():
            value = output.write.value
            yield (output, value) if count == 1 else (_narrowed(output, [value]), [value] * count)

    def _mapping(self, mapping: dict[str, Payload], previous: _Output | None) -> _Output | None:
        """The earlier mapping that agrees with this one in more than it differs."""
        marks = {name: fingerprint(item) for name, item in mapping.items()}
        owners = Counter(filter(None, map(self._containers.get, marks.items())))
        best, most = None, SHORTEST - 1
        for owner in filter(None, [previous, *(owner for owner, _ in owners.most_common(3))]):
            value = owner.write.value
            if not isinstance(value, dict) or is_unknown(value):
                continue
            shared = [name for name in marks if name in value and not has_unknown(mapping[name])]
            equal = [name for name in shared if value[name] == mapping[name]]
            weight = sum(len(marks[name]) for name in equal) + (SHORTEST if owner is previous and len(equal) > 1 else 0)
            if weight > most and 2 * len(equal) >= len(shared):
                best, most = owner, weight
        return best

    def _record(self, step: Step, output: _Output, seen: Payload) -> None:
        write = output.write
        changes = changes_between(write.value, seen)
        doubled = sum(change.kind == "duplicated" for change in changes)
        changes = [change for change in changes if self._counts(change, doubled, step)]
        # Every step may be given the run's input; that is a handoff only where a step went without some of it.
        if write.producer is None and not any(
            c.kind == "duplicated" or (*c.path, None)[0] in (step.reads or ()) for c in changes
        ):
            return
        # A batch or a selection was meant to hold only its own items, and a cut has a handoff of its own.
        if not changes and isinstance(seen, list) and isinstance(write.value, list) and len(seen) < len(write.value):
            write = replace(write, value=seen)
        handoff = Handoff(
            id=f"{step.id}:{output.node.id}:{output.key or ''}",
            writes=(write,),
            consumer=step.name,
            consumer_id=step.id,
            key=output.key,
            seen=seen,
            source=step.source,
            inferred=True,
        )
        caller = self._trace.step_of(step)
        route = Route(
            handoff_id=self._handoffs.add(handoff, into_step=True),
            producer=write.producer,
            consumer=step.name,
            key=output.key,
            step=caller.name if caller else None,
            source=self._handoffs.source_in(caller or step, None),
        )
        self.fates += [fate_of(change, route, step.reads) for change in changes]

    def _counts(self, change: Change, doubled: int, step: Step) -> bool:
        """Callers rewrite and reuse values freely, so an inferred link reports less than a declared one."""
        produced = change.produced
        if step.input_is_late:
            return False
        if change.kind == "duplicated":
            telling = doubled > 1 or ((size(produced) or 0) >= 2 * SHORTEST and not is_message(produced))
            return telling and (size(produced) or 0) > 3 and self._makers[fingerprint(produced)] < 2
        if change.kind == "truncated":
            return is_conversation(produced) and len(change.seen) > 1
        if change.kind != "dropped" or not change.path or not isinstance(change.path[-1], str):
            return False
        elsewhere = (size(produced) or 0) >= SHORTEST and holds(step.input, produced)
        return not elsewhere and produced not in (None, "", [], {})

    def _is_inside(self, output: _Output, node: Node) -> bool:
        return any(ancestor is node for ancestor in self._trace.ancestors(output.node))


def _narrowed(output: _Output, value: Payload) -> _Output:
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
