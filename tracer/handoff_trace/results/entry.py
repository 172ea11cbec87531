"""From a trace's stored spans to its analysis."""

from collections.abc import Sequence

from handoff_trace.model.findings import Analysis
from handoff_trace.model.trace import Acceptance
from handoff_trace.spans.span import Span


def analyse_spans(spans: Sequence[Span], rules: Sequence[Acceptance]) -> Analysis:
    # The viewer's first screen and a cached summary need neither of these, and they are slow to load.
    from handoff_trace.analysis.detect import analyse
    from handoff_trace.dialects import read_trace

    return analyse(read_trace(spans), rules)
