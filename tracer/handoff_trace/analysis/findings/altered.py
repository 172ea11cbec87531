"""`altered`: a value crossed a declared boundary and arrived rewritten, rounded, reordered, retyped or narrowed."""

from handoff_trace.analysis.findings.wording import phrases, told
from handoff_trace.analysis.lineage.fates import Fate
from handoff_trace.model.findings import Finding
from handoff_trace.model.payloads import holds


def altered(fate: Fate) -> Finding:
    produced, seen, names = fate.produced, fate.seen, phrases(fate)
    if fate.cut or (isinstance(produced, dict | list) and holds(produced, seen)):
        cause, how = "narrowed", "narrowed to one of its parts"
    elif type(produced) is not type(seen):
        cause, how = "retyped", f"changed from {type(produced).__name__} to {type(seen).__name__}"
    elif isinstance(produced, int | float):
        cause, how = "number", "changed in value"
    else:
        cause = how = "reordered" if isinstance(produced, list) else "rewritten"
    return told(
        fate,
        "unsettled",
        "altered",
        cause=cause,
        headline=how,
        message=f"On its way to {names['receiver']}, {names['subject']} was {how}.",
        fix=f"Check that {names['culprit']} keeps what {names['receiver']} needs.",
    )
