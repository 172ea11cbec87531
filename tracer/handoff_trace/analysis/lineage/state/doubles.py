"""A reducer added something that the key held already."""

from collections import Counter
from collections.abc import Sequence

from handoff_trace.analysis.lineage.state.records import KeyValue, PendingWrite, StateWrite
from handoff_trace.analysis.lineage.state.values import identity, is_blank, is_number, is_short, items_of
from handoff_trace.model.payloads import has_unknown, is_conversation
from handoff_trace.spans.payload import Payload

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
        summed = all(map(is_number, [*values, after])) and abs(before + sum(values) - after) < 1e-9
        return [write for write in old.writes if write.value] if copied and summed and type(after) is not bool else []
    if isinstance(before, str):
        texts = isinstance(new.value, str) and isinstance(after, str)
        repeated = texts and before in new.value and after.count(before) > 1
        return old.writes if repeated and (copied or _LEAST_TEXT <= len(before) < len(new.value)) else []
    if not all(isinstance(each, list) for each in (before, new.value, after)) or has_unknown(new.value):
        return []
    appended = len(after) >= len(before) + sum(len(items_of(value)) for value in values)
    return _items_again(key, old, new, copied=copied) if appended else []


def applied_twice(before: Payload, value: Payload, values: Sequence[Payload], after: Payload) -> bool:
    written = [item for each in values for item in items_of(each)]
    if not isinstance(after, list) or len(after) <= len(items_of(before)) + len(written):
        return False
    surplus = Counter(map(identity, after)) - Counter(map(identity, [*items_of(before), *written]))
    return bool(items_of(value)) and Counter(map(identity, items_of(value))) <= surplus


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
    if len(value) >= len(before) and Counter(map(identity, before)) <= Counter(map(identity, value)):
        slight = len(value) == 1 and is_short(value)
        whole_history = is_conversation(value) and len(value) > len(before) > 1
        by_caller = by.name is None and not by.edits and not whole_history
        return old.writes if copied or not (_repeats_itself(old, new) or slight or by_caller) else []
    if key in by.asked and value and not is_short(value) and all(item in before for item in value):
        # A filtered or sorted copy, meant to replace the list.
        others = [write for write in old.writes if write.by.name != by.name and not write.by.earlier]
        return [write for write in others if any(item in value for item in items_of(write.value))]
    return []
