"""`duplicated`: something arrived twice from one origin.

A node returns `state["log"] + ["bar"]` for a key whose reducer appends, so the old entries arrive twice.
"""

from dataclasses import replace

from handoff_trace.analysis.findings.state_evidence import LostWrite
from handoff_trace.analysis.findings.state_wording import StateFinding, name_of, owned, reducer_of, state_finding
from handoff_trace.analysis.findings.wording import phrases, told
from handoff_trace.analysis.lineage.fates import Fate
from handoff_trace.analysis.lineage.state.fates import Doubled, StateLineage
from handoff_trace.model.findings import Finding
from handoff_trace.model.payloads import size
from handoff_trace.spans.state import Channel


def doubled(fate: Fate) -> Finding:
    names = phrases(replace(fate, path=fate.path[:-1]))
    what = f"An item of {names['subject']}" if fate.path else names["subject"]
    return told(
        fate,
        "arrived_twice",
        "duplicated",
        headline="arrived twice",
        message=f"{what} reached {names['receiver']} twice.",
        fix=f"Make {names['culprit']} pass each item once.",
    )


def duplicated(fate: Doubled, lineage: StateLineage) -> StateFinding:
    by, key, channel = fate.by, fate.key, fate.channel or Channel(fate.key)
    added = f"{reducer_of(channel)} added {owned(fate.write.by, key)}"
    if by is None:
        message = f"{added} twice."
        fix = "Return a new list from the reducer, and leave the old one alone: a router calls the reducer too."
    elif fate.from_graph:
        message = (
            f"the graph in {name_of(by)} returned its whole `{key}`, with what it had been given, and {added} again."
        )
        fix = (
            f"Give the subgraph an input schema without `{key}`, or call it from a node that returns only what is new."
        )
    else:
        message = f"{name_of(by)} {'returned' if by.name else 'held'} what `{key}` already had, and {added} again."
        fix = f"Let {name_of(by)} give only what is new: the reducer does the adding."
    reader = LostWrite(fate, lineage, fate.write.value).possible_reader
    # What the last superstep writes is the graph's result.
    is_result = not fate.state.path and fate.round == fate.state.rounds
    return state_finding(
        fate,
        "arrived_twice" if reader or is_result else "deliberate",
        "duplicated",
        reader,
        step=by.name if by else fate.state.owner,
        source=(by and by.source) or channel.source,
        seen_chars=size(fate.seen),
        headline="arrived twice",
        message=message,
        effect="got it twice.",
        fix=fix,
    )
