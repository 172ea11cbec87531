"""What is particular to each tool's files. tests/dialects/test_exports.py follows a whole trace through each."""

import io
import json
import random

import pytest

from handoff_trace.dialects import read_trace
from handoff_trace.otlp.read.formats import read_records
from handoff_trace.otlp.read.records import BadRecord, Unread, place_in_run
from handoff_trace.otlp.read.tools.plain import as_time
from handoff_trace.otlp.write.protobuf import to_protobuf
from handoff_trace.spans.span import Event, Span
from tests.dialects.samples import EXPORTS, loaded
from tests.otlp.samples import damaged_bytes, damaged_value, put, stored

NOON = 1_780_000_000 * 10**9


def read(*values):
    return list(read_records(io.BytesIO("\n".join(map(json.dumps, values)).encode())))


@pytest.mark.parametrize(
    ("time", "later_ns"),
    [
        ("2026-05-28T20:26:40Z", 0),
        ("2026-05-28 20:26:40.5", 500_000_000),
        ("2026-05-28T22:26:40.123456789+02:00", 123_456_789),
        (1_780_000_000, 0),
        (1_780_000_000_001, 1_000_000),
        ("1780000000000001", 1_000),
        (NOON + 1, 1),
        ([1_780_000_000, 7], 7),
    ],
)
def test_a_time_is_read_in_any_spelling(time, later_ns):
    assert as_time(time, "start") == NOON + later_ns


@pytest.mark.parametrize("time", ["05/06/2026 20:26", "1969-01-01", -1, float("nan"), [1]])
def test_a_time_that_is_ambiguous_or_impossible_is_refused(time):
    with pytest.raises(BadRecord, match="start is"):
        as_time(time, "start")


def test_langsmiths_runs_that_start_together_keep_apart_and_one_without_its_patch_is_open():
    post = {"operation": "post", "run_type": "tool", "start_time": NOON, "trace_id": "t"}
    first, second = (f"019c5e97-f228-7e20-93ef-00000000000{n}" for n in (1, 2))
    patch = {"operation": "patch", "id": first, "dotted_order": "x", "end_time": NOON + 5, "error": "boom"}
    ended, running = read(post | {"id": first}, post | {"id": second}, patch)
    assert ended.span_id != running.span_id
    assert (ended.end_ns, ended.status, ended.status_message, running.end_ns) == (NOON + 5, "error", "boom", None)


def test_a_zipkin_server_that_shares_its_clients_id_is_its_child():
    client = {"traceId": "ab" * 8, "id": "cd" * 8, "kind": "CLIENT", "timestamp": NOON // 1000, "duration": 9}
    event = {"timestamp": NOON // 1000, "value": '"retry":{"attempt":2}'}
    server = client | {"kind": "SERVER", "shared": True, "tags": {"error": "boom"}, "annotations": [event]}
    outer, inner = read([server, client, client])
    assert (outer.span_id, outer.otel_kind, outer.end_ns) == ("cd" * 8, 3, NOON + 9000)
    assert (inner.parent_id, inner.otel_kind, inner.status_message) == ("cd" * 8, 2, "boom")
    assert inner.events == (Event("retry", NOON, {"attempt": 2}),)


def test_a_javascript_span_is_read_as_it_is_dumped():
    ids = {"traceId": "ab" * 16, "spanId": "cd" * 8}
    times = {"startTime": [1_780_000_000, 1], "endTime": [1_780_000_001, 0]}
    (one,) = read({"name": "work", "spanContext": ids, "attributes": {"a": 1}, "status": {"code": 2}, **times})
    assert (one.span_id, one.start_ns, one.status, one.attributes) == ("cd" * 8, NOON + 1, "error", {"a": 1})


def test_what_a_program_printed_between_its_spans_is_left_out_and_a_torn_span_is_named(cli, tmp_path):
    spans = (EXPORTS / "console.txt").read_text()
    (path := tmp_path / "out.txt").write_text(
        "Starting.\n[INFO] 3 tasks\n" + spans.replace("}\n{", "}\n{'a': 1}\n{", 1)
    )
    result = cli("import", path)
    assert (result.exit_code, result.stdout[:14]) == (0, "Stored 5 spans")
    assert "Left out 3 records" in result.stdout
    path.write_text(spans[:-30])
    assert "cut short" in cli("import", path).stderr


def test_langfuse_gives_back_what_came_by_otlp_and_its_session():
    metadata = {"attributes": {"tool.name": "look"}, "scope": {"name": "mine"}, "resourceAttributes": {"a": "b"}}
    observation = {"id": "o", "traceId": "t", "type": "EVENT", "startTime": NOON, "metadata": json.dumps(metadata)}
    (one,) = read({"trace": {"sessionId": "s"}, "observations": [observation]})
    assert (one.attributes["tool.name"], one.scope, one.resource) == ("look", {"name": "mine"}, {"a": "b"})
    assert (read_trace([one]).conversation, one.end_ns) == ("s", NOON)


def test_langfuses_list_of_traces_is_called_what_it_is():
    (unread,) = read({"data": [{"id": "t", "observations": ["o"]}]})
    assert "Export the observations" in unread.reason


def test_a_row_that_is_cut_short_is_named_and_the_others_are_read():
    header, first, second, *_ = (EXPORTS / "phoenix.csv").read_bytes().splitlines(keepends=True)
    unread, one = read_records(io.BytesIO(header + first[:60] + b"\n" + second))
    assert (unread.place, one.name) == ("line 2", "inspector")


@pytest.mark.parametrize(
    "name",
    ["langfuse.json", "langsmith-operations.jsonl", "mlflow.json", "phoenix.json", "zipkin.json", "console.jsonl"],
)
def test_whatever_is_read_from_a_damaged_file_can_be_stored_understood_and_exported(store, name):
    rng, kept, unread = random.Random(name), [], 0
    for round_ in range(100):
        value = loaded(name)
        for _ in range(4):
            value = damaged_value(rng, value)
        table = (EXPORTS / "phoenix.csv").read_bytes()
        for data in (json.dumps(value, indent=round_ % 2 or None).encode(), damaged_bytes(rng, table)):
            records = list(read_records(io.BytesIO(data)))
            unread += sum(isinstance(record, Unread) for record in records)
            if spans := [record for record in records if isinstance(record, Span)]:
                assert len(read_trace(spans).nodes) == len(spans)
                kept += spans
    for number, one in enumerate(kept, 1):
        place_in_run(one, "fuzz")
        object.__setattr__(one, "span_id", f"{number:016x}")
    put(store, kept)
    assert store.fold()
    assert unread > 20
    assert len(list(read_records(io.BytesIO(to_protobuf(stored(store)))))) == len(kept) > 300
