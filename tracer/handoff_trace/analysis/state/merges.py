"""What became of a superstep's writes to one key."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from handoff_trace.analysis.diff import format_path, holds, size
from handoff_trace.analysis.diff.values import is_message
from handoff_trace.analysis.state.duplicates import duplicated
from handoff_trace.analysis.state.harm import is_history, vanished
from handoff_trace.analysis.state.ledger import Cell, Harm, Incident, Ledger, Part, Writing
from handoff_trace.analysis.state.overwrites import replaced
from handoff_trace.analysis.state.survival import Missing, is_computed, missing
from handoff_trace.analysis.state.values import extends, is_blank, is_removal, items_of, mark, owner
from handoff_trace.analysis.state.wording import boundary_of, gather_fix, listed, reducer_of, sentence
from handoff_trace.spans.masks import is_alnum
from handoff_trace.spans.payload import Payload, is_unknown
from handoff_trace.spans.state import BY_POSITION, Channel


def fold(channel: Channel, old: Cell, writings: Sequence[Writing], after: Payload, ledger: Ledger) -> Cell:
    last = writings[-1]
    held = set(old.parts)
    fresh = tuple(dict.fromkeys(part for writing in writings for part in writing.parts if part not in held))
    if channel.kind == "other":
        return Cell(after, fresh)
    if channel.kind == "reducer" and (is_unknown(after) or is_unknown(old.value)) and old.parts:
        return Cell(after, old.parts + fresh)
    if channel.kind == "reducer" and (doubled := list(duplicated(channel, old, writings, fresh, after))):
        ledger.report(doubled)
        return Cell(after, old.parts + fresh)
    emptied = is_blank(last.value) and is_blank(after)
    combines = isinstance(after, list | dict) and channel.rule not in BY_POSITION
    takes_over = len(writings) == 1 and (last.forced or emptied or (after == last.value and not combines))
    if channel.kind == "plain" or takes_over:
        if last.value == old.value and old.parts and (last.actor.echoes or last.actor.may_have_read(channel.name)):
            return Cell(after, old.parts)
        chosen = channel.rule in ("ranks", "compares") or is_computed(channel, after, [old.value, last.value])
        if channel.kind == "plain" or not chosen:
            by_reducer = channel.kind == "reducer" and emptied and channel.rule not in BY_POSITION
            ledger.report(replaced(channel, old, last, deliberate=last.forced or by_reducer))
        return Cell(after, last.parts)
    merge = _Merge(channel, old, writings, fresh, after)
    ledger.report(merge.incidents())
    parts = tuple(part for part in old.parts + fresh if part not in merge.gone) if merge.gone else old.parts + fresh
    return Cell(after, parts, fresh if len(writings) > 1 else ())


def refused(channel: Channel, writings: Sequence[Writing]) -> Incident:
    """The framework raised, so nothing was lost in silence; the note puts the cause beside the error."""
    parts = [writing.parts[-1] for writing in writings]
    return Incident(
        kind="merge_lost",
        harm="no",
        key=channel.name,
        part=parts[0],
        writes=parts,
        seen=None,
        headline="parallel writes refused",
        message=f"{listed(w.actor.label for w in writings)} wrote `{channel.name}` in the same superstep. "
        f"`{channel.schema}.{channel.name}` has no reducer, so the graph refused all {len(parts)} writes and failed.",
        fix=gather_fix(channel),
        boundary=boundary_of(channel),
        source=channel.source,
    )


class _Merge:
    def __init__(
        self, channel: Channel, old: Cell, writings: Sequence[Writing], fresh: tuple[Part, ...], after: Payload
    ) -> None:
        self._channel, self._old, self._writings, self._fresh, self._after = channel, old, writings, fresh, after
        self._inputs = [old.value, *(writing.value for writing in writings)]
        self._removes = any(is_removal(item) for writing in writings for item in items_of(writing.value))
        # The parts of which nothing is left.
        self.gone: set[Part] = set()

    def incidents(self) -> Iterator[Incident]:
        channel, old, after = self._channel, self._old, self._after
        lost: dict[Part, list[Missing]] = {}
        fresh = set(self._fresh)
        for writing in self._writings:
            if own := [part for part in writing.parts if part in fresh]:
                for gap in missing(channel, writing.value, after, self._inputs):
                    # A node that hands back the value it was given has written nothing of its own.
                    if not (writing.actor.echoes or writing.from_graph) or not holds(old.value, gap.piece):
                        lost.setdefault(owner(own, gap.piece, gap.path), []).append(gap)
        if old.parts and not extends(old.value, after):
            for gap in missing(channel, old.value, after, self._inputs):
                lost.setdefault(owner(old.parts, gap.piece, gap.path), []).append(gap)
        self.gone = {part for part, gaps in lost.items() if _is_all(part, gaps)}
        for part, gaps in lost.items():
            judged = [(gap, harm) for gap in gaps if (harm := self._harm(part, gap))]
            if judged:
                gap, harm = next((pair for pair in judged if pair[1] != "no"), judged[0])
                yield self._with_remainder(self._incident(part, gap, harm), gap, gaps)
        if not lost:
            yield from self._glued()

    def _harm(self, part: Part, gap: Missing) -> Harm | None:
        """None when there is nothing to say."""
        channel, is_new = self._channel, part in self._fresh
        writers = [writing.actor for writing in self._writings]
        if not is_new and (self._removes or any(channel.name in writer.asked for writer in writers)):
            return None
        chat = is_message(gap.piece)
        if not is_new and (part.read or part.maybe_read):
            # Its readers have had it. What a shallow merge takes from under a key, later readers still miss.
            return "no" if gap.how == "key" and part.actor.name and not any(w.unknown for w in writers) else None
        if channel.rule == "ranks" or (channel.rule == "compares" and gap.how == "leaf"):
            return None if not isinstance(gap.piece, str | dict) or not is_new else "no"
        if channel.rule not in BY_POSITION and (chat != (gap.how == "twin")) and gap.how in ("item", "twin"):
            # A window over a conversation, or records made unique by their identity.
            return "no"
        if gap.how == "item" and not is_new and is_history(channel.name, [gap.piece]):
            return "no"
        if gap.how == "item" and channel.rule == "compares" and not self._keeps_a_stretch():
            return "no"
        if not is_new and gap.how == "leaf" and part not in self.gone:
            # One entry of several was updated, which is what a merge is for.
            return None
        if not is_new and all(writer.name == part.actor.name for writer in writers):
            return "no"
        key = format_path(channel.name, gap.path) or channel.name
        harm = vanished(key, part, [gap.piece] if chat else gap.piece)
        if harm == "no" and part.actor.name is None:
            return None
        return "if_read" if harm == "yes" and part.read else harm

    def _keeps_a_stretch(self) -> bool:
        """Whether the result is one end of all the items in order, as under a cap on its length."""
        if not isinstance(self._after, list):
            return True
        given, kept = [mark(item) for value in self._inputs for item in items_of(value)], list(map(mark, self._after))
        return kept in (given[: len(kept)], given[len(given) - len(kept) :])

    def _incident(self, part: Part, gap: Missing, harm: Harm) -> Incident:
        channel, parallel = self._channel, part in self._fresh and len(self._writings) > 1
        path = format_path(channel.name, gap.path) or channel.name
        what = part.actor.owns(path) if part in self.gone or gap.path else f"some of {part.actor.owns(path)}"
        others = self._fresh if parallel or part not in self._fresh else self._old.parts[-1:]
        survivors = [other for other in others if other not in self.gone and other is not part]
        kept = listed(other.actor.label for other in [o for o in survivors if o.value == self._after] or survivors)
        message = f"{reducer_of(channel)} discarded {what}" + (f" and kept the write of {kept}." if kept else ".")
        if parallel:
            message += f" It had {len(self._writings)} writes in one superstep."
        fix = gather_fix(channel)
        if gap.how == "twin":
            fix = "Give each item an id of its own: one with a known id takes the place of the other."
        elif gap.how == "key" and len(gap.path) > 1:
            fix = f"Give `{channel.schema}.{channel.name}` a reducer that merges nested dicts too."
        elif gap.path:
            fix = f"Let each writer use an entry of its own in `{channel.name}`, or gather `{path}` in a list."
        elif gap.how in ("item", "cut") and channel.rule not in BY_POSITION:
            fix = f"Raise or remove the limit in {reducer_of(channel)}, and let one node choose what to keep."
        return Incident(
            kind="merge_lost",
            harm=harm,
            key=channel.name,
            path=path,
            part=part,
            writes=self._fresh if parallel else list(dict.fromkeys([part, *others])),
            seen=self._after,
            piece=gap.piece if gap.path else part.value,
            headline="discarded by the reducer",
            message=sentence(message),
            effect="never saw it.",
            fix=fix,
            boundary=boundary_of(channel),
            source=channel.source,
        )

    def _with_remainder(self, incident: Incident, gap: Missing, gaps: Sequence[Missing]) -> Incident:
        """Says what did arrive, of a write that the reducer only shortened."""
        part = incident.part
        if gap.left is not None:
            kept = f"{len(gap.left):,} of the {size(gap.piece):,} characters of {part.actor.owns(incident.path or '')}"
            return replace(
                incident,
                arrived=gap.left,
                headline=f"cut to {len(gap.left):,} characters by the reducer",
                message=sentence(f"{reducer_of(self._channel)} kept only {kept}."),
                effect="got the cut value.",
            )
        if isinstance(part.value, list) and part not in self.gone and not gap.path:
            gone = {mark(each.piece) for each in gaps}
            return replace(incident, arrived=[item for item in part.value if mark(item) not in gone])
        return incident

    def _glued(self) -> Iterator[Incident]:
        values = [writing.value for writing in self._writings]
        if len(values) < 2 or not self._fresh or not all(isinstance(v, str) and v for v in [*values, self._after]):
            return
        if "".join(values) in self._after and any(is_alnum(a[-1] + b[0]) for a, b in pairwise(values)):
            yield Incident(
                kind="altered",
                harm="no",
                key=self._channel.name,
                part=self._fresh[0],
                writes=self._fresh,
                seen=self._after,
                arrived=self._after,
                headline="texts run together",
                message=sentence(f"{reducer_of(self._channel)} joined {len(values)} texts with nothing between them."),
                fix=gather_fix(self._channel),
                boundary=boundary_of(self._channel),
                source=self._channel.source,
            )


def _is_all(part: Part, gaps: Sequence[Missing]) -> bool:
    if isinstance(part.value, dict) and all(gap.path for gap in gaps):
        return len(gaps) >= _leaves(part.value)
    return len(gaps) >= len(items_of(part.value)) or gaps[0].how == "leaf"


def _leaves(value: Payload) -> int:
    return sum(map(_leaves, value.values())) if isinstance(value, dict) else len(items_of(value))
