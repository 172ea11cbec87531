"""`merge_lost`: a reducer discarded a write, or part of one.

Three reviewers write `verdict` in one superstep, its reducer keeps the last, and decide reads `verdict`.
"""

from dataclasses import dataclass
from typing import Any

from handoff_trace.analysis.findings.evidence import SEVERITIES, lost_text
from handoff_trace.analysis.findings.state_evidence import HARMLESS, LostWrite, StateRule, first_rule
from handoff_trace.analysis.findings.state_wording import (
    StateFinding,
    declared,
    gather_fix,
    key_of,
    listed,
    lost_of,
    name_of,
    owned,
    reducer_of,
    state_finding,
)
from handoff_trace.analysis.findings.wording import phrases, told
from handoff_trace.analysis.lineage.fates import Fate
from handoff_trace.analysis.lineage.state.fates import (
    Discarded,
    PassedOver,
    RunTogether,
    StateLineage,
    WriteFate,
    WritesRefused,
)
from handoff_trace.analysis.lineage.state.survival import Gap
from handoff_trace.analysis.lineage.state.values import identity, is_number
from handoff_trace.model.findings import Finding, Remnant
from handoff_trace.model.payloads import format_path, is_message, size
from handoff_trace.spans.state import Channel

# A fate is judged by its first few gaps; a cap may leave out thousands of items that are all alike.
_GAPS_JUDGED = 20


@dataclass(frozen=True)
class _Discard(LostWrite[Discarded]):
    gap: Gap

    @property
    def is_old(self) -> bool:
        """It was in the state before this superstep."""
        return not self.fate.fresh

    @property
    def was_read(self) -> bool:
        return self.fate.write.read or self.fate.write.maybe_read

    @property
    def is_shallow_merge(self) -> bool:
        """What a shallow merge takes from under a key, later readers miss, even if an earlier one had it."""
        known = not any(writer.unknown for writer in self.fate.writers)
        return self.gap.how == "key" and self.writer.name is not None and known

    @property
    def is_read_by_code(self) -> bool:
        """A field beside a message's content is for code, so a step that only prompts a model lacks nothing."""
        readings = self.lineage.readings_after(self.fate) if self.gap.how == "field" else ()
        wanted = (each.reader for each in readings if each.by_name and each.reader is not self.writer)
        return any(self.gap.path == ("content",) or not self.calls(reader) for reader in wanted)

    @property
    def is_chat(self) -> bool:
        return is_message(self.gap.piece)


_RULES: tuple[StateRule[_Discard], ...] = (
    StateRule("the reducer is not known", lambda c: c.lineage.inferred and (c.is_old or len(c.fate.writers) < 2), None),
    StateRule("a stripped field, and later code reads the key", lambda c: c.is_read_by_code, "replaced_unread"),
    StateRule("a stripped field", lambda c: c.gap.how == "field", "unsettled"),
    StateRule("a revision", lambda c: c.is_old and any(c.fate.key in each.asked for each in c.fate.writers), None),
    StateRule(
        "a shallow merge, after a read", lambda c: c.is_old and c.was_read and c.is_shallow_merge, "had_it_whole"
    ),
    StateRule("it had been used", lambda c: c.is_old and c.was_read, None),
    StateRule("a maximum, a ranking or a filter", lambda c: c.fate.choice == "value" and c.gap.how != "twin", None),
    StateRule("a count or a flag", lambda c: c.fate.choice is None and is_number(c.piece) and not c.piece, None),
    StateRule("a window over a conversation", lambda c: c.is_chat and c.gap.how == "item", "left_the_context"),
    StateRule("records made unique by a field", lambda c: not c.is_chat and c.gap.how == "twin", "deliberate"),
    StateRule(
        "one entry of several was updated", lambda c: c.is_old and c.gap.how == "leaf" and not c.fate.whole, None
    ),
    StateRule(
        "a step keeps its own latest",
        lambda c: c.is_old and all(each.name == c.writer.name for each in c.fate.writers),
        "deliberate",
    ),
    *HARMLESS,
    StateRule("a later step reads the key", lambda c: c.next_reader, "replaced_unread"),
    StateRule(
        "a later step is given the key, and no code made it",
        lambda c: c.possible_reader and c.is_result,
        "replaced_unread",
    ),
    StateRule("a later step may read the key", lambda c: c.possible_reader, "unsettled"),
    StateRule("no step reads the key afterwards", lambda c: True, "deliberate"),
)


def outvoted(fate: Fate) -> Finding:
    winners = [name or "the input" for name in fate.winners]
    kept = ", ".join(winners[:3]) + (f" and {len(winners) - 3} more" if len(winners) > 3 else "")
    return told(
        fate,
        # One flag left of several may be their `any` or `all`.
        "unsettled" if isinstance(fate.produced, bool) else "replaced_unread",
        "merge_lost",
        headline="discarded by the merge",
        message=f"Of {fate.writers} writes, {phrases(fate)['culprit']} kept that of {kept} and discarded that of "
        f"{fate.route.producer}.",
        fix="Gather the writes into a list and let one step reconcile them.",
    )


