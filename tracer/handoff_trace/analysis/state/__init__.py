"""Handoffs through a graph's shared state."""

from handoff_trace.analysis.findings import Handoff
from handoff_trace.analysis.model import Trace


def state_handoffs(trace: Trace, found: list[Handoff]) -> list[Handoff]:
    return found
