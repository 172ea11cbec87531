import gzip
import io
import json
import random

import pytest
import zstandard
from google.protobuf.json_format import MessageToJson

from handoff_trace.otlp import limits
from handoff_trace.otlp.read import json_document, json_stream, wire
from handoff_trace.otlp.read.formats import read_records
from handoff_trace.otlp.read.jaeger_api import api_url
from handoff_trace.otlp.read.records import OtherSignal, Unread, place_in_run
from handoff_trace.otlp.write.jaeger import jaeger_trace
from handoff_trace.otlp.write.otlp_json import json_bytes, to_json
from handoff_trace.otlp.write.protobuf import to_protobuf
from handoff_trace.spans.json_text import encodable
from handoff_trace.spans.span import Event, Link, Span
from tests.otlp.samples import (
    damaged_bytes,
    damaged_value,
    exactly,
    framed,
    json_line,
    json_request,
    json_span,
    proto_request,
    put,
    random_spans,
    read_source,
    span,
    stored,
)

FIRST, SECOND = json_request(json_span(1), json_span(2)), json_request(json_span(3))
LINES = json_line(json_span(1), json_span(2)) + json_line(json_span(3))
PRETTY = json.dumps(FIRST, indent=2, ensure_ascii=False) + "\n" + json.dumps(SECOND, indent="\t")
PROTO = proto_request(1, 2, 3)
SAME_SPANS = {
    "lines": LINES.encode(),
    "no last newline": LINES.strip().encode(),
    "blank lines": ("\n" + LINES.replace("\n", "\n\n")).encode(),
    "crlf": LINES.replace("\n", "\r\n").encode(),
    "bom": LINES.encode("utf-8-sig"),
    "bom on each": json_line(json_span(1)).encode("utf-8-sig") + PRETTY.encode("utf-8-sig"),
    "utf-16": LINES.encode("utf-16"),
    "utf-16 without bom": PRETTY.encode("utf-16-be"),
    "utf-32": LINES.encode("utf-32"),
    "pretty": PRETTY.encode(),
    "pretty after a newline": ("\n" + PRETTY).replace("\n  ", "\r\n  ").encode(),
    "pretty without indent": json.dumps([FIRST, SECOND], indent=0).encode(),
    "back to back": LINES.replace("\n", "").encode(),
    "array": json.dumps([FIRST, SECOND]).encode(),
    "upper-case ids": LINES.replace("abcdef", "ABCDEF").replace("abcd", "AbCd").encode(),
    "base64 ids and enum names": MessageToJson(PROTO).encode(),
    "snake case": MessageToJson(PROTO, preserving_proto_field_name=True).encode(),
    "bare numbers": json_line(
        *(json_span(n, startTimeUnixNano=span(n).start_ns, kind="1") for n in (1, 2, 3))
    ).encode(),
    "nulls and unknowns": json_line(*(json_span(n, status=None, events=None, novel=1) for n in (1, 2, 3))).encode(),
    "old names": LINES.replace("scopeS", "instrumentationLibraryS").replace("scope", "instrumentationLibrary").encode(),
    "tempo": LINES.replace("resourceSpans", "batches").encode(),
    "jaeger api v3": (json.dumps({"result": FIRST}) + json.dumps({"result": SECOND})).encode(),
    "protobuf": PROTO.SerializeToString(),
    "protobuf back to back": proto_request(1, 2).SerializeToString() + proto_request(3).SerializeToString(),
    "collector protobuf": framed(proto_request(1, 2), proto_request(3)),
    "gzip": gzip.compress(LINES.encode("utf-16")),
    "zstd frames": zstandard.compress(LINES[:50].encode()) + zstandard.compress(LINES[50:].encode()),
    "collector zstd": b"".join(
        len(packed).to_bytes(4, "big") + packed for packed in map(zstandard.compress, LINES.encode().splitlines())
    ),
    "pretty with commas between": PRETTY.replace("\n}\n{", "\n}, {").encode(),
    "gzip members": gzip.compress(framed(proto_request(1, 2))) + gzip.compress(framed(proto_request(3))),
}


@pytest.fixture
def read(tmp_path):
    def read(data):
        path = tmp_path / "spans.txt"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        records = list(read_source(str(path)))
        problems = [f"{r.place}: {r.reason}" for r in records if isinstance(r, Unread)]
        return [r for r in records if isinstance(r, Span)], problems

    return read


