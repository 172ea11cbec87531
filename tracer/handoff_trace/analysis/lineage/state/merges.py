"""What became of a superstep's writes to one key, and of the value that it held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from handoff_trace.analysis.lineage.state.doubles import applied_twice, returned_again
from handoff_trace.analysis.lineage.state.fates import Discarded, Doubled, Replaced, RunTogether, WriteFate
from handoff_trace.analysis.lineage.state.records import KeyValue, PendingWrite, StateHistory, StateWrite
from handoff_trace.analysis.lineage.state.survival import Choice, Gap, choice_shown, gaps_in, stripped_fields
from handoff_trace.analysis.lineage.state.values import extends, is_blank, is_removal, items_of, writer_of
from handoff_trace.model.payloads import has_unknown, holds, is_message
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

    def apply(self) -> tuple[KeyValue, list[WriteFate]]:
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
        gaps = gaps_in(self.old.value, value, self._inputs) if isinstance(value, dict | list) else []
        return not any(gap.path or gap.how == "twin" for gap in gaps)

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

    def _obey(self) -> tuple[KeyValue, list[WriteFate]]:
        kept = tuple(write for write in self.old.writes + self._fresh if extends(write.value, self.after))
        own = (StateWrite(self.pending[-1].by, self.after),)
        return KeyValue(self.after, () if is_blank(self.after) else kept or own), []

    def _replace(self, *, commanded: bool) -> tuple[KeyValue, list[WriteFate]]:
        old, new, key = self.old, self.pending[-1], self.channel.name
        if new.value == old.value and old.writes and (new.by.echoes or new.by.may_have_read(key)):
            return KeyValue(self.after, old.writes), []
        now, by = KeyValue(self.after, new.writes), new.writes[-1].by
        if is_blank(old.value) or extends(old.value, new.value) or has_unknown([old.value, new.value]):
            return now, []
        gone = [write for write in old.writes if write not in new.writes and not extends(write.value, new.value)]
        return now, [
            Replaced(
                **self._place,
                write=write,
                by=by,
                informed=key in by.asked or any(one in (by, new.by) and not one.unknown for one in write.readers),
                commanded=commanded,
            )
            for write in gone
            if not is_blank(write.value)
        ]

    def _doubled(self) -> Iterator[WriteFate]:
        values = [each.value for each in self.pending]
        for each in self.pending:
            again = returned_again(self.channel.name, self.old, each, values, self.after)
            twice = [] if again or not applied_twice(self.old.value, each.value, values, self.after) else each.writes
            for write in [write for write in again if not is_blank(write.value)] or twice[-1:]:
                by, shown = each.by if again else None, self.old.writes + self._fresh
                yield Doubled(**self._place, write=write, shown=shown, by=by, from_graph=each.from_graph)

    def _merge(self) -> tuple[KeyValue, list[WriteFate]]:
        lost = self._gaps_by_write()
        gone = {write for write, gaps in lost.items() if _is_all(write, gaps)}
        fates = [self._discarded(write, gaps, gone) for write, gaps in lost.items()] or list(self._run_together())
        writes = self.old.writes + self._fresh
        writes = tuple(write for write in writes if write not in gone) if gone else writes
        return KeyValue(self.after, writes, self._fresh if len(self.pending) > 1 else ()), fates

    def _gaps_by_write(self) -> dict[StateWrite, list[Gap]]:
        old, after = self.old, self.after
        lost: dict[StateWrite, list[Gap]] = {}
        fresh = set(self._fresh)
        for each in self.pending:
            own = [write for write in each.writes if write in fresh]
            for gap in gaps_in(each.value, after, self._inputs) if own else ():
                # A node that hands back the value it was given has written nothing of its own.
                if not (each.by.echoes or each.from_graph) or not holds(old.value, gap.piece):
                    lost.setdefault(writer_of(own, gap.piece, gap.path), []).append(gap)
        if isinstance(after, list) and not lost:
            # Each write was added at the end, in turn.
            start = len(after) - sum(len(items_of(each.value)) for each in self.pending)
            for each in self.pending if start == len(items_of(old.value)) else ():
                for gap in stripped_fields(each.value, after[start:]):
                    lost.setdefault(each.writes[-1], []).append(gap)
                start += len(items_of(each.value))
        removes = any(is_removal(item) for each in self.pending for item in items_of(each.value))
        if old.writes and not removes and not extends(old.value, after):
            for gap in gaps_in(old.value, after, self._inputs):
                lost.setdefault(writer_of(old.writes, gap.piece, gap.path), []).append(gap)
        return lost

    def _discarded(self, write: StateWrite, gaps: list[Gap], gone: set[StateWrite]) -> WriteFate:
        fresh = write in self._fresh
        parallel = fresh and len(self.pending) > 1
        others = self._fresh if parallel or not fresh else self.old.writes[-1:]
        kept = [other for other in others if other not in gone and other is not write]
        return Discarded(
            **self._place,
            write=write,
            shown=self._fresh if parallel else list(dict.fromkeys([write, *others])),
            gaps=gaps,
            whole=write in gone,
            choice=self._choice,
            writers=[each.by for each in self.pending],
            fresh=fresh,
            kept=[other for other in kept if other.value == self.after] or kept,
        )

    def _run_together(self) -> Iterator[WriteFate]:
        values = self._inputs[1:]
        if len(values) < 2 or not self._fresh or not all(isinstance(v, str) and v for v in [*values, self.after]):
            return
        if "".join(values) in self.after and any(is_alnum(a[-1] + b[0]) for a, b in pairwise(values)):
            yield RunTogether(**self._place, write=self._fresh[0], shown=self._fresh)


def _is_all(write: StateWrite, gaps: Sequence[Gap]) -> bool:
    if gaps[0].how == "field":
        return False
    if isinstance(write.value, dict) and all(gap.path for gap in gaps):
        return len(gaps) >= _leaves(write.value)
    return len(gaps) >= len(items_of(write.value)) or gaps[0].how == "leaf"


def _leaves(value: Payload) -> int:
    return sum(map(_leaves, value.values())) if isinstance(value, dict) else len(items_of(value))
