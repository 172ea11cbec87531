"""A reducer added something that the key held already."""

from collections import Counter
from collections.abc import Iterator, Sequence

from handoff_trace.analysis.diff.values import has_unknown, is_conversation
from handoff_trace.analysis.state.ledger import Cell, Incident, Part, Writing
from handoff_trace.analysis.state.values import is_blank, is_number, items_of, mark, text_length
from handoff_trace.analysis.state.wording import boundary_of, reducer_of, sentence
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.state import Channel

# Equal items shorter than this are votes, labels and ticks, which repeat for good reasons.
_DISTINCTIVE = 20


def duplicated(
    channel: Channel, old: Cell, writings: Sequence[Writing], fresh: Sequence[Part], after: Payload
) -> Iterator[Incident]:
    everyone = [*old.parts, *fresh]
    for writing in writings:
        if again := _returned_again(channel.name, old, writing, writings, after):
            who = writing.actor.label
            if writing.from_graph:
                cause = f"the graph in {who} returned its whole `{channel.name}`, with what it had been given"
                fix = f"Keep `{channel.name}` out of the subgraph's input schema, or return only what is new."
            else:
                cause = f"{who} {'returned' if writing.actor.name else 'held'} what `{channel.name}` already had"
                fix = f"Let {who} give only what is new: the reducer does the adding."
            for part in _one_per_producer(again):
                message = f"{cause}, and {reducer_of(channel)} added {part.actor.owns(channel.name)} again."
                yield _incident(channel, part, everyone, after, message, fix)
        elif _applied_twice(old, writing, writings, after):
            part = writing.parts[-1]
            message = f"{reducer_of(channel)} added {part.actor.owns(channel.name)} twice."
            fix = "Return a new list from the reducer, and leave the old one alone: a router calls the reducer too."
            yield _incident(channel, part, everyone, after, message, fix)


def _returned_again(key: str, old: Cell, writing: Writing, writings: Sequence[Writing], after: Payload) -> list[Part]:
    """The old parts that the write brought a second time."""
    actor, before, value = writing.actor, old.value, writing.value
    if not old.parts or is_blank(before) or not before or writing.forced:
        return []
    # A resumed subgraph's values come from its own checkpoint, so they are known by age and not by identity.
    carried = writing.parts[0].actor.earlier or not set(old.parts).isdisjoint(writing.parts)
    copied = carried or (actor.echoes and value == before)
    if not (copied or (actor.may_have_read(key) and not writing.from_graph) or actor.name is None):
        return []
    if is_number(before):
        values = [w.value for w in writings]
        summed = all(map(is_number, [*values, after])) and abs(before + sum(values) - after) < 1e-9
        return [part for part in old.parts if part.value] if copied and summed and type(after) is not bool else []
    if isinstance(before, str):
        repeated = isinstance(value, str) and isinstance(after, str) and before in value and after.count(before) > 1
        return list(old.parts) if repeated and (copied or 8 <= len(before) < len(value)) else []
    if not (isinstance(before, list) and isinstance(value, list) and isinstance(after, list)) or has_unknown(value):
        return []
    if len(after) < len(before) + sum(len(items_of(w.value)) for w in writings):
        return []
    if len(value) >= len(before) and Counter(map(mark, before)) <= Counter(map(mark, value)):
        repeats_itself = len(value) == len(before) and all(part.actor.name == actor.name for part in old.parts)
        slight = len(value) == 1 and text_length(value) < _DISTINCTIVE
        by_caller = actor.name is None and not (is_conversation(value) and len(value) > len(before) > 1)
        return list(old.parts) if copied or not (repeats_itself or slight or by_caller) else []
    if key in actor.asked and value and text_length(value) >= _DISTINCTIVE and all(item in before for item in value):
        # A filtered or sorted copy, meant to replace the list.
        others = [part for part in old.parts if part.actor.name != actor.name and not part.actor.earlier]
        return [part for part in others if any(item in value for item in items_of(part.value))]
    return []


def _applied_twice(old: Cell, writing: Writing, writings: Sequence[Writing], after: Payload) -> bool:
    before, items = items_of(old.value), items_of(writing.value)
    if not isinstance(after, list) or len(after) <= len(before) + sum(len(items_of(w.value)) for w in writings):
        return False
    surplus = Counter(map(mark, after)) - Counter(map(mark, before))
    surplus -= Counter(mark(item) for w in writings for item in items_of(w.value))
    return bool(items) and Counter(map(mark, items)) <= surplus


def _one_per_producer(parts: Sequence[Part]) -> list[Part]:
    fresh = [part for part in parts if "duplicated" not in part.reported and not is_blank(part.value)]
    firsts = {part.actor.name: part for part in reversed(fresh)}
    for part in fresh:
        if firsts[part.actor.name] is not part:
            part.reported.add("duplicated")
    return [part for part in fresh if firsts[part.actor.name] is part]


def _incident(channel: Channel, part: Part, writes: list[Part], after: Payload, message: str, fix: str) -> Incident:
    return Incident(
        kind="duplicated",
        harm="yes",
        key=channel.name,
        part=part,
        writes=writes,
        seen=after,
        arrived=after,
        headline="arrived twice",
        message=sentence(message),
        effect="got it twice.",
        fix=fix,
        boundary=boundary_of(channel),
        source=channel.source,
    )
