"""What became of a key's value: under a superstep's writes, a reducer that doubles, or a change in place."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

from handoff_trace.analysis.ledger.state.gaps import (
    ChangedInPlace,
    Discarded,
    Doubled,
    HistoryReplaced,
    Replaced,
    RunTogether,
    WriteGap,
)
from handoff_trace.analysis.ledger.state.records import KeyValue, PendingWrite, StateHistory, StateWrite, Visit
from handoff_trace.analysis.ledger.state.survival import Choice, Missing, choice_shown, missing_from, stripped_fields
from handoff_trace.analysis.ledger.state.values import (
    extends,
    identity,
    is_blank,
    is_number,
    is_removal,
    is_short,
    items_of,
    writer_of,
)
from handoff_trace.model.payloads import has_unknown, holds, is_conversation, is_message
from handoff_trace.spans.masks import is_alnum
from handoff_trace.spans.payload import Payload, is_unknown
from handoff_trace.spans.state import Channel


@dataclass(frozen=True)
class KeyUpdate:
    state: StateHistory
    channel: Channel
    old: KeyValue
    pending: Sequence[PendingWrite]
    after: Payload
    # What trying the reducer showed.
    tried: Choice = None

    def apply(self) -> tuple[KeyValue, list[WriteGap]]:
        old, after, last = self.old, self.after, self.pending[-1]
        if self.channel.kind == "other":
            return KeyValue(after, self._fresh), []
        if self.channel.kind == "plain" or (len(self.pending) == 1 and last.forced):
            return self._replace(commanded=last.forced)
        if (is_unknown(after) or is_unknown(old.value)) and old.writes:
            return KeyValue(after, old.writes + self._fresh), []
        if doubled := list(self._doubled()):
            return KeyValue(after, old.writes + self._fresh), doubled
        if len(self.pending) == 1 and self._takes_over():
            return self._replace(commanded=is_blank(after) and self.tried != "order")
        if any(map(self._is_command, self.pending)):
            return self._obey()
        return self._merge()

    @cached_property
    def _fresh(self) -> tuple[StateWrite, ...]:
        """The writes that the key does not hold already, as it does those that a subgraph hands back."""
        writes = tuple(dict.fromkeys(write for each in self.pending for write in each.writes))
        held = set(self.old.writes) if any(each.from_graph for each in self.pending) else ()
        return tuple(write for write in writes if write not in held)

    @cached_property
    def _inputs(self) -> list[Payload]:
        return [self.old.value, *(each.value for each in self.pending)]

    @cached_property
    def _choice(self) -> Choice:
        return self.tried or choice_shown(self._inputs if self.old.writes else self._inputs[1:], self.after)

    @cached_property
    def _place(self) -> dict[str, Any]:
        return {"key": self.channel.name, "seen": self.after, "state": self.state, "channel": self.channel}

    def _takes_over(self) -> bool:
        """Whether the reducer put the one write in the place of the old value, and merged nothing."""
        value = self.pending[0].value
        if is_blank(value) and is_blank(self.after):
            return True
        if self.after != value or (self.old.writes and self._choice == "value"):
            return False
        pieces = missing_from(self.old.value, value, self._inputs) if isinstance(value, dict | list) else []
        return not any(missing.path or missing.how == "twin" for missing in pieces)

    def _is_command(self, pending: PendingWrite) -> bool:
        """Whether a write is an order to the reducer, such as "reset" or {"override": [...]}, and no data.

        It is one if it emptied the key, or if it is of another form than the key's values and is not kept among them.
        """
        value, after = pending.value, self.after
        if is_blank(value) or is_unknown(value) or not isinstance(after, list | dict):
            return False
        if is_blank(after):
            return True
        if isinstance(value, type(after)) or is_message(value) or after == self.old.value:
            return False
        return not extends([value], after) and not holds(after, value) and (holds(value, after) or self._shrank())

    def _shrank(self) -> bool:
        return isinstance(self.old.value, list | dict) and len(self.after) < len(self.old.value)

    def _obey(self) -> tuple[KeyValue, list[WriteGap]]:
        kept = tuple(write for write in self.old.writes + self._fresh if extends(write.value, self.after))
        own = (StateWrite(self.pending[-1].by, self.after),)
        return KeyValue(self.after, () if is_blank(self.after) else kept or own), []

    def _replace(self, *, commanded: bool) -> tuple[KeyValue, list[WriteGap]]:
        old, new = self.old, self.pending[-1]
        if new.value == old.value and old.writes and (new.by.echoes or new.by.may_have_read(self.channel.name)):
            return KeyValue(self.after, old.writes), []
        now = KeyValue(self.after, new.writes)
        if is_blank(old.value) or extends(old.value, new.value) or has_unknown([old.value, new.value]):
            return now, []
        gone = [write for write in old.writes if write not in new.writes and not extends(write.value, new.value)]
        return now, [self._replaced(write, commanded=commanded) for write in gone if not is_blank(write.value)]

    def _replaced(self, write: StateWrite, *, commanded: bool) -> WriteGap:
        new, by = self.pending[-1], self.pending[-1].writes[-1].by
        is_chat = isinstance(self.after, list) and bool(self.after) and is_conversation(write.value)
        has_read = any(one in (by, new.by) and not one.unknown for one in write.readers)
        return (HistoryReplaced if is_chat else Replaced)(
            **self._place, write=write, by=by, informed=self.channel.name in by.asked or has_read, commanded=commanded
        )

    def _doubled(self) -> Iterator[WriteGap]:
        values, surplus = self._inputs[1:], _surplus(self._inputs, self.after)
        for each in self.pending:
            again = returned_again(self.channel.name, self.old, each, values, self.after)
            items = Counter(map(identity, items_of(each.value))) if surplus and not again else None
            twice = each.writes if items and items <= surplus else []
            for write in [write for write in again if not is_blank(write.value)] or twice[-1:]:
                by, shown = each.by if again else None, self.old.writes + self._fresh
                yield Doubled(**self._place, write=write, shown=shown, by=by, from_graph=each.from_graph)

    def _merge(self) -> tuple[KeyValue, list[WriteGap]]:
        lost = self._missing_by_write()
        gone = {write for write, pieces in lost.items() if _is_all(write, pieces)}
        gaps = [self._discarded(write, pieces, gone) for write, pieces in lost.items()] or list(self._run_together())
        writes = self.old.writes + self._fresh
        writes = tuple(write for write in writes if write not in gone) if gone else writes
        return KeyValue(self.after, writes, self._fresh if len(self.pending) > 1 else ()), gaps

    def _missing_by_write(self) -> dict[StateWrite, list[Missing]]:
        old, after = self.old, self.after
        found = list(self._missing_of_new()) or list(self._stripped())
        removes = any(is_removal(item) for each in self.pending for item in items_of(each.value))
        if old.writes and not removes and not extends(old.value, after):
            gone = missing_from(old.value, after, self._inputs)
            found += [(writer_of(old.writes, each.piece, each.path), each) for each in gone]
        lost: dict[StateWrite, list[Missing]] = {}
        for write, missing in found:
            lost.setdefault(write, []).append(missing)
        return lost

    def _missing_of_new(self) -> Iterator[tuple[StateWrite, Missing]]:
        after, fresh = self.after, set(self._fresh)
        holds_all = isinstance(after, list) and len(after) >= sum(len(items_of(each)) for each in self._inputs)
        for each in () if holds_all else self.pending:
            own = [write for write in each.writes if write in fresh]
            for missing in missing_from(each.value, after, self._inputs) if own else ():
                # A node that hands back the value it was given has written nothing of its own.
                if not (each.by.echoes or each.from_graph) or not holds(self.old.value, missing.piece):
                    yield writer_of(own, missing.piece, missing.path), missing

    def _stripped(self) -> Iterator[tuple[StateWrite, Missing]]:
        """The fields that items lost, where each write was added at the end of a list, in turn."""
        if not isinstance(after := self.after, list):
            return
        start = len(after) - sum(len(items_of(each.value)) for each in self.pending)
        for each in self.pending if start == len(items_of(self.old.value)) else ():
            end = start + len(items_of(each.value))
            yield from ((each.writes[-1], missing) for missing in stripped_fields(each.value, after[start:end]))
            start = end

    def _discarded(self, write: StateWrite, pieces: list[Missing], gone: set[StateWrite]) -> WriteGap:
        fresh = write in self._fresh
        parallel = fresh and len(self.pending) > 1
        others = self._fresh if parallel or not fresh else self.old.writes[-1:]
        kept = [other for other in others if other not in gone and other is not write]
        return Discarded(
            **self._place,
            write=write,
            shown=self._fresh if parallel else list(dict.fromkeys([write, *others])),
            missing=pieces,
            whole=write in gone,
            choice=self._choice,
            writers=[each.by for each in self.pending],
            fresh=fresh,
            kept=[other for other in kept if other.value == self.after] or kept,
        )

    def _run_together(self) -> Iterator[WriteGap]:
        values = self._inputs[1:]
        if len(values) < 2 or not self._fresh or not all(isinstance(v, str) and v for v in [*values, self.after]):
            return
        if "".join(values) in self.after and any(is_alnum(a[-1] + b[0]) for a, b in pairwise(values)):
            yield RunTogether(**self._place, write=self._fresh[0], shown=self._fresh)


def _is_all(write: StateWrite, pieces: Sequence[Missing]) -> bool:
    if pieces[0].how == "field":
        return False
    if isinstance(write.value, dict) and all(missing.path for missing in pieces):
        return len(pieces) >= _leaves(write.value)
    return len(pieces) >= len(items_of(write.value)) or pieces[0].how == "leaf"


def _leaves(value: Payload) -> int:
    return sum(map(_leaves, value.values())) if isinstance(value, dict) else len(items_of(value))


_LEAST_TEXT = 8


def returned_again(
    key: str, old: KeyValue, new: PendingWrite, values: Sequence[Payload], after: Payload
) -> Sequence[StateWrite]:
    """The old writes that the new one brought a second time. `values` is all that the superstep wrote."""
    by, before = new.by, old.value
    if not old.writes or is_blank(before) or not before or new.forced:
        return []
    copied = _is_copy(old, new)
    if not (copied or (by.may_have_read(key) and not new.from_graph) or by.name is None):
        return []
    if is_number(before):
        return _summed_again(old, values, after) if copied else []
    if isinstance(before, str):
        return _text_again(old, new.value, after, copied=copied)
    return _items_again(key, old, new, copied=copied) if _was_appended(before, new.value, values, after) else []


def _summed_again(old: KeyValue, values: Sequence[Payload], after: Payload) -> Sequence[StateWrite]:
    summed = all(map(is_number, [*values, after])) and abs(old.value + sum(values) - after) < 1e-9
    return [write for write in old.writes if write.value] if summed and type(after) is not bool else []


def _text_again(old: KeyValue, new: Payload, after: Payload, *, copied: bool) -> Sequence[StateWrite]:
    repeated = isinstance(new, str) and isinstance(after, str) and old.value in new and after.count(old.value) > 1
    return old.writes if repeated and (copied or _LEAST_TEXT <= len(old.value) < len(new)) else []


def _was_appended(before: Payload, new: Payload, values: Sequence[Payload], after: Payload) -> bool:
    are_lists = all(isinstance(each, list) for each in (before, new, after)) and not has_unknown(new)
    return are_lists and len(after) >= len(before) + sum(len(items_of(value)) for value in values)


def _surplus(inputs: Sequence[Payload], after: Payload) -> Counter[str]:
    """The items that a list holds more often than its reducer was given them."""
    given = list(map(items_of, inputs))
    if not isinstance(after, list) or len(after) <= sum(map(len, given)):
        return Counter()
    return Counter(map(identity, after)) - Counter(map(identity, chain.from_iterable(given)))


def _is_copy(old: KeyValue, new: PendingWrite) -> bool:
    """Whether the old value is known to have been handed back, and not written anew."""
    # A resumed subgraph's values come from its own checkpoint, so they are known by age and not by identity.
    if new.from_graph and (new.writes[0].by.earlier or not set(old.writes).isdisjoint(new.writes)):
        return True
    return new.by.echoes and new.value == old.value and not _repeats_itself(old, new)


def _repeats_itself(old: KeyValue, new: PendingWrite) -> bool:
    """A node in a loop may add the same entry on each pass."""
    return new.value == old.value and all(write.by.name == new.by.name for write in old.writes)


def _items_again(key: str, old: KeyValue, new: PendingWrite, *, copied: bool) -> Sequence[StateWrite]:
    by, before, value = new.by, old.value, new.value
    if len(value) < len(before) or not Counter(map(identity, before)) <= Counter(map(identity, value)):
        return _some_items_again(old, new) if key in by.asked else []
    slight = len(value) == 1 and is_short(value)
    whole_history = is_conversation(value) and len(value) > len(before) > 1
    by_caller = by.name is None and not by.edits and not whole_history
    return old.writes if copied or not (_repeats_itself(old, new) or slight or by_caller) else []


def _some_items_again(old: KeyValue, new: PendingWrite) -> Sequence[StateWrite]:
    """A filtered or sorted copy, meant to replace the list."""
    if not new.value or is_short(new.value) or not all(item in old.value for item in new.value):
        return []
    others = [write for write in old.writes if write.by.name != new.by.name and not write.by.earlier]
    return [write for write in others if any(item in new.value for item in items_of(write.value))]


def changed_in_place(
    state: StateHistory, channel: Channel, old: KeyValue, now: Payload, by: Visit
) -> tuple[KeyValue, list[WriteGap]]:
    key = channel.name
    added, removed = _difference(old.value, now)
    change = StateWrite(by, added or now)
    value = KeyValue(now, (*old.writes, change) if added else old.writes)
    if key in by.wrote:
        # On a key without a reducer, that is an ordinary write by another route.
        return KeyValue(now, old.writes) if channel.kind == "plain" else value, []
    gone = [piece for piece in removed if old.writes and not holds(list(by.wrote.values()), piece)]
    write = writer_of(old.writes, gone[0]) if gone else change
    shown = [StateWrite(old.writes[-1].by, old.value)] if old.writes else [change]
    gap = ChangedInPlace(key=key, write=write, seen=now, shown=shown, state=state, by=by, removed=gone)
    return value, [gap]


def _difference(old: Payload, now: Payload) -> tuple[Payload, list[Payload]]:
    """What was added, in the value's own form, and the pieces that were removed."""
    if isinstance(old, list) and isinstance(now, list):
        return _list_difference(old, now)
    if isinstance(old, dict) and isinstance(now, dict):
        changed = {k: v for k, v in now.items() if k not in old or old[k] != v}
        # An entry that was cut short is still its first writer's.
        added = {k: v for k, v in changed.items() if not (isinstance(v, str) and holds(old.get(k), v))}
        return added, [old[k] for k in old if k not in now]
    return now, []


def _list_difference(old: list[Payload], now: list[Payload]) -> tuple[Payload, list[Payload]]:
    before, after = set(map(identity, old)), set(map(identity, now))
    if len(now) > len(old):
        return now[len(old) :] if now[: len(old)] == old else [i for i in now if identity(i) not in before], []
    # With the length unchanged, items were edited or reordered.
    return [], [item for item in old if identity(item) not in after] if len(now) < len(old) else []
