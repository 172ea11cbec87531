"""The flow of a trace or a run: how much of what each producer made reached each consumer. It sums up ledgers."""

import bisect
import copy
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from operator import attrgetter
from typing import Any, Self

from handoff_trace.analysis.match.cuts import gaps
from handoff_trace.model.faults import without_positions
from handoff_trace.model.findings import Analysis, Finding
from handoff_trace.model.ledger import PHRASE, Edge, Range, Stretch, Value, ValueKind
from handoff_trace.model.trace import Call, Tool, Trace
from handoff_trace.spans.payload import UNRECORDED, is_unknown

# Steps that are named after their data can make millions of pairs. Past this many, only pairs with an edge are counted.
_MOST_PAIRS = 10_000
# So many replies are enough to tell whether a model repeats itself.
_REPLIES_KEPT = 48
SENTENCES_KEPT = 32
# A mapping with more keys than this is keyed by its data. A shorter text than that may be in any prompt.
_MOST_FIELDS, _LEAST_FIELD_CHARS = 64, 20
_SENTENCE = re.compile(rb'[^.\n"\\]{20,}')
# A sentence, or a name or a cell of data. Numbers are left out, since they count pages and rounds, or tell the time.
_PIECE = re.compile(rb'[^.\n"\\]{8,}')
_DIGITS = b"0123456789"
_LONG_NUMBER = re.compile(r"\d\d{3,}")
_TEXT = attrgetter("text")
# By the text of a message, where the values in it came from.
_Stretches = Mapping[str, Sequence[Stretch]]
# The name of the run's answer among the consumers.
ANSWER = ""


@dataclass(slots=True)
class Supply:
    """The values of one kind and key that one producer made, such as a planner's replies."""

    producer: str | None
    kind: ValueKind
    key: str | None
    values: int = 0
    chars: int = 0
    # The values with a unit that is unaccounted for, and a trace that has one.
    unaccounted: int = 0
    example: str | None = None
    # For results, and texts that only a prompt shows: the lowest checksums of their sentences, as a sample of them.
    sentences: tuple[int, ...] = ()
    # For results: a checksum of the tool calls that led to them. Two runs that agree on it asked for the same things.
    asked: int = 0

    def __iadd__(self, other: "Supply") -> Self:
        self.values += other.values
        self.chars += other.chars
        self.unaccounted += other.unaccounted
        self.example = self.example or other.example
        self.sentences = _sample(self.sentences, other.sentences)
        self.asked = (self.asked + other.asked) % 2**32
        return self


@dataclass(slots=True)
class Consumer:
    calls: int = 0
    # The characters of all its prompts, and the tokens of its longest reply.
    chars: int = 0
    most_tokens: int = 0
    # Its own text is the part of its prompts that no model wrote. These are its characters, those of them that are
    # known to be the program's wording, and the lowest checksums of the other pieces. A system message in which no
    # wording is known may be all wording, and gives no pieces.
    own_chars: int = 0
    wording_chars: int = 0
    own_pieces: tuple[int, ...] = ()
    # By supply, the values that it could have got: those made before it last ran in their trace.
    offered: dict[str, int] = field(default_factory=dict)
    # By a checksum of its code, each watched operation on the way to its prompts. Its "file:line" and that code are
    # given if it took something away, and is neither a loss nor accepted.
    operations: dict[int, tuple[str, str] | None] = field(default_factory=dict)

    def __iadd__(self, other: "Consumer") -> Self:
        self.calls += other.calls
        self.chars += other.chars
        self.own_chars += other.own_chars
        self.wording_chars += other.wording_chars
        self.own_pieces = _sample(self.own_pieces, other.own_pieces)
        self.most_tokens = max(self.most_tokens, other.most_tokens)
        for name, count in other.offered.items():
            self.offered[name] = self.offered.get(name, 0) + count
        for number, place in other.operations.items():
            self.operations[number] = self.operations.get(number) or place
        return self


