"""What can become of a write, other than arriving whole, and what the run shows of who wanted it."""

from bisect import bisect_left
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from rapidfuzz.fuzz import ratio

from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.gaps import Gap, Route
from handoff_trace.analysis.ledger.state.records import (
    UNSET,
    Delivery,
    KeyValue,
    StateHistory,
    StateWrite,
    Visit,
    WithheldWrite,
)
from handoff_trace.analysis.ledger.state.survival import Choice, Missing
from handoff_trace.analysis.ledger.state.values import identity, is_blank, is_number, is_short, items_of, text_bytes
from handoff_trace.analysis.ledger.values import role_in
from handoff_trace.analysis.match.cuts import TELLING, Cut, find_cut
from handoff_trace.analysis.match.index import SHORTEST
from handoff_trace.analysis.match.structure import compare
from handoff_trace.model.findings import Handoff, Remnant, Write
from handoff_trace.model.payloads import holds, is_conversation, is_message, size, texts
from handoff_trace.model.trace import Call, Node, Tool
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.state import Channel, Router

# Of the steps whose reads are unknown, or the pieces that a cap left out, the first few speak for all.
_FEW = 8
# Two texts that are this much alike, of 100, are a message and its edit.
_EDITED = 60


class Reading(NamedTuple):
    time: int
    reader: Visit
    by_name: bool


@dataclass(slots=True)
class StateRun:
    """One graph's run with the graphs inside it, or the trace's other shared state."""

    flow: Flow
    id: str
    # False while the run is going on, or if it was killed: the order of its writes is then a guess.
    settled: bool = True
    # It is worked out from inputs and outputs alone.
    inferred: bool = False
    deliveries: list[Delivery] = field(default_factory=list)
    gaps: "list[WriteGap]" = field(default_factory=list)
    states: list[StateHistory] = field(default_factory=list)
    # By key, who asked for it or may have, whether they got a value or not.
    _readings: dict[str, list[Reading]] = field(default_factory=dict)
    _shown: dict[tuple[str, Visit | None, tuple[StateWrite, ...]], Handoff] = field(default_factory=dict)

    def add(self, *gaps: "WriteGap") -> None:
        for gap in gaps:
            gap.flow, gap.run, gap.time, gap.round = self.flow, self, len(self.gaps) + 1, gap.state.rounds
            self.gaps.append(gap)

    def note_reading(self, key: str, reader: Visit, *, by_name: bool) -> None:
        self._readings.setdefault(key, []).append(Reading(len(self.gaps), reader, by_name))

    def readings_after(self, gap: "WriteGap") -> Iterator[Reading]:
        readings = self._readings.get(gap.key, [])
        start = bisect_left(readings, gap.time, key=lambda reading: reading.time)
        return map(readings.__getitem__, range(start, len(readings)))

    def handoff_of(self, gap: "WriteGap", consumer: Visit | None, boundary: str | None) -> Handoff:
        place = (gap.key, consumer, tuple(gap.shown or [gap.write]))
        if place not in self._shown:
            delivery = Delivery(consumer or Visit(None), gap.key or None, gap.seen, place[2], gap.channel)
            handoff = self._handoff(f"{self.id}:{len(self._shown)}", delivery)
            self._shown[place] = replace(handoff, boundary=boundary or handoff.boundary)
        return self._shown[place]

    def healthy(self, reported: Container[str]) -> Iterator[Handoff]:
        """One for each key that a step read, unless the handoff of a reported gap shows the same."""
        shown: dict[tuple[str | None, Visit | None], set[StateWrite]] = {}
        for (key, consumer, writes), handoff in self._shown.items():
            shown.setdefault((key, consumer), set()).update(writes if handoff.id in reported else ())
        for each in self.deliveries:
            if not shown.get((each.key, each.reader), set()) >= set(each.writes):
                yield self._handoff(f"{each.reader.span_id}:{each.key or ''}", each)

    def _handoff(self, handoff_id: str, delivery: Delivery) -> Handoff:
        channel = delivery.channel
        declared = channel and channel.schema and f"{channel.schema}.{channel.name}"
        return Handoff(
            id=handoff_id,
            writes=tuple(Write(write.by.name, write.value, write.by.span_id) for write in delivery.writes),
            consumer=delivery.reader.name,
            consumer_id=delivery.reader.span_id,
            key=delivery.key,
            seen=delivery.seen,
            boundary="Send"
            if delivery.sent
            else f"{declared} ({channel.reducer})"
            if channel and declared and channel.reducer
            else declared or None,
            source=channel.source if channel else None,
            inferred=self.inferred,
        )


