import dataclasses

import pytest

from handoff_trace.model.trace import Step
from handoff_trace.spans.span import Span, make_span, quick


def test_a_record_that_is_made_quickly_is_like_any_other_and_frozen():
    fields = {"run_id": "r", "trace_id": "t", "span_id": "s", "name": "n", "start_ns": 0}
    span = make_span(**fields)
    step = quick(Step)(span=span, name="n", attempt=2)
    assert (span, step) == (Span(**fields), Step(span=span, name="n", attempt=2))
    assert span.attributes is not make_span(**fields).attributes
    with pytest.raises(dataclasses.FrozenInstanceError):
        step.name = "other"