@dataclass(slots=True)
class Route:
    """What of a supply came to a consumer. To a consumer that calls a model, only what is in a prompt has arrived."""

    supply: str
    consumer: str
    # The values with any edge to it, those of which some arrived, and the sums of their shares and characters.
    edges: int = 0
    reached: int = 0
    arrived: float = 0.0
    chars: int = 0
    # The sum of the shares whose loss the user accepted.
    accepted: float = 0.0
    # Where it made several calls, the characters in its prompts, counted again for each. A window lowers only this.
    prompted: int = 0
    # The values that had a loss on the way, and the sum of their shares.
    lossy: int = 0
    lossy_arrived: float = 0.0
    # Some of the values came from earlier turns of a conversation.
    carried: bool = False
    # By the name of a field of those values, such as "hits[].title": how often it was there, and how often it arrived.
    fields: dict[str, tuple[int, int]] = field(default_factory=dict)
    # The trace with the worst edge, which is first whether it is free of loss and then its share.
    example: str = ""
    worst: tuple[bool, float] = (True, math.inf)

    def __iadd__(self, other: "Route") -> Self:
        self.edges += other.edges
        self.reached += other.reached
        self.arrived += other.arrived
        self.chars += other.chars
        self.accepted += other.accepted
        self.prompted += other.prompted
        self.lossy += other.lossy
        self.carried |= other.carried
        self.lossy_arrived += other.lossy_arrived
        if other.worst < self.worst:
            self.example, self.worst = other.example, other.worst
        for name, counts in other.fields.items():
            self.note_field(name, *counts)
        return self

    def note_field(self, name: str, made: int, arrived: int) -> None:
        if name in self.fields or len(self.fields) < _MOST_FIELDS:
            before = self.fields.get(name, (0, 0))
            self.fields[name] = before[0] + made, before[1] + arrived


@dataclass(slots=True)
class Flow:
    """Each table is in order of first appearance, by names that are the same in every trace and run."""

    supplies: dict[str, Supply] = field(default_factory=dict)
    consumers: dict[str, Consumer] = field(default_factory=dict)
    routes: dict[str, Route] = field(default_factory=dict)
    # Checksums of prompts, and of the reply to each. The lowest are kept, so two runs keep the same prompts.
    replies: dict[int, int] = field(default_factory=dict)

    def __iadd__(self, other: "Flow") -> Self:
        _add(self.supplies, other.supplies)
        _add(self.routes, other.routes)
        for name, consumer in other.consumers.items():
            total = self.consumers.get(name) or self.consumers.setdefault(name, Consumer())
            total += consumer
        self.note_replies(other.replies.items())
        return self

    def note_replies(self, replies: Iterable[tuple[int, int]]) -> None:
        for prompt, reply in replies:
            self.replies[prompt] = min(reply, self.replies.get(prompt, reply))
            if len(self.replies) > _REPLIES_KEPT:
                del self.replies[max(self.replies)]

    def route(self, supply: str, consumer: str) -> Route:
        """An empty one where nothing went that way."""
        return self.routes.get(f"{supply} → {consumer}") or Route(supply, consumer)

    def offered(self, route: Route) -> int:
        consumer = self.consumers.get(route.consumer)
        return max(consumer.offered.get(route.supply, 0) if consumer else 0, route.edges)

    def share(self, route: Route) -> float | None:
        """The mean share that arrived, of the values that the consumer could have got. None if there were none."""
        offered = self.offered(route)
        return route.arrived / offered if offered else None


def _sample(kept: tuple[int, ...], more: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted({*kept, *more})[:SENTENCES_KEPT]) if more else kept


def _add(ours: dict[str, Any], theirs: Mapping[str, Any]) -> None:
    for name, sums in theirs.items():
        if name in ours:
            ours[name] += sums
        else:
            ours[name] = copy.deepcopy(sums)


def flow_of(analysis: Analysis) -> Flow:
    trace, ledger, flow = analysis.trace, analysis.ledger, Flow()
    if not ledger.values:
        return flow
    flow.note_replies(_checksums(call) for call in trace.calls if call.messages and call.replies)
    names = {value.id: _count_value(flow, value, trace) for value in ledger.values}
    _note_asked(flow, trace, ledger.values, names)
    prompts = _prompts(trace)
    findings = {handoff.id: handoff.findings for handoff in analysis.handoffs if handoff.findings}
    grouped: dict[tuple[str, str], list[Edge]] = {}
    for edge in ledger.edges:
        grouped.setdefault((edge.value.id, edge.consumer or ANSWER), []).append(edge)
    for (value_id, consumer), edges in grouped.items():
        ends = names[value_id], consumer
        route = flow.routes.setdefault(f"{ends[0]} → {consumer}", Route(*ends))
        found = [finding for edge in edges for finding in findings.get(edge.handoff_id or "", ())]
        route.carried |= edges[0].value.span_id not in trace.by_id
        _count_edges(route, edges, found, trace.id, is_prompted=consumer in prompts)
    _count_offers(flow, trace, ledger.values, names)
    _note_operations(flow, analysis)
    wording = _wording(trace)
    for consumer, texts in prompts.items():
        flow.consumers[consumer].chars = sum(calls * len(text) for text, calls in texts.items())
        stretches = {text: ledger.stretches.get(text, ()) for text in texts}
        _count_own_text(flow.consumers[consumer], texts, stretches, wording, trace.system_texts)
        if trace.conversation or flow.consumers[consumer].calls > 1:
            _count_prompts(flow, consumer, texts, stretches, names)
    return flow