@dataclass(eq=False, kw_only=True)
class WriteGap(Gap):
    key: str
    write: StateWrite
    # What the key held afterwards, and the writes to show beside that.
    seen: Payload
    shown: Sequence[StateWrite] = ()
    state: StateHistory
    channel: Channel | None = None
    # Set by `StateRun.add`.
    flow: Flow = field(init=False)
    run: StateRun = field(init=False)
    time: int = field(init=False)
    round: int = field(init=False)

    @property
    def marks(self) -> Sequence[Hashable]:
        return (self.write,)

    @property
    def piece(self) -> Payload:
        """All of the write, or the part of it that is gone."""
        return self.write.value

    @property
    def writer(self) -> Visit:
        return self.write.by

    @cached_property
    def next_reader(self) -> Visit | None:
        """The next step to ask for the key, or to show in its prompt or its output that it took the key's value."""
        named = next((each.reader for each in self.run.readings_after(self) if each.by_name), None)
        unknown = islice((each.reader for each in self.run.readings_after(self)), _FEW)
        return named or next((reader for reader in unknown if self.uses(reader, self.seen)), None)

    @cached_property
    def possible_reader(self) -> Visit | None:
        return self.next_reader or next((each.reader for each in self.run.readings_after(self)), None)

    def uses(self, visit: Visit, value: Payload) -> bool:
        """Whether the value's longest text is in one of the step's prompts, or in what it wrote under another key."""
        others = texts([written for key, written in visit.wrote.items() if key != self.key])
        shown = (message.text for call in self.calls(visit) for message in call.messages)
        return self.flow.search([*others, *shown]).holds(self.flow.words(max(texts(value), key=len, default="")).words)

    def calls(self, visit: Visit) -> list[Call]:
        return [node for node in self._inside(visit) if isinstance(node, Call)]

    @cached_property
    def is_result(self) -> bool:
        """Whether a model or a tool made it, and not the step's own code."""
        made: list[Payload] = [node.output for node in self._inside(self.writer) if isinstance(node, Tool)]
        for reply in (reply for call in self.calls(self.writer) for reply in call.replies):
            made += [reply.text, *(call.arguments for call in reply.tool_calls)]
        results, pieces = ([self.flow.words(text).words for text in texts(each)] for each in (made, self.piece))
        return any(a and b and (a in b or (b in a and not is_short(b))) for a in pieces for b in results)

    @property
    def is_callers_default(self) -> bool:
        """Callers fill a state with defaults for the nodes to replace. Their request has more to it, or comes alone."""
        writer, piece = self.writer, self.piece
        if writer.name is not None or writer.edits or is_conversation(piece) or text_bytes(piece) >= 2 * TELLING:
            return False
        return is_short(piece) or any(text_bytes(value) for value in self._others)

    @property
    def is_set_up(self) -> bool:
        """A step that consults nothing and empties most of the other keys that it writes is setting defaults."""
        empty = [value for value in self._others if is_blank(value) or not value]
        idle = not self.writer.asked and not self.writer.unknown and len(list(self._inside(self.writer))) < 2
        return self.writer.name is not None and idle and bool(empty) and 2 * len(empty) >= len(self._others)

    @property
    def is_kept_elsewhere(self) -> bool:
        if isinstance(self.piece, str) and not is_short(self.piece):
            return holds(self._others, self.piece)
        return any(self.piece in items_of(value) for value in self._others if not is_number(value))

    @property
    def is_progress(self) -> bool:
        """A label that code writes beside its work, in most rounds or as the step's own name."""
        piece, habit = self.piece, self.state.habits.get(self.key)
        often = habit is not None and habit.rewrites > 2 and 2 * habit.beside_others > self.state.rounds
        return not isinstance(piece, list | dict) and (piece == self.writer.name or (often and not self.is_result))

    def _route(self, consumer: Visit | None, at: Visit | None, boundary: str | None = None, **fields: Any) -> Route:
        """`at` is the node in which it happened. Without one it was a reducer, which belongs to its graph."""
        places = (at, self.channel, consumer, self.writer)
        source = fields.pop("source", None) or next((each.source for each in places if each and each.source), None)
        return Route(
            handoff=self.run.handoff_of(self, consumer, boundary),
            producer=self.writer.name,
            consumer=consumer.name if consumer else None,
            key=self.key or None,
            basis="state",
            step=(at and at.name) or self.state.owner,
            source=source,
            **({"produced": self.write.value} | fields),
        )

    @cached_property
    def _others(self) -> list[Payload]:
        return [value for key, value in self.writer.wrote.items() if key != self.key]

    def _inside(self, visit: Visit) -> Iterator[Node]:
        """The step's span and those within it."""
        pending = [visit.node] if visit.node else []
        for node in islice(pending, len(self.flow.trace.nodes)):
            pending += self.flow.trace.children(node)
            yield node


