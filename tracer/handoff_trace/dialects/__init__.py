"""Readers that turn spans, ours or other people's, into the one trace model."""

from collections.abc import Sequence

from handoff_trace.analysis.model import Trace
from handoff_trace.dialects.native import read_native
from handoff_trace.spans import keys
from handoff_trace.spans.payload import read_json
from handoff_trace.spans.span import Span


def read_trace(spans: Sequence[Span]) -> Trace:
    """Read the spans of one trace. There must be at least one."""
    ordered = sorted(spans, key=lambda span: span.start_ns)
    task = next((span.attributes for span in ordered if keys.TASK_ID in span.attributes), {})
    expected = read_json(task.get(keys.TASK_EXPECTED, "{}"))
    return Trace(
        run_id=ordered[0].run_id,
        id=ordered[0].trace_id,
        nodes=tuple(map(read_native, ordered)),
        task=task.get(keys.TASK_ID),
        repeat=task.get(keys.TASK_REPEAT, 0),
        expected={
            field: tuple(map(str, words)) if isinstance(words, list) else (str(words),)
            for field, words in expected.items()
        },
    )
