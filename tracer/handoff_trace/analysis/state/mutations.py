"""A node changed an object of the state in place, and the graph holds that same object."""

from handoff_trace.analysis.diff import holds
from handoff_trace.analysis.state.cuts import cut_in_place
from handoff_trace.analysis.state.ledger import Actor, Cell, Harm, Incident, Ledger, Part
from handoff_trace.analysis.state.values import mark, owner
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.state import Channel


def leaked(channel: Channel, old: Cell, now: Payload, actor: Actor, ledger: Ledger) -> Cell:
    key = channel.name
    added, removed = _difference(old.value, now)
    change = Part(actor, added or now)
    if key not in actor.wrote:
        gone = [piece for piece in removed if not holds(list(actor.wrote.values()), piece)]
        harmful = bool(old.parts and gone)
        if old.parts and not gone and (cut := cut_in_place(key, old.parts, old.value, now, actor)):
            ledger.report([cut])
            return Cell(now, old.parts)
        harm: Harm = "if_read" if harmful else "no"
        part = owner(old.parts, gone[0]) if harmful else change
        if harmful:
            message = f"{actor.label} removed some of {part.actor.owns(key)} in place, outside its return value."
        else:
            message = (
                f"{actor.label} changed `{key}` in place and did not return it. Later nodes see the change only "
                "because they share the object; streams of updates, and a run resumed from a checkpoint, may not."
            )
        incident = Incident(
            kind="mutated_in_place",
            harm=harm,
            key=key,
            part=part,
            writes=[Part(old.parts[-1].actor, old.value)] if old.parts else [change],
            seen=now,
            arrived=now,
            headline="changed in place",
            message=message,
            effect="got what was left." if harmful else "",
            fix=f"Let {actor.label} work on a copy of `{key}`, and return what should change.",
            boundary=actor.name,
            source=actor.source,
        )
        ledger.report([incident])
    elif channel.kind == "plain":
        # An ordinary write by another route.
        return Cell(now, old.parts)
    return Cell(now, (*old.parts, change) if added else old.parts)


def _difference(old: Payload, now: Payload) -> tuple[Payload, list[Payload]]:
    """What was added, in the value's own form, and the pieces that were removed."""
    if isinstance(old, list) and isinstance(now, list):
        before, after = set(map(mark, old)), set(map(mark, now))
        if len(now) > len(old):
            return now[len(old) :] if now[: len(old)] == old else [i for i in now if mark(i) not in before], []
        # With the length unchanged, items were edited or reordered.
        return [], [item for item in old if mark(item) not in after] if len(now) < len(old) else []
    if isinstance(old, dict) and isinstance(now, dict):
        return {k: v for k, v in now.items() if k not in old or old[k] != v}, [old[k] for k in old if k not in now]
    return now, []