@pytest.fixture(params=["whole", "streamed"])
def either_way(request, monkeypatch):
    """Small files take the path that large ones do."""
    if request.param == "streamed":
        monkeypatch.setattr(json_stream, "WHOLE_BYTES", 64)
        monkeypatch.setattr(json_document, "_PIECE_BYTES", 48)
        monkeypatch.setattr(wire, "_WHOLE_BYTES", 64)


def names(spans):
    return [one.name.removeprefix("span ") for one in spans]


@pytest.mark.parametrize("spelling", SAME_SPANS)
def test_every_spelling_gives_the_same_spans(read, spelling, either_way):
    spans, problems = read(SAME_SPANS[spelling])
    assert problems == []
    assert set(exactly(spans)) == set(exactly([span(1), span(2), span(3)]))


def test_protobuf_whose_length_is_an_opening_brace_is_not_taken_for_json(read):
    request = proto_request(1)
    del request.resource_spans[0].scope_spans[0].spans[0].attributes[:]
    while request.SerializeToString()[:2] != b"\n{":
        request.resource_spans[0].scope_spans[0].spans[0].name += "x"
    assert len(read(request.SerializeToString())[0]) == 1


def test_jaegers_download_is_read_with_its_tags_as_fields(read, either_way):
    def tags(**values):
        kinds = {str: "string", bool: "bool", int: "int64", float: "float64"}
        return [{"key": k.replace("__", "."), "type": kinds[type(v)], "value": v} for k, v in values.items()]

    member = {
        "traceID": "abc",
        "spanID": "1",
        "operationName": "work",
        "references": [
            {"refType": "FOLLOWS_FROM", "traceID": "def", "spanID": "3"},
            {"refType": "CHILD_OF", "traceID": "abc", "spanID": "2"},
        ],
        "startTime": 1_700_000_000_000_001,
        "duration": 5,
        "tags": tags(
            span__kind="client",
            error=True,
            otel__status_description="boom",
            otel__library__name="library",
            handoff__producers='["planner"]',
            ratio=0.5,
            tokens=7,
        ),
        "logs": [{"timestamp": 1_700_000_000_000_002, "fields": tags(event="retry", attempt=2)}],
        "processID": "p1",
    }
    trace = {"traceID": "abc", "spans": [member], "processes": {"p1": {"serviceName": "shop", "tags": tags(pid=4)}}}
    expected = Span(
        run_id="",
        trace_id="abc".zfill(32),
        span_id="1".zfill(16),
        parent_id="2".zfill(16),
        name="work",
        otel_kind=3,
        start_ns=1_700_000_000_000_001_000,
        end_ns=1_700_000_000_000_006_000,
        status="error",
        status_message="boom",
        attributes={"handoff.producers": ["planner"], "ratio": 0.5, "tokens": 7},
        events=(Event("retry", 1_700_000_000_000_002_000, {"attempt": 2}),),
        links=(Link("def".zfill(32), "3".zfill(16)),),
        resource={"service.name": "shop", "pid": 4},
        scope={"name": "library"},
    )
    assert read(json.dumps({"data": [trace], "total": 0, "errors": None})) == ([expected], [])
    assert read(json.dumps(trace, indent=1)) == ([expected], [])


@pytest.mark.parametrize("cut", [1, 5, 18, 19, 36, 46, 47, 100, 250, -5, -4, -3, -2])
def test_a_torn_line_is_named_and_its_neighbours_are_read(read, cut):
    torn = json_line(json_span(2))[:cut] + "\n"
    spans, problems = read(json_line(json_span(1)) + torn + json_line(json_span(3)) + json_line(json_span(4)))
    assert names(spans) == ["1", "3", "4"]
    assert [problem.split(":")[0] for problem in problems] == ["line 2"]


def test_every_bad_line_is_named(read, either_way):
    lines = ["not json", json_line(json_span(1)), '{"resourceSpans": [', "oops", "{,", "17", json_line(json_span(2))]
    spans, problems = read("\n".join(line.strip() for line in lines))
    assert names(spans) == ["1", "2"]
    assert [problem.split(":")[0] for problem in problems] == ["line 1", "line 3", "line 4", "line 5", "line 6"]


def test_a_bad_span_in_a_pretty_document_is_named_by_its_own_line(read):
    text = json.dumps(json_request(json_span(1), json_span(2, traceId="xyz"), json_span(3)), indent=2)
    spans, problems = read(text)
    assert names(spans) == ["1", "3"]
    line = text[: text.index("xyz")].count("\n")
    assert problems == [f"line {line}: traceId is 'xyz', and should be 32 hex digits"]