def merge_lost(fate: Discarded, lineage: StateLineage) -> StateFinding | None:
    gaps = fate.gaps[:_GAPS_JUDGED]
    cases = [_Discard(fate, lineage, [gap.piece] if is_message(gap.piece) else gap.piece, gap) for gap in gaps]
    judged = [(evidence, case) for case in cases if (evidence := first_rule(_RULES, case).evidence)]
    if not judged:
        return None
    evidence, case = min(judged, key=lambda pair: SEVERITIES[pair[0]] != "loss")
    gap, channel = case.gap, fate.channel or Channel(fate.key)
    path = format_path(fate.key, gap.path) or fate.key
    fields = _cut(fate, gap, path) if gap.cut else _left_out(fate, gap, path)
    fields |= {"key": path, "produced_chars": size(gap.piece if gap.path else fate.write.value), **_place(fate)}
    found = state_finding(
        fate, evidence, "merge_lost", case.possible_reader, fix=_fix(fate, channel, gap, path), **fields
    )
    return found._replace(
        remnants=tuple(Remnant(gap.piece[a:b], gap.piece) for a, b in gap.cut.ranges[:1]) if gap.cut else ()
    )


def _left_out(fate: Discarded, gap: Gap, path: str) -> dict[str, Any]:
    write, channel = fate.write, fate.channel or Channel(fate.key)
    what = owned(write.by, path) if fate.whole or gap.path else f"some of {owned(write.by, path)}"
    kept = f" and kept the write of {listed(each.by for each in fate.kept)}" if fate.kept and gap.how != "field" else ""
    rivals = f" It had {len(fate.writers)} writes in one superstep." if fate.fresh and len(fate.writers) > 1 else ""
    gone = {identity(each.piece) for each in fate.gaps}
    partly = isinstance(write.value, list) and not fate.whole and not gap.path
    pieces = [each.piece for each in fate.gaps]
    return {
        "headline": "discarded by the reducer",
        "message": f"{reducer_of(channel)} discarded {what}{kept}.{rivals}",
        "effect": "never saw it.",
        "lost": lost_of(pieces) if len(pieces) > 1 or gap.how != "leaf" else lost_of(gap.piece, fate.seen),
        "seen_chars": size([item for item in write.value if identity(item) not in gone]) if partly else 0,
    }


def _cut(fate: Discarded, gap: Gap, path: str) -> dict[str, Any]:
    assert gap.cut and fate.channel
    kept, edges = gap.cut.chars, [0, *(edge for span in gap.cut.ranges for edge in span), len(gap.piece)]
    return {
        "headline": f"cut to {kept:,} characters by the reducer",
        "cause": gap.cut.kept,
        "amount": kept,
        "message": f"{reducer_of(fate.channel)} kept only {kept:,} of the {len(gap.piece):,} characters of "
        f"{owned(fate.write.by, path)}.",
        "effect": "got the cut value.",
        "lost": lost_text(gap.piece[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b),
        "seen_chars": kept,
    }


def _fix(fate: Discarded, channel: Channel, gap: Gap, path: str) -> str:
    if gap.how == "field":
        return (
            f"Let {reducer_of(channel)} keep messages as they are, without a `format`, or give this a key of its own."
        )
    if gap.how == "twin":
        return "Give each item an id of its own: one with a known id takes the place of the other."
    if gap.how == "key" and len(gap.path) > 1:
        return f"Give {declared(key_of(channel), channel.source)} a reducer that merges nested dicts too."
    if gap.path:
        return f"Let each writer use an entry of its own in `{fate.key}`, in place of `{path}`."
    if gap.how == "cut" or (gap.how == "item" and fate.seen not in [each.value for each in fate.kept]):
        return f"Raise or remove the limit in {reducer_of(channel)}, and let one node choose what to keep."
    if gap.how == "item":
        return f"Declare {declared(key_of(channel), channel.source)} as `Annotated[list, operator.add]`."
    return gather_fix(channel)


def _place(fate: WriteFate) -> dict[str, Any]:
    """A reducer is part of the graph that declares it."""
    return {"step": fate.state.owner, "source": fate.channel and fate.channel.source}


def refused(fate: WritesRefused, lineage: StateLineage) -> StateFinding:
    """The framework raised, so nothing was lost in silence; the note puts the cause beside the error."""
    channel = fate.channel or Channel(fate.key)
    return state_finding(
        fate,
        "unsettled",
        "merge_lost",
        None,
        **_place(fate),
        cause="refused",
        lost=lost_text(write.value for write in fate.shown),
        headline="parallel writes refused",
        message=f"{listed(write.by for write in fate.shown)} wrote `{fate.key}` in the same superstep. "
        f"`{key_of(channel)}` has no reducer, so the graph refused all {len(fate.shown)} writes and failed.",
        fix=gather_fix(channel),
    )


def run_together(fate: RunTogether, lineage: StateLineage) -> StateFinding:
    channel = fate.channel or Channel(fate.key)
    return state_finding(
        fate,
        "unsettled",
        "altered",
        None,
        **_place(fate),
        seen_chars=size(fate.seen),
        headline="texts run together",
        message=f"{reducer_of(channel)} joined {len(fate.shown)} texts with nothing between them.",
        fix=gather_fix(channel),
    )


def passed_over(fate: PassedOver, lineage: StateLineage) -> StateFinding:
    reader = name_of(fate.reader)
    return state_finding(
        fate,
        "unsettled",
        "unused",
        fate.reader,
        step=fate.reader.name,
        lost=lost_of(fate.write.value),
        headline="arrived and was passed over",
        message=f"{listed(write.by for write in fate.shown)} each added to `{fate.key}`. {reader} passed on only "
        f"{owned(fate.used.by, fate.key)}, which stands at one end of the list.",
        fix=f"Let {reader} reconcile every item: their order says nothing of their merit.",
    )
