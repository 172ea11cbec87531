"""Spans, requests and runs for the OTLP tests."""

import json
import random
import struct
from dataclasses import asdict, replace
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import handoff_trace as ht
from handoff_trace.otlp.read.formats import read_records
from handoff_trace.otlp.read.records import BadRecord, Unread
from handoff_trace.otlp.read.sources import opened
from handoff_trace.record.recorder import end_recordings
from handoff_trace.results.export.selection import Selection
from handoff_trace.results.reader import Results
from handoff_trace.spans.rows import COLUMNS, from_row
from handoff_trace.spans.span import Event, Link, Span
from handoff_trace.store.journal import Journal

FOREIGN = sorted((Path(__file__).parents[1] / "dialects" / "fixtures").glob("*-openinference.pb.gz"))
START = 1_700_000_000_123_456_789
PLAN = "Check the pool size first. Then compare the deploy times, and name the service that ran out of connections. é✓"
TEXTS = ["", "plain", "é✓😀", 'q"\\/\n\t\x00\x1b[2J', "\u2028\ufeff", '["a"]', "true", "NaN", "x" * 3000]
KEYS = ["", "a", "é", "a.b", "$bytes", "$map", "$float", "error", "span.kind", "event", "handoff.producers", "value"]
SCALARS = [
    *TEXTS,
    *[None, True, False, b"", b"\x00\xff\xfe"],
    *[0, 1, -1, 2**53 + 1, 2**63 - 1, -(2**63)],
    *[0.0, -0.0, 1.0, 0.1, 1e300, 5e-324, float("inf"), float("-inf"), float("nan")],
]


def span(number=1, trace=1, **fields):
    defaults = {
        "run_id": "",
        "trace_id": f"abcdef{trace:026x}",
        "span_id": f"abcd{number:012x}",
        "name": f"span {number}",
        "start_ns": START + number * 1000,
        "end_ns": START + number * 1000 + 500,
        "attributes": {"text": "é✓", "count": number},
        "resource": {"service.name": "shop"},
        "scope": {"name": "library"},
    }
    return Span(**defaults | fields)


def json_span(number=1, trace=1, **fields):
    """What `span` gives, written out by the specification and not by our own writer."""
    return {
        "traceId": f"abcdef{trace:026x}",
        "spanId": f"abcd{number:012x}",
        "name": f"span {number}",
        "kind": 1,
        "startTimeUnixNano": str(START + number * 1000),
        "endTimeUnixNano": str(START + number * 1000 + 500),
        "attributes": [
            {"key": "text", "value": {"stringValue": "é✓"}},
            {"key": "count", "value": {"intValue": str(number)}},
        ],
    } | fields


def json_request(*spans):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}
    # The resource comes last, where a reader that streams has the most trouble with it.
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans, "scope": {"name": "library"}}], "resource": resource}]}


def json_line(*spans):
    return json.dumps(json_request(*spans), ensure_ascii=False) + "\n"


def proto_request(*numbers, trace=1):
    request = ExportTraceServiceRequest()
    outer = request.resource_spans.add()
    outer.resource.attributes.add(key="service.name", value={"string_value": "shop"})
    scoped = outer.scope_spans.add(scope={"name": "library"})
    for model in (span(number, trace) for number in numbers):
        scoped.spans.add(
            trace_id=bytes.fromhex(model.trace_id),
            span_id=bytes.fromhex(model.span_id),
            name=model.name,
            kind=1,
            start_time_unix_nano=model.start_ns,
            end_time_unix_nano=model.end_ns,
            attributes=[
                {"key": "text", "value": {"string_value": "é✓"}},
                {"key": "count", "value": {"int_value": model.attributes["count"]}},
            ],
        )
    return request


def framed(*requests):
    return b"".join(struct.pack(">I", request.ByteSize()) + request.SerializeToString() for request in requests)


