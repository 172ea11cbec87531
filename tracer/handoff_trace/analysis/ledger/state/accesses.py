"""Shared state that is no graph's, such as a session's: each write replaces the last."""

from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.state.gaps import Missed, StateRun
from handoff_trace.analysis.ledger.state.merges import KeyUpdate
from handoff_trace.analysis.ledger.state.records import (
    UNSET,
    Delivery,
    KeyValue,
    PendingWrite,
    StateHistory,
    StateWrite,
    Visit,
    WithheldWrite,
    mark_read,
)
from handoff_trace.model.payloads import has_unknown
from handoff_trace.model.trace import StateAccess, Step, Tool
from handoff_trace.spans.payload import UNRECORDED
from handoff_trace.spans.state import Channel


def replay_accesses(flow: Flow) -> StateRun:
    trace = flow.trace
    run, state = StateRun(flow, f"{trace.root.id}:state"), StateHistory(None)
    events = []
    for node in (node for node in trace.nodes if node.accesses):
        user = node if isinstance(node, Step | Tool) else trace.step_of(node)
        visit = Visit(user.name if user else None, user)
        visit.wrote = {access.key: access.value for access in node.accesses if access.action == "write"}
        if visit.wrote:
            state.count_round({key: [visit] for key in visit.wrote})
        events += [(access, visit) for access in node.accesses]
    for access, visit in sorted(events, key=lambda event: event[0].time_ns):
        (_read if access.action == "read" else _write)(access, visit, state, run)
    run.add(*_under_another_key(events, state, run))
    # A step that reads a key again and again was handed each write once.
    run.deliveries = list({(each.reader, each.key): each for each in reversed(run.deliveries)}.values())[::-1]
    return run


def _read(access: StateAccess, reader: Visit, state: StateHistory, run: StateRun) -> None:
    held = state.values.get(access.key, UNSET)
    run.note_reading(access.key, reader, by_name=True)
    if access.value is UNRECORDED:
        return
    mark_read(held.writes, reader, by_name=True)
    if (held.value != access.value and not has_unknown([held.value, access.value])) or not held.writes:
        # It was there at the start, or was written where nothing is recorded.
        held = state.values[access.key] = KeyValue(access.value, (StateWrite(Visit(None), access.value, read=True),))
    if held.writes[-1].by is not reader:
        run.deliveries.append(Delivery(reader, access.key, access.value, held.writes))


def _under_another_key(events: list[tuple[StateAccess, Visit]], state: StateHistory, run: StateRun) -> Iterator[Missed]:
    """For each step that got nothing of the state, the latest write before its asking that nobody ever read."""
    unread = [(key, held.writes[-1]) for key, held in state.values.items() if held.writes and not held.writes[-1].read]
    times = {(visit, access.key): access.time_ns for access, visit in events if access.action == "write"}
    for access, reader in _asked_in_vain(events, run):
        before = [(times[w.by, key], key, w) for key, w in unread if w.by is not reader]
        if latest := max((each for each in before if each[0] < access.time_ns), key=itemgetter(0), default=None):
            _, key, write = latest
            withheld = WithheldWrite(key, write, "other_key", reader, meant=access.key)
            yield Missed(
                key=key, write=write, seen=None, state=state, withheld=withheld, reader=reader, asked=access.key
            )


def _asked_in_vain(events: list[tuple[StateAccess, Visit]], run: StateRun) -> list[tuple[StateAccess, Visit]]:
    written = {access.key for access, _ in events if access.action == "write"}
    served = {delivery.reader for delivery in run.deliveries}
    return [
        (a, reader) for a, reader in events if a.value is UNRECORDED and a.key not in written and reader not in served
    ]


def _write(access: StateAccess, writer: Visit, state: StateHistory, run: StateRun) -> None:
    old, channel = state.values.get(access.key, UNSET), Channel(access.key, source=access.source)
    update = KeyUpdate(state, channel, old, [PendingWrite.own(writer, access.value)], access.value)
    now, gaps = update.apply()
    state.values[access.key] = replace(now, writes=old.writes) if old.value == access.value else now
    run.add(*gaps)
