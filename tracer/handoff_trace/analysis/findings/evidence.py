"""The one table from evidence to severity. docs/findings.md prints it.

A file for a kind of finding names the row that a fate falls under, and words it:

    finding("asked_and_absent", "dropped", producer="planner", consumer="executor", step="executor", key="plan",
            lost=lost_text([plan]), headline="did not arrive", message="...", fix="...")
"""

from collections.abc import Iterable
from typing import Any, Literal

from handoff_trace.model.findings import Finding, Kind, Severity
from handoff_trace.model.payloads import as_text
from handoff_trace.spans.payload import Payload

Evidence = Literal[
    "asked_and_absent",
    "reached_nobody",
    "replaced_unread",
    "rest_never_arrived",
    "history_erased",
    "arrived_twice",
    "ended_early",
    "changed_in_place",
    "contract_broken",
    "required_fact_missing",
    "left_the_context",
    "had_it_whole",
    "facts_left_out",
    "unsettled",
    "deliberate",
    "made_good",
]
SEVERITIES: dict[Evidence, Severity] = {
    # A step, router or template asked for it, and it was absent.
    "asked_and_absent": "loss",
    # It was made to be passed on, and reached no prompt, no reader and not the answer.
    "reached_nobody": "loss",
    # A write was replaced or discarded unread, and a later step read that key.
    "replaced_unread": "loss",
    # Code kept a part, and the rest never reached that consumer in any of its calls, pages or branches.
    "rest_never_arrived": "loss",
    # A summary replaced history that the summariser was not given, or an agent's model never got its request.
    "history_erased": "loss",
    # It arrived twice from one origin.
    "arrived_twice": "loss",
    # A window, token limit or content filter ended it, and the step did not ask again or want only a label.
    "ended_early": "loss",
    # State was changed outside a step's return value, so the change is lost or leaks.
    "changed_in_place": "loss",
    # A payload that broke its contract was passed on or refused.
    "contract_broken": "loss",
    # A fact that the user said must be kept was left out.
    "required_fact_missing": "loss",
    # A model had a whole message, and a later prompt or the next agent has none of it.
    "left_the_context": "note",
    # The same consumer had a text whole, and later gets part of it.
    "had_it_whole": "note",
    # A model reworded it and left facts out.
    "facts_left_out": "note",
    # The trace cannot settle it.
    "unsettled": "note",
    # A declared filter did it, someone chose the part, or nobody asked for what is missing.
    "deliberate": "note",
    # The step asked again, or for the rest.
    "made_good": "note",
}
_LONGEST_LOST = 65_536


def finding(evidence: Evidence, kind: Kind, **fields: Any) -> Finding:
    return Finding(kind=kind, severity=SEVERITIES[evidence], evidence=evidence, **fields)


def lost_text(parts: Iterable[Payload]) -> str:
    """What did not arrive, a part on each line. Of more than 64 Ki characters it is the two ends, marked so."""
    text = "\n".join(map(as_text, parts))
    if len(text) <= _LONGEST_LOST:
        return text
    half = _LONGEST_LOST // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} lost characters are not shown …]\n{text[-half:]}"