@dataclass(eq=False, kw_only=True)
class Missed(WriteGap):
    """A withheld write, and the step that went without it; None if no step is known to have wanted it."""

    withheld: WithheldWrite
    reader: Visit | None = None
    router: Router | None = None
    # The key that the reader asked for; None where its reads are unknown.
    asked: str | None = None
    got: KeyValue = UNSET
    # The reader's graph fills a key of that name for itself.
    own_key: bool = False

    @cached_property
    def route(self) -> Route:
        withheld, router = self.withheld, self.withheld.router
        schema = withheld.schema if withheld.schema and withheld.schema.name else None
        is_at_a_border = withheld.barrier in ("input_schema", "output_schema") or not withheld.at.source
        return self._route(
            self.reader or (self.possible_reader if withheld.barrier == "second_command" else None),
            withheld.at,
            (schema and schema.name) or (router and router.name) or withheld.at.name,
            source=(router and router.source) or (schema.source if schema and is_at_a_border else None),
            lost=_without(self.write.value, self.seen),
        )

    @property
    def is_misplaced(self) -> bool:
        """Its own step plainly meant it for the state, as against a narrow schema keeping it out."""
        return self.withheld.barrier in ("undeclared", "assigned") and not self.withheld.inner

    @property
    def leaves_a_result_unset(self) -> bool:
        meant = self.withheld.meant
        return bool(meant and self.writer.name and not self.state.values.get(meant, UNSET).writes)

    @property
    def got_a_stand_in(self) -> bool:
        """The reader got nothing, or something that the withheld write was to replace."""
        got, withheld = self.got, self.withheld
        if not got.writes or is_blank(got.value) or withheld.barrier in ("assigned", "own_checkpoint"):
            return True
        return (
            all(write.by.name is None for write in got.writes) and self.writer.name is not None and not withheld.inner
        )

    @property
    def is_second_command(self) -> bool:
        return self.withheld.barrier in ("second_command", "second_goto")

    @property
    def was_redone(self) -> bool:
        return self.withheld.barrier == "restart" and self.state.resumed and not is_blank(self.seen)

    @property
    def is_optional(self) -> bool:
        """Another key was asked for, and no model went without something that a model or a tool had made."""
        if self.withheld.barrier != "other_key" or self.reader is None:
            return False
        prompted_without = self.calls(self.reader) and not self.uses(self.reader, self.piece)
        return not (prompted_without and self.is_result and not is_short(self.piece))


@dataclass(eq=False, kw_only=True)
class Replaced(WriteGap):
    by: Visit
    # The one that replaced it had asked for it.
    informed: bool
    # It went around the reducer, or told the reducer to start again.
    commanded: bool = False

    @cached_property
    def route(self) -> Route:
        if self.cut is None:
            return self._route(self.possible_reader, self.by, lost=_without(self.piece, self.seen))
        fields: dict[str, Any] = {"lost": self.cut.lost(self.piece), "seen_chars": self.cut.chars}
        return self._route(self.possible_reader, self.by, remnants=(Remnant(self.seen, self.piece),), **fields)

    @cached_property
    def cut(self) -> Cut | None:
        """The step wrote back a part that is too short to be followed by its words, and is more than an inflection."""
        old, new = self.piece, self.seen
        if not (self.informed and isinstance(old, str) and isinstance(new, str)) or len(new) >= SHORTEST:
            return None
        cut = find_cut(old, new)
        return cut if cut and cut.sign(old) == "limit" and min(cut.chars, len(old) - cut.chars) > 3 else None

    @property
    def by_itself(self) -> bool:
        return self.by.name == self.writer.name

    @property
    def reads_unknown(self) -> bool:
        return self.write.maybe_read or self.by.unknown

    @property
    def ignores_its_reducer(self) -> bool:
        by_another = self.writer.name and self.by.name and not self.by_itself
        return bool(self.channel and self.channel.ignored_reducer and by_another and not is_blank(self.seen))

    @property
    def was_probably_used(self) -> bool:
        """A step whose reads are unknown prompted with it or made the new value from it, or it matters little."""
        if self.by_itself or is_short(self.piece) or not self.next_reader:
            return True
        is_cut = self.by.unknown and any(change.kind == "truncated" for change in compare(self.piece, self.seen))
        return is_cut or any(self.uses(reader, self.piece) for reader in self.write.readers)

    @property
    def is_retry(self) -> bool:
        """The same step asked the same again, perhaps with more."""
        before, again = self._requests(self.writer), self._requests(self.by)
        return self.by_itself and bool(before) and all(any(old in new for new in again) for old in before)

    def _requests(self, visit: Visit) -> list[str]:
        """What the step asked of models and tools."""
        asked = [str(node.input) for node in self._inside(visit) if isinstance(node, Tool)]
        return asked + [call.messages[-1].text for call in self.calls(visit) if call.messages]


