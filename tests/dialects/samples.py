"""The recorded and exported files, and spans made by hand."""

import json
from pathlib import Path

from handoff_trace.spans.span import Event, Span

EXPORTS = Path(__file__).parent / "exports"
FIXTURES = Path(__file__).parent / "fixtures"
SETUPS = sorted(path.stem for path in FIXTURES.glob("*.json"))
WHOLE = [setup for setup in SETUPS if "+" not in setup]


def loaded(name):
    text = (EXPORTS / name).read_text()
    return list(map(json.loads, text.splitlines())) if name.endswith(".jsonl") else json.loads(text)


def span(number, attributes, parent=None, events=(), end=None, **fields):
    return Span(
        **{"run_id": "r", "trace_id": "t", "name": f"span{number}", **fields},
        span_id=str(number),
        parent_id=parent and str(parent),
        start_ns=number * 10,
        end_ns=end or number * 10 + 5,
        attributes=attributes,
        events=tuple(Event(name, 0, body) for name, body in events),
    )
