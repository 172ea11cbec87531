"""What a task was expected to need."""

from handoff_trace.model.trace import Trace
from handoff_trace.spans.contract import Expectation


def expectation_of(trace: Trace) -> Expectation:
    stated = (Expectation.read(node.span) for node in trace.nodes if node.span.events)
    return next(filter(None, stated), Expectation())
