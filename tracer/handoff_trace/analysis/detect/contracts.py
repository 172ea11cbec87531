"""Findings from declared contracts and filters."""

from handoff_trace.analysis.findings import Handoff
from handoff_trace.analysis.model import Trace


def contract_findings(trace: Trace, found: list[Handoff]) -> list[Handoff]:
    return found