class HistoryReplaced(Replaced):
    """Other messages took the place of a conversation."""

    @property
    def was_trimmed(self) -> bool:
        keeps_some = any(holds(self.piece, message) for message in self.seen)
        return (self.informed or self.by.unknown) and (not self._is_reply or keeps_some)

    @property
    def is_a_fresh_prompt(self) -> bool:
        again = self.by_itself and (self.writer.name is not None or len(self.piece) == 1)
        opens = is_conversation(self.seen) and role_in(self.seen[0]) == "system"
        return self.write.read and not self._is_reply and (again or opens)

    @cached_property
    def _is_reply(self) -> bool:
        """The new messages answer the last turn, and are no summary: the model was sent that turn last."""
        old, calls = self.piece, self.calls(self.by)
        roles = set(map(role_in, self.seen)) if is_conversation(self.seen) else {"other"}
        asked = holds(old[-1], calls[-1].messages[-1].text) if calls and calls[-1].messages else self.informed
        return role_in(old[-1]) == "user" and roles <= {"assistant", "tool"} and asked


@dataclass(eq=False, kw_only=True)
class Discarded(WriteGap):
    """A reducer left out all of a write, or the pieces in `missing`. The evidence is about the first of those."""

    missing: Sequence[Missing]
    whole: bool
    choice: Choice
    # Those who wrote to the key in this superstep; `fresh` if this write is one of theirs.
    writers: Sequence[Visit]
    fresh: bool
    # The writes that were kept in its place.
    kept: Sequence[StateWrite]
    which: int = 0

    @property
    def aspects(self) -> Sequence[Gap]:
        others = [replace(self, which=which) for which in range(1, min(len(self.missing), _FEW))]
        for other in others:
            other.flow, other.run, other.time, other.round = self.flow, self.run, self.time, self.round
        return (self, *others)

    @property
    def first(self) -> Missing:
        return self.missing[self.which]

    @property
    def piece(self) -> Payload:
        return [self.first.piece] if is_message(self.first.piece) else self.first.piece

    @cached_property
    def route(self) -> Route:
        first, value, pieces = self.first, self.write.value, [each.piece for each in self.missing]
        fields: dict[str, Any] = {"path": first.path, "produced": first.piece if first.path else value}
        if first.cut:
            remnants = tuple(Remnant(first.piece[start:end], first.piece) for start, end in first.cut.ranges[:1])
            fields |= {"lost": first.cut.lost(first.piece), "seen_chars": first.cut.chars, "remnants": remnants}
        else:
            fields["lost"] = (
                _without(pieces) if len(pieces) > 1 or first.how != "leaf" else _without(first.piece, self.seen)
            )
        if isinstance(value, list) and not (self.whole or first.path or first.cut):
            gone = set(map(identity, pieces))
            fields["seen_chars"] = size([item for item in value if identity(item) not in gone])
        route = self._route(self.possible_reader, None, **fields)
        users = replace(route.handoff, writes=(Write(None, self.piece),)) if self.gave_way_to_a_new_turn else None
        return replace(route, producer=None, handoff=users) if users else route

    @property
    def how(self) -> str:
        return self.first.how

    @property
    def is_chat(self) -> bool:
        return is_message(self.first.piece)

    @property
    def is_guesswork(self) -> bool:
        return self.run.inferred and (not self.fresh or len(self.writers) < 2)

    @property
    def is_revised(self) -> bool:
        return not self.fresh and any(self.key in each.asked for each in self.writers)

    @property
    def gave_way_to_its_own(self) -> bool:
        return not self.fresh and all(each.name == self.writer.name for each in self.writers)

    @property
    def was_used(self) -> bool:
        return not self.fresh and (self.write.read or self.write.maybe_read) and not self.gave_way_to_a_new_turn

    @property
    def gave_way_to_a_new_turn(self) -> bool:
        """The caller sends each question under one id, so the next takes the place of one that was answered."""
        old, callers = self.first.piece, (each for each in self.writers if each.name is None and not each.edits)
        if self.how != "twin" or not self.is_chat or role_in(old) != "user" or holds(self.seen[-1], old["id"]):
            return False
        sent = (new for each in callers for new in items_of(each.wrote.get(self.key))[-1:] if isinstance(new, dict))
        return any(new.get("id") == old["id"] and ratio(identity(old), identity(new)) < _EDITED for new in sent)

    @property
    def is_shallow_merge(self) -> bool:
        """What a shallow merge takes from under a key, later readers miss, even if an earlier one had it."""
        return self.first.how == "key" and self.writer.name is not None and not any(w.unknown for w in self.writers)

    @property
    def is_read_by_code(self) -> bool:
        """A field beside a message's content is for code, so a step that only prompts a model lacks nothing."""
        wanted = (
            each.reader for each in self.run.readings_after(self) if each.by_name and each.reader is not self.writer
        )
        return any(self.first.path == ("content",) or not self.calls(reader) for reader in wanted)


