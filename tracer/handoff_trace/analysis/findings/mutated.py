"""`mutated_in_place`: a node changed an object that the graph holds too, outside its return value.

A node pops an item from `state["faults"]` to look at it, and the next node gets the list without it. An assignment
that the graph discards is found with the other writes that never arrive, in `state_dropped`.
"""

from handoff_trace.analysis.findings.state_evidence import LostWrite
from handoff_trace.analysis.findings.state_wording import StateFinding, lost_of, name_of, owned, state_finding
from handoff_trace.analysis.lineage.state.fates import ChangedInPlace, StateLineage
from handoff_trace.model.payloads import size


def mutated(fate: ChangedInPlace, lineage: StateLineage) -> StateFinding:
    who, key = name_of(fate.by), fate.key
    reader = LostWrite(fate, lineage, fate.write.value).next_reader if fate.removed else None
    if fate.removed:
        message = f"{who} removed some of {owned(fate.write.by, key)} in place, outside its return value."
    else:
        message = (
            f"{who} changed `{key}` in place and did not return it. Later nodes see the change only because they "
            "share the object; streams of updates, and a run resumed from a checkpoint, may not."
        )
    # A node that takes from a list and is itself the next to read it is working through a queue.
    harmed = reader is not None and reader.name != fate.by.name
    return state_finding(
        fate,
        "changed_in_place" if harmed else "deliberate",
        "mutated_in_place",
        reader,
        step=fate.by.name,
        source=fate.by.source,
        boundary=fate.by.name,
        lost=lost_of(list(fate.removed)) if fate.removed else None,
        seen_chars=size(fate.seen),
        headline="changed in place",
        message=message,
        effect="got what was left.",
        fix=f"Let {who} work on a copy of `{key}`, and return what should change.",
    )
