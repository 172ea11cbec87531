"""`otlp-json`: the spans exactly as stored, for another store or a Collector."""

from itertools import chain
from pathlib import Path

from handoff_trace.otlp.weight import batches
from handoff_trace.otlp.write.otlp_json import json_bytes, resource_spans, to_json
from handoff_trace.results.export.selection import Selection

# The Collector's file receiver reads lines of up to 1 MiB.
_LINE_BYTES = 2**19


def write_otlp_json(selection: Selection, path: Path) -> int:
    """One request, or if the name ends in .jsonl or .ndjson, many short ones, each on a line."""
    as_lines = path.suffix in (".jsonl", ".ndjson")
    count = 0
    with path.open("wb") as file:
        file.write(b"" if as_lines else b'{"resourceSpans":[')
        for batch in batches(chain.from_iterable(selection.traces(tag_losses=False)), _LINE_BYTES):
            if as_lines:
                file.write(to_json(batch) + b"\n")
            else:
                file.write((b"," if count else b"") + b",".join(map(json_bytes, resource_spans(batch))))
            count += len(batch)
        file.write(b"" if as_lines else b"]}\n")
    return count