def _checksums(call: Call) -> tuple[int, int]:
    """A prompt is known by its length and its end, so that a date or an id in it does not make it another.

    For the same reason a reply's long numbers do not count: it may repeat an id, a port or a time from its prompt.
    """
    prompt = len(call.messages), sum(map(len, map(_TEXT, call.messages))), call.messages[-1].text[-100:]
    reply = call.reply, [(tool.name, tool.arguments) for message in call.replies for tool in message.tool_calls]
    return zlib.crc32(repr(prompt).encode()), zlib.crc32(_LONG_NUMBER.sub("", repr(reply)).encode()) % 10_000


def supply_key(value: Value) -> str | None:
    return None if value.kind in ("reply", "result") else without_positions(value.key)


def _count_value(flow: Flow, value: Value, trace: Trace) -> str:
    """Returns the name of its supply. A value of an earlier turn has been counted there."""
    key = supply_key(value)
    name = f"{value.producer or ''}|{value.kind}|{key or ''}"
    if (supply := flow.supplies.get(name)) is None:
        supply = flow.supplies[name] = Supply(value.producer, value.kind, key)
    if value.span_id in trace.by_id:
        supply.values += 1
        supply.chars += len(value.text)
        is_in_a_prompt = isinstance(trace.by_id[value.span_id], Call)
        if value.kind in ("result", "text") or (value.kind == "request" and is_in_a_prompt):
            sentences = _SENTENCE.findall(value.text.replace("。", ".").encode(errors="replace"))
            supply.sentences = _sample(supply.sentences, map(zlib.crc32, map(bytes.strip, sentences)))
        if any(unit.fate == "unaccounted" for unit in value.units):
            supply.unaccounted, supply.example = supply.unaccounted + 1, trace.id
    return name


def _note_asked(flow: Flow, trace: Trace, values: Sequence[Value], names: Mapping[str, str]) -> None:
    """Every earlier tool call counts, since `run_tests()` gives another result after another `edit_file(...)`."""
    if not (results := [value for value in values if value.kind == "result" and value.span_id in trace.by_id]):
        return
    calls = sorted(_tool_calls(trace))
    sums = list(accumulate((number for _, number in calls), initial=0))
    for value in results:
        supply = flow.supplies[names[value.id]]
        supply.asked = (supply.asked + sums[bisect.bisect_right(calls, (value.time_ns, math.inf))]) % 2**32


def _tool_calls(trace: Trace) -> Iterator[tuple[int, int]]:
    """When each was made, and its checksum. One whose arguments were not recorded is like no other."""
    requested = [(call, tool) for call in trace.calls for reply in call.replies for tool in reply.tool_calls]
    yield from ((call.start_ns, checksum(f"{tool.name} {tool.arguments}")) for call, tool in requested)
    ids = {tool.id for _, tool in requested if tool.id}
    for node in trace.nodes:
        if isinstance(node, Tool) and node.call_id not in ids:
            yield node.start_ns, checksum(node.id if is_unknown(node.input) else f"{node.name} {node.input}")


def _count_edges(
    route: Route, edges: Sequence[Edge], findings: Sequence[Finding], trace_id: str, *, is_prompted: bool
) -> None:
    """The edges are those of one value. Pieces that came in separate calls add up."""
    came = (edge for edge in edges if edge.hop == "prompted" or not is_prompted)
    is_lossy = any(finding.is_loss for finding in findings)
    is_cut = is_lossy or any(finding.kind == "truncated" for finding in findings)
    ranges = [each for edge in came if is_cut or not _is_a_shared_phrase(edge) for each in edge.arrived]
    if (chars := _covered(ranges)) and len(edges[0].value.units) > 1:
        _count_fields(route, edges[0].value, ranges)
    share = min(chars / max(len(edges[0].value.text), 1), 1)
    route.edges += 1
    route.reached += chars > 0
    route.arrived += share
    route.chars += chars
    if is_lossy:
        route.lossy += 1
        route.lossy_arrived += min(edge.share for edge in edges)
    elif any(finding.accepted is not None for finding in findings):
        route.accepted += 1 - share
    if (not is_lossy, share) < route.worst:
        route.example, route.worst = trace_id, (not is_lossy, share)


def _is_a_shared_phrase(edge: Edge) -> bool:
    """Two texts may have a few words in common by chance, and several prompts may each have other ones."""
    if edge.basis != "matched" or edge.share >= 0.5 or _covered(edge.arrived) >= PHRASE:
        return False
    units = edge.value.units
    return not any(2 * (min(b, u.end) - max(a, u.start)) > u.end - u.start for a, b in edge.arrived for u in units)