def random_spans(seed, count=60):
    """Spans of several runs that use every field and value type of OTLP."""
    rng = random.Random(seed)

    def value(depth=0):
        if depth > 3 or rng.random() < 0.7:
            return rng.choice(SCALARS)
        return [value(depth + 1) for _ in range(rng.randrange(3))] if rng.random() < 0.5 else attributes(depth + 1)

    def attributes(depth=0):
        return {key: value(depth) for key in rng.sample(KEYS, rng.randrange(4))}

    def some(**fields):
        return {name: item for name, item in fields.items() if item and rng.random() < 0.4}

    def one(number):
        trace = rng.randrange(6)
        return span(
            number,
            trace,
            run_id=f"run-{trace % 3}",
            parent_id=rng.choice([None, span(rng.randrange(count)).span_id]),
            name=rng.choice(TEXTS),
            otel_kind=rng.randrange(6),
            end_ns=rng.choice([None, START - 7, START + 10**9 + 1, 2**63 - 1]),
            status=rng.choice(["unset", "ok", "error"]),
            status_message=rng.choice(TEXTS),
            attributes=attributes() | {"each": SCALARS[number % len(SCALARS)]},
            events=tuple(
                Event(rng.choice(TEXTS), START + 1, attributes(), some(dropped_attributes_count=1))
                for _ in range(rng.randrange(3))
            ),
            links=tuple(
                Link(span().trace_id, span().span_id, attributes(), some(flags=1, trace_state="a=b"))
                for _ in range(rng.randrange(3))
            ),
            resource=some(**{"service.name": "shop"}) | (attributes() if rng.random() < 0.5 else {}),
            scope=some(name="n", version="1", attributes=attributes(), schema_url="u", dropped_attributes_count=2),
            extra=some(
                flags=257,
                trace_state="k=v",
                dropped_attributes_count=1,
                dropped_events_count=2,
                dropped_links_count=3,
                resource_schema_url="u",
                resource_dropped_attributes_count=4,
                resource_entity_refs=[{"type": "service", "idKeys": ["service.name"]}],
            ),
        )

    return [one(number) for number in range(count)]


def exactly(spans, *, runs=True):
    """A form in which 1, 1.0 and True differ, NaN equals itself, and order does not count."""
    spans = spans if runs else [replace(one, run_id="") for one in spans]
    return sorted(json.dumps(asdict(one), sort_keys=True, default=repr) for one in spans)


def put(store, spans):
    journal = Journal(store.folder)
    journal.append(spans)
    journal.close()
    results = Results(store)
    return Selection(results, results.runs())


def stored(store):
    with store.connect() as connection:
        return list(map(from_row, connection.execute(f"SELECT {COLUMNS} FROM span_rows ORDER BY start_ns").fetchall()))


def record_relay(name="relay", cap=60):
    """A planner whose plan is cut on its way to an executor."""
    with ht.run(name) as run, ht.task("pool", input="The pool ran dry.", expected={"cause": ["pool"]}):
        with ht.step("planner") as step:
            step.output(PLAN)
        seen = ht.handoff(PLAN, lambda plan: plan[:cap], producer="planner", consumer="executor")
        with ht.step("executor", input=seen) as step:
            step.output("done")
    return run.id


def recorded_relay(name="relay", cap=60):
    run_id = record_relay(name, cap)
    end_recordings()
    return run_id


def read_source(source):
    records = []
    try:
        with opened(source, lambda damage: records.append(Unread("", damage))) as file:
            records += read_records(file)
    except BadRecord as error:
        records.append(Unread("", str(error)))
    return records


def damaged_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at, other = rng.randrange(len(data)), rng.randrange(len(data))
        patch = rng.choice([b"", rng.randbytes(1), b"\n", b"\\ud800", b"9" * 30, data[other : other + 40]])
        data[at : at + rng.choice([0, 1, 1, 20])] = patch
    return bytes(data)


def damaged_value(rng, value):
    if rng.random() < 0.01:
        return rng.choice([None, True, -1, 1e400, 1.5, 10**50, "", "\ud800", "x", [], [[]], [{}], {}, {"key": 1}])
    if isinstance(value, dict):
        return {key: damaged_value(rng, item) for key, item in value.items()}
    return [damaged_value(rng, item) for item in value] if isinstance(value, list) else value
