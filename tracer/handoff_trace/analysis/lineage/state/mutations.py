"""A node changed an object of the state in place, and the graph holds that same object."""

from handoff_trace.analysis.lineage.state.fates import ChangedInPlace, WriteFate
from handoff_trace.analysis.lineage.state.records import KeyValue, StateHistory, StateWrite, Visit
from handoff_trace.analysis.lineage.state.values import identity, writer_of
from handoff_trace.model.payloads import holds
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.state import Channel


def changed_in_place(
    state: StateHistory, channel: Channel, old: KeyValue, now: Payload, by: Visit
) -> tuple[KeyValue, list[WriteFate]]:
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
    fate = ChangedInPlace(key=key, write=write, seen=now, shown=shown, state=state, by=by, removed=gone)
    return value, [fate]


def _difference(old: Payload, now: Payload) -> tuple[Payload, list[Payload]]:
    """What was added, in the value's own form, and the pieces that were removed."""
    if isinstance(old, list) and isinstance(now, list):
        before, after = set(map(identity, old)), set(map(identity, now))
        if len(now) > len(old):
            return now[len(old) :] if now[: len(old)] == old else [i for i in now if identity(i) not in before], []
        # With the length unchanged, items were edited or reordered.
        return [], [item for item in old if identity(item) not in after] if len(now) < len(old) else []
    if isinstance(old, dict) and isinstance(now, dict):
        changed = {k: v for k, v in now.items() if k not in old or old[k] != v}
        # An entry that was cut short is still its first writer's.
        added = {k: v for k, v in changed.items() if not (isinstance(v, str) and holds(old.get(k), v))}
        return added, [old[k] for k in old if k not in now]
    return now, []