def _count_fields(route: Route, value: Value, ranges: Iterable[Range]) -> None:
    """A reply with prose around its JSON holds each field twice. Once the prose arrives, neither copy can be told."""
    arrived = bytearray(len(value.text))
    for start, end in ranges:
        arrived[start:end] = b"\1" * (end - start)
    if any(unit.key is None and arrived.count(1, unit.start, unit.end) for unit in value.units):
        return
    for unit in value.units:
        name, chars = without_positions(unit.key) or "", unit.end - unit.start
        if name.strip("[]") and chars >= _LEAST_FIELD_CHARS:
            route.note_field(name, 1, int(2 * arrived.count(1, unit.start, unit.end) > chars))


def _note_operations(flow: Flow, analysis: Analysis) -> None:
    """Whether a field is empty may depend on the route that the model chose, so that is no operation."""
    seen = [(call, each) for call in analysis.trace.calls for each in call.observations]
    seen = [(call, each) for call, each in seen if each.operation not in ("empty_field", "filled_field")]
    judged = {f.source for f in analysis.findings if f.is_loss or f.accepted is not None} if seen else ()
    for call, each in seen:
        is_unreached = each.operation == "limit" and each.whole is UNRECORDED
        is_open = not is_unreached and each.accepted is None and each.source not in judged
        known = flow.consumers[analysis.trace.name_of(call)].operations
        number = checksum(f"{each.function} {each.expression} {each.key}")
        known[number] = (each.source, each.code) if is_open else known.get(number)


def checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _covered(ranges: Iterable[Range]) -> int:
    total = reached = 0
    for start, end in sorted(ranges):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


def _count_offers(flow: Flow, trace: Trace, values: Sequence[Value], names: Mapping[str, str]) -> None:
    last_ns: dict[str, float] = {step.name: step.start_ns for step in trace.steps if step.role != "container"}
    last_ns |= {trace.name_of(call): call.start_ns for call in trace.calls} | {ANSWER: math.inf}
    made: dict[str, list[int]] = {}
    for value in values:
        made.setdefault(names[value.id], []).append(value.time_ns)
    is_wide = len(made) * len(last_ns) > _MOST_PAIRS
    flow.consumers = {name: Consumer() for name in last_ns}
    routed = ((route.supply, route.consumer) for route in flow.routes.values() if route.consumer in last_ns)
    for supply, consumer in routed if is_wide else ((supply, name) for supply in made for name in last_ns):
        if count := bisect.bisect_right(made[supply], last_ns[consumer]):
            flow.consumers[consumer].offered[supply] = count
    for route in flow.routes.values():
        offered = flow.consumers.setdefault(route.consumer, Consumer()).offered
        offered[route.supply] = max(offered.get(route.supply, 0), route.edges)
    for call in trace.calls:
        caller = flow.consumers[trace.name_of(call)]
        caller.calls, caller.most_tokens = caller.calls + 1, max(caller.most_tokens, call.output_tokens or 0)


def _prompts(trace: Trace) -> dict[str, Counter[str]]:
    """By consumer, how many of its calls hold each message."""
    prompts: dict[str, Counter[str]] = {}
    for call in trace.calls:
        prompts.setdefault(trace.name_of(call), Counter()).update(set(map(_TEXT, call.messages)))
    return prompts


def _wording(trace: Trace) -> dict[str, list[Range]]:
    """By the text of a message, where it is known to have the program's own sentences."""
    found: dict[str, list[Range]] = {}
    for call in (call for call in trace.calls if call.wording):
        lengths = {row[0] for row in call.wording if row}
        found |= {each.text: call.wording_in(each.text) for each in call.messages if len(each.text) in lengths}
    return found


def _count_own_text(
    consumer: Consumer,
    texts: Counter[str],
    stretches: _Stretches,
    wording: Mapping[str, list[Range]],
    system: frozenset[str],
) -> None:
    pieces: set[bytes] = set()
    for text, calls in texts.items():
        replies = [(each.start, each.end) for each in stretches[text] if each.value.kind == "reply"]
        own = len(text) - _covered(replies)
        data = [text[start:end] for start, end in gaps([*replies, *wording.get(text, ())], len(text))]
        consumer.own_chars += calls * own
        consumer.wording_chars += calls * (own - sum(map(len, data)))
        if text not in system or text in wording:
            lines = "\n".join(data).replace("。", ".").encode(errors="replace")
            pieces.update(_PIECE.findall(lines.translate(None, _DIGITS)))
    consumer.own_pieces = _sample((), map(zlib.crc32, map(bytes.strip, pieces)))


def _count_prompts(
    flow: Flow, consumer: str, texts: Counter[str], stretches: _Stretches, names: Mapping[str, str]
) -> None:
    for text, calls in texts.items():
        for value_id, (start, end) in {(each.value.id, each.taken) for each in stretches[text]}:
            flow.route(names[value_id], consumer).prompted += calls * (end - start)