class WritesRefused(WriteGap):
    """Parallel writes to a key without a reducer made the graph fail."""

    @cached_property
    def route(self) -> Route:
        return self._route(None, None, lost=[write.value for write in self.shown])


class RunTogether(WriteGap):
    """Parallel texts were joined with nothing between them."""

    @cached_property
    def route(self) -> Route:
        return self._route(None, None, seen_chars=size(self.seen))


@dataclass(eq=False, kw_only=True)
class Doubled(WriteGap):
    # Who returned it again, and whether out of a subgraph; None where the reducer was applied twice.
    by: Visit | None
    from_graph: bool = False

    @cached_property
    def route(self) -> Route:
        return self._route(self.possible_reader, self.by, seen_chars=size(self.seen))

    @property
    def marks(self) -> Sequence[Hashable]:
        return (self.write, "twice"), (self.writer.name, self.key, id(self.seen))

    @property
    def is_seen(self) -> bool:
        """A later step gets it, or it is the graph's result."""
        return self.possible_reader is not None or (not self.state.path and self.round == self.state.rounds)


@dataclass(eq=False, kw_only=True)
class ChangedInPlace(WriteGap):
    """A node changed an object that the graph holds too."""

    by: Visit
    removed: Sequence[Payload]

    @cached_property
    def route(self) -> Route:
        reader = self.next_reader if self.removed else None
        return self._route(reader, self.by, self.by.name, lost=_without(list(self.removed)), seen_chars=size(self.seen))

    @property
    def harms_another(self) -> bool:
        return bool(self.removed and self.next_reader and self.next_reader.name != self.by.name)


@dataclass(eq=False, kw_only=True)
class PassedOver(WriteGap):
    """A reader was given several parallel writes, and passed on another of them alone."""

    reader: Visit
    used: StateWrite

    @cached_property
    def route(self) -> Route:
        return self._route(self.reader, self.reader, lost=_without(self.write.value))


def _without(value: Payload, kept: Payload = UNRECORDED) -> list[Payload]:
    """The value, without the items or entries that are in `kept`. Of messages, their contents."""
    if isinstance(value, list):
        there = set(map(identity, kept)) if isinstance(kept, list) else set()
        items = [item for item in value if identity(item) not in there]
        return list(map(_content, items)) if is_conversation(items) else items
    if isinstance(value, dict) and isinstance(kept, dict):
        return [{name: item for name, item in value.items() if kept.get(name, UNRECORDED) != item}]
    return [value]


def _content(message: Payload) -> Payload:
    content = message[-1] if isinstance(message, list) else isinstance(message, dict) and message.get("content")
    return content if content and not is_blank(content) else message