def test_a_broken_pretty_document_is_one_problem_and_the_next_is_read(read):
    text = PRETTY.replace('"span 2",', '"span 2"')
    spans, problems = read(text)
    assert names(spans) == ["3"]
    assert [problem.split(":")[0] for problem in problems] == [
        f"line {text[: text.index('span 2')].count(chr(10)) + 2}"
    ]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"traceId": "0" * 32}, "trace id of 16 bytes"),
        ({"spanId": None}, "span id of 8 bytes"),
        ({"parentSpanId": "../x"}, "parentSpanId is '../x'"),
        ({"startTimeUnixNano": "-1"}, "startTimeUnixNano is '-1'"),
        ({"endTimeUnixNano": str(2**63)}, "after the year 2262"),
        ({"startTimeUnixNano": "yesterday"}, "whole number"),
        ({"kind": 2**40}, "kind is"),
        ({"name": ["a"]}, "name is a list"),
        ({"attributes": {"a": 1}}, "attributes is an object"),
        ({"attributes": [{"key": "a", "value": {"bytesValue": "é"}}]}, "base64"),
    ],
)
def test_a_bad_span_says_what_is_wrong_and_spares_the_others(read, fields, reason):
    spans, (problem,) = read(json_line(json_span(1, **fields), json_span(2)))
    assert names(spans) == ["2"]
    assert reason in problem


@pytest.mark.parametrize("named", ["../../etc", "A", "con", "a" * 65, "a b", "a\n", "é"])
def test_a_run_id_that_could_not_name_a_file_is_replaced(read, named):
    attributes = [{"key": "handoff.run.id", "value": {"stringValue": named}}]
    (one,), _ = read(json_line(json_span(attributes=attributes)))
    assert len(bytes.fromhex(one.run_id)) == 6
    assert one.attributes["handoff.run.id"] == named


def test_a_cut_protobuf_or_gzip_file_gives_what_came_before_the_cut(read):
    whole = [proto_request(1), proto_request(2)]
    for data in (framed(*whole)[:-9], b"".join(request.SerializeToString() for request in whole)[:-9]):
        spans, (problem,) = read(data)
        assert names(spans) == ["1"]
        assert problem.startswith("byte ")
    spans, problems = read(gzip.compress(LINES.encode(), 0)[:-40])
    assert names(spans) == ["1", "2"]
    assert "cut short" in problems[0]


def test_gzip_that_fails_its_checksum_gives_nothing(read):
    spans, (problem,) = read(gzip.compress(LINES.encode(), 0).replace(b"span 1", b"span 9"))
    assert spans == []
    assert "damaged" in problem


def test_logs_and_metrics_in_a_collectors_file_are_not_problems():
    records = list(read_records(io.BytesIO(b'{"resourceLogs":[]}\n{"resourceMetrics":[{}]}\n' + LINES.encode())))
    assert [type(record) for record in records] == [OtherSignal, OtherSignal, Span, Span, Span]


def nested(depth):
    return {"a": nested(depth - 1)} if depth else "core"


@pytest.mark.parametrize("write", [to_json, to_protobuf])
def test_nesting_is_read_up_to_the_limit_and_refused_beyond(read, write):
    deepest = span(events=(Event("e", 1, {"v": nested(limits.NESTING)}),))
    assert read(write([deepest])) == ([deepest], [])
    spans, (problem,) = read(write([span(attributes={"v": nested(limits.NESTING + 1)})]))
    assert spans == []
    assert "nested" in problem


@pytest.mark.parametrize("text", ["[" * 200_000, '{"data":' * 50_000, '{"spans":[\n' + "[" * 200_000])
def test_endless_nesting_is_refused(read, text):
    assert "nested" in read(text)[1][0]


@pytest.mark.parametrize("write", [to_json, to_protobuf])
def test_a_20_mb_payload_is_read_whole(read, write):
    large = span(attributes={"payload": "é, {[" * 3_500_000})
    assert read(write([large])) == ([large], [])


@pytest.mark.parametrize("write", [to_json, to_protobuf])
@pytest.mark.parametrize(
    ("limit", "value", "reason"), [("SPAN_BYTES", "x" * 300_000, "larger than"), ("SPAN_MEMBERS", [0] * 5000, "items")]
)
def test_a_span_past_a_limit_is_refused(read, monkeypatch, write, limit, value, reason):
    monkeypatch.setattr(json_stream, "WHOLE_BYTES", 2000)
    monkeypatch.setattr(wire, "_WHOLE_BYTES", 2000)
    monkeypatch.setattr(limits, limit, 1000)
    spans, problems = read(write([span(attributes={"v": value})]) + write([span(2)]).replace(b'{"res', b'\n{"res', 1))
    assert names(spans) == ["2"]
    assert reason in problems[0]


