"""Recognising a file's format by its content."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import IO

from handoff_trace import transcripts
from handoff_trace.otlp.read.documents import holds_spans, read_documents
from handoff_trace.otlp.read.json_stream import read_json
from handoff_trace.otlp.read.records import CUT_SHORT, Incoming, OtherSignal, Unread
from handoff_trace.otlp.read.table import is_table, read_rows
from handoff_trace.otlp.read.wire import read_framed, read_protobuf

KNOWN = (
    "OTLP (JSON or protobuf, as the Collector and Tempo write it too), Jaeger's and Zipkin's JSON, the OpenTelemetry "
    "console exporter's output, LangSmith's runs, Langfuse's traces, Phoenix's spans (JSON or CSV), MLflow's traces, "
    f"and {transcripts.KNOWN}"
)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_CONSOLE = re.compile(rb'"span_id": "0x[0-9a-f]{16}",\s+"trace_state"')
_REFUSED = {
    b"PK\x03\x04": "it is a zip archive. Unpack it and import the files inside",
    b"PAR1": "it is Parquet, which is only exported. Save it as JSON or CSV, or move runs between stores as otlp-json",
}


def transcript_format(file: IO[bytes]) -> transcripts.Format | None:
    """None for a file that holds spans, or anything else."""
    file.seek(0)
    if not transcripts.SIGNS.search(file.read(2**20)):
        return None
    values = (value[1] for value in islice(read_json(file), 20) if not isinstance(value, Unread))
    return transcripts.format_of(takewhile(lambda value: not holds_spans(value), values))


def read_records(file: IO[bytes]) -> Iterator[Incoming]:
    """The records of a seekable file that is not compressed and, if it is text, is not UTF-16 or UTF-32."""
    file.seek(0)
    head = file.read(2**20)
    is_binary = _CONTROL.search(head, 0, 512)
    if refusal := _REFUSED.get(head[:4]):
        yield Unread("", refusal)
    # Protobuf's first byte is also a newline, but text has no other control characters.
    elif head.startswith(b"\n") and is_binary:
        yield from read_protobuf(file)
    elif head[:1] < b"\t" and head[4:5] == b"\n":
        yield from read_framed(file)
    elif is_binary and b'{"' not in head[:512]:
        yield Unread("", "it is neither text nor OTLP")
    elif _CONSOLE.search(head):
        yield from (OtherSignal() if _is_printed(record) else record for record in read_json_records(file))
    else:
        yield from read_documents(read_rows(file) if is_table(head[: 2**14]) else read_json(file))


def read_json_records(file: IO[bytes]) -> Iterator[Incoming]:
    return read_documents(read_json(file))


def _is_printed(record: Incoming) -> bool:
    """The console exporter shares its output with the program. A span that is torn or wrong is still named."""
    if not isinstance(record, Unread) or record.one_span:
        return False
    return not record.reason.startswith(CUT_SHORT) and "in the document" not in record.reason
