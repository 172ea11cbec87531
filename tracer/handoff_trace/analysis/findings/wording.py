"""A fate as a finding: the fields that follow from its route, and the phrases that name its two ends."""

from typing import Any

from handoff_trace.analysis.findings.evidence import Evidence, finding, lost_text
from handoff_trace.analysis.lineage.fates import Fate
from handoff_trace.model.findings import Finding, Kind
from handoff_trace.model.payloads import format_path, size
from handoff_trace.spans.payload import UNRECORDED


def told(fate: Fate, evidence: Evidence, kind: Kind, *, message: str, fix: str, **fields: Any) -> Finding:
    route = fate.route
    if route.intended:
        evidence, message, fix = "deliberate", f"{message} The boundary is a declared filter.", ""
    sizes = {"produced_chars": size(fate.produced), "seen_chars": 0 if fate.seen is UNRECORDED else size(fate.seen)}
    return finding(
        evidence,
        kind,
        key=format_path(route.key, fate.path),
        producer=route.producer,
        consumer=route.consumer,
        step=route.step,
        source=route.source,
        hop=route.hop,
        aliases=route.aliases,
        lost=lost_text(fate.lost) if fate.lost else None,
        message=message[0].upper() + message[1:] if message.startswith(("the ", "a ")) else message,
        fix=fix,
        **(sizes | fields),
    )


def phrases(fate: Fate) -> dict[str, str]:
    """For a template's {subject}, {producer}, {consumer}, {receiver}, {culprit} and {key}."""
    route = fate.route
    consumer, key = route.consumer or "the next step", format_path(route.key, fate.path)
    receiver = f"{consumer}'s prompt" if route.hop == "prompted" else consumer
    owner = f"{route.producer}'s" if route.producer else "the run's"
    noun = route.noun if route.producer or route.noun != "output" else "input"
    if route.boundary and route.boundary != "<lambda>":
        culprit = f"`{route.boundary}`"
    elif route.declared:
        culprit = "the boundary"
    elif route.step and (route.step != route.consumer or route.hop != "prompted"):
        culprit = route.step
    else:
        culprit = f"the code that builds {receiver}" if route.hop == "prompted" else f"the code before {consumer}"
    return {
        "subject": f"{owner} `{key}`" if key else f"{owner} {noun}",
        "producer": route.producer or "the user",
        "consumer": consumer,
        "receiver": receiver,
        "culprit": culprit,
        "key": key or "",
    }