@pytest.mark.parametrize(
    "data",
    [b"\n\2\x12\0" * 9000, b"\0\0\0\2\n\0" + b"\0" * 9000, b"{}\n" * 9000, b'{"data":[\n' + b"{}," * 9000 + b"{}]}"],
    ids=["protobuf", "framed", "lines", "document"],
)
def test_a_file_of_empty_parts_is_not_read_to_its_end(read, monkeypatch, data):
    monkeypatch.setattr(limits, "EMPTY_PARTS", 100)
    assert "too short to hold a span" in read(data)[1][0]


def test_the_spans_after_a_large_one_do_not_count_as_its_members(read, monkeypatch):
    monkeypatch.setattr(json_stream, "WHOLE_BYTES", 2000)
    monkeypatch.setattr(limits, "SPAN_MEMBERS", 30)
    spans = [span(attributes={"v": ",[{" * 50_000}), *map(span, range(2, 200))]
    assert read(to_json(spans).replace(b"[", b"[\n", 1)) == (spans, [])


@pytest.mark.parametrize("indent", [None, 1])
def test_what_python_and_javascript_write_beyond_json_is_read(read, indent):
    values = {
        "head": {"stringValue": "a\ud83d"},
        "tail": {"stringValue": "\ude00 NaN 😀"},
        "nan": {"doubleValue": 1e999},
    }
    attributes = [{"key": key, "value": value} for key, value in values.items()]
    (one,), problems = read(json.dumps(json_request(json_span(attributes=attributes)), indent=indent))
    spelled = [encodable(str(value)) for value in one.attributes.values()]
    assert (spelled, problems) == (["a\\ud83d", "\\ude00 NaN 😀", "inf"], [])


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_compression_bomb_is_refused(read, monkeypatch, compress):
    monkeypatch.setattr(limits, "EXPANSION_FLOOR", 2**20)
    assert "expands" in read(compress(b" " * 2**24))[1][0]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (zstandard.compress(LINES.encode())[:-4], "cut short"),
        (b"PK\x03\x04", "zip"),
        (b"\x89PNG\r\n\x1a\n\x00\x00", "neither text nor OTLP"),
        (b'{"id": "a", "input": "b"}', "It has id, input"),
        (b'{"data": null, "errors": [{"code": 404, "msg": "trace not found"}]}', "trace not found"),
    ],
)
def test_another_kind_of_file_is_called_what_it_is(read, data, reason):
    assert reason in read(data)[1][0]


@pytest.mark.parametrize(
    ("page", "api"),
    [
        ("/trace/AB12?uiFind=x", "/api/traces/AB12"),
        ("/jaeger/trace/ab12/", "/jaeger/api/traces/ab12"),
        ("/search?service=a&operation=all&limit=5", "/api/traces?service=a&limit=5"),
        ("/api/traces/ab12", "/api/traces/ab12"),
    ],
)
def test_a_page_of_jaegers_ui_becomes_its_api_url(page, api):
    assert api_url(f"http://jaeger.test{page}") == f"http://jaeger.test{api}"


@pytest.mark.parametrize("seed", range(2))
def test_whatever_is_read_from_a_damaged_file_can_be_stored_and_exported(store, seed, either_way):
    rng, kept, problems = random.Random(seed), [], 0
    for round_ in range(60):
        spans = random_spans(rng.random(), 3)
        texts = [to_json(spans), json_bytes({"data": [jaeger_trace(spans)]})]
        files = [damaged_bytes(rng, data) for data in (*texts, to_protobuf(spans), framed(PROTO), PRETTY.encode())]
        files += [json.dumps(damaged_value(rng, json.loads(t)), indent=round_ % 2 or None).encode() for t in texts]
        for data in files:
            records = list(read_records(io.BytesIO(data)))
            kept += [record for record in records if isinstance(record, Span)]
            problems += sum(isinstance(record, Unread) for record in records)
    assert problems > 100
    for number, one in enumerate(kept, 1):
        place_in_run(one, "fuzz")
        object.__setattr__(one, "span_id", f"{number:016x}")
    put(store, kept)
    assert store.fold()
    back = stored(store)
    assert len(back) == len(kept) > 100
    for data in (to_json(back), to_protobuf(back)):
        assert [type(record) for record in read_records(io.BytesIO(data))] == [Span] * len(back)
