"""`jaeger-json`: a file for the upload tab of Jaeger's UI, with losses tagged."""

from pathlib import Path

from handoff_trace.otlp.write.jaeger import jaeger_trace
from handoff_trace.otlp.write.otlp_json import json_bytes
from handoff_trace.results.export.selection import Selection


def write_jaeger_json(selection: Selection, path: Path) -> int:
    count = 0
    with path.open("wb") as file:
        file.write(b'{"data":[')
        for spans in selection.traces(tag_losses=True):
            file.write((b"," if count else b"") + json_bytes(jaeger_trace(spans)))
            count += len(spans)
        file.write(b"]}\n")
    return count
