"""Reading back what a test recorded."""

import json
import subprocess
import sys
import textwrap

from handoff_trace.analysis.analyse import analyse
from handoff_trace.dialects import read_trace
from handoff_trace.spans import keys
from handoff_trace.spans.payload import read_payload
from handoff_trace.spans.rows import COLUMNS, from_row


def spans(store, kind=None):
    with store.connect() as connection:
        rows = connection.execute(f"SELECT {COLUMNS} FROM span_rows ORDER BY start_ns").fetchall()
    return [span for span in map(from_row, rows) if kind in (None, span.attributes.get(keys.KIND))]


def by_name(store):
    return {span.name: span for span in spans(store)}


def output(span):
    return read_payload(span.attributes, keys.OUTPUT)


def given(span):
    return read_payload(span.attributes, keys.INPUT)


def parsed(span, key):
    return json.loads(span.attributes[key])


def findings(store):
    traces = {}
    for span in spans(store):
        if span.attributes.get(keys.KIND) != "run":
            traces.setdefault(span.trace_id, []).append(span)
    return [finding for trace in traces.values() for finding in analyse(read_trace(trace)).findings]


def journal_text(store):
    return "".join(path.read_text(encoding="utf-8") for path in store.folder.rglob("*.jsonl"))


def script(folder, source, name="app.py"):
    path = folder / name
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    return path


def python(*args, **options):
    return subprocess.run([sys.executable, *map(str, args)], capture_output=True, encoding="utf-8", **options)
