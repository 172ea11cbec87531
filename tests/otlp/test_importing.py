import gzip
import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from handoff_trace.otlp import importing
from handoff_trace.store.journal import Journal
from tests.otlp.mock_endpoint import closed_port
from tests.otlp.samples import json_line, json_request, json_span, proto_request, stored


@pytest.fixture
def file(tmp_path):
    def file(name, data):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return file


def selected(store):
    return [run.id for run in store.select()]


def test_importing_again_in_another_format_stores_once_and_selects_the_same_run(cli, store, file):
    first = cli("import", file("a.jsonl", json_line(json_span(1), json_span(2))))
    (run,) = selected(store)
    assert (first.exit_code, first.stdout) == (0, f"Stored 2 spans in run {run}.\n")
    cli("import", file("other.jsonl", json_line(json_span(1, trace=2))))
    assert selected(store) != [run]

    again = cli("import", file("a.pb", proto_request(2, 1).SerializeToString()))

    assert again.stdout == f"Stored nothing new: 2 spans were already in run {run}.\n"
    assert selected(store) == [run]
    assert len(stored(store)) == 3


def test_each_file_is_a_run_and_one_command_selects_them_all(cli, store, file):
    cli(
        "import", file("a", json_line(json_span(1), json_span(2, trace=2))), file("b", json_line(json_span(3, trace=3)))
    )
    assert [(run.traces, run.name) for run in store.select()] == [(2, "shop"), (1, "shop")]


def test_late_spans_join_the_run_of_their_trace(cli, store, file):
    orphan = json_span(2, parentSpanId=json_span(1)["spanId"])
    cli("import", file("early", json_line(json_span(7, trace=7), orphan)))
    cli("import", file("late", json_line(json_span(9, trace=9), json_span(1))))
    assert sorted(run.spans for run in store.runs()) == [1, 3]


def test_a_file_that_has_grown_adds_to_its_run(cli, store, file):
    cli("import", file("log", json_line(json_span(1))))
    result = cli("import", file("log", json_line(json_span(1)) + json_line(json_span(2, trace=2))))
    (run,) = store.runs()
    assert result.stdout == f"Stored 1 span in run {run.id}; 1 span was already there.\n"


def test_a_span_that_names_its_run_keeps_it_and_its_trace_follows(cli, store, file):
    named = json_span(2, attributes=[{"key": "handoff.run.id", "value": {"stringValue": "nightly"}}])
    cli("import", file("a", json_line(json_span(1), named)))
    assert [(run.id, run.spans) for run in store.runs()] == [("nightly", 2)]


def test_the_end_of_a_span_replaces_its_start_and_not_the_other_way_round(cli, store, file):
    started, ended = file("a", json_line(json_span(endTimeUnixNano=None))), file("b", json_line(json_span()))
    assert [cli("import", path).stdout[:8] for path in (started, ended, started)] == [
        "Stored 1",
        "Stored 1",
        "Stored n",
    ]
    assert [span.end_ns is None for span in stored(store)] == [False]


def test_counts_hold_across_batches_and_repeats(cli, store, file, monkeypatch):
    monkeypatch.setattr(importing, "_BATCH_BYTES", 3000)
    result = cli("import", file("a", "".join(json_line(json_span(n, trace=n % 3)) for n in (1, 1, 2, 3, 4, 2, 5))))
    (run,) = store.runs()
    assert result.stdout == f"Stored 5 spans in run {run.id}; 2 spans were already there.\n"
    assert run.spans == 5


def test_doubles_are_found_in_any_order_of_time_among_old_and_new_spans(cli, store, file, monkeypatch):
    def lines(numbers):
        return "".join(json_line(json_span(number, trace=number % 4)) for number in numbers)

    cli("import", file("old", lines([8, 3])))
    monkeypatch.setattr(importing, "_BATCH_BYTES", 1)
    result = cli("import", file("new", lines([9, 5, 1, 4, 8, 1, 9, 7, 3, 4])))
    assert result.stdout.startswith("Stored 5 spans in ")
    assert "5 spans were already there" in result.stdout
    assert sorted(span.name for span in stored(store)) == [f"span {number}" for number in (1, 3, 4, 5, 7, 8, 9)]


def test_standard_input_may_be_gzipped_protobuf(cli, store):
    assert cli("import", "-", input=gzip.compress(proto_request(1, 2).SerializeToString())).exit_code == 0
    assert len(stored(store)) == 2


def test_a_bad_record_is_named_and_the_rest_is_stored(cli, store, file, tmp_path):
    path = file("a.jsonl", json_line(json_span(1)) + '{"resourceSpans": \x1b[2J\n' + json_line(json_span(2)))
    result = cli("import", tmp_path / "absent.json", path)
    assert result.exit_code == 2
    assert "absent.json: it cannot be read: No such file" in result.stderr
    assert f"{path}, line 2: not valid JSON" in result.stderr
    assert result.stdout == f"Stored 2 spans in run {selected(store)[0]}. 2 records could not be read.\n"


@pytest.mark.parametrize("content", ["", "{}", '{"resourceSpans": []}', "id,input\n" * 5000, json.dumps([1] * 5000)])
def test_a_file_without_spans_is_a_short_error_and_makes_no_run(cli, store, file, content):
    result = cli("import", file("a", content))
    assert (result.exit_code, result.stdout) == (2, "Stored nothing.\n")
    assert 1 <= len(result.stderr.splitlines()) <= 11
    assert store.runs() == []


def test_a_trace_is_fetched_by_the_url_of_its_page(cli, store, endpoint):
    endpoint.answers = [(200, {}, json_line(json_span()).encode()), (404, {}, b"")]
    assert cli("import", f"{endpoint.url}/trace/ab12").exit_code == 0
    assert endpoint.requests[0].path == "/api/traces/ab12"
    assert len(stored(store)) == 1
    missing = cli("import", f"{endpoint.url}/trace/ab13")
    assert missing.exit_code == 2
    assert "no such trace" in missing.stderr


@pytest.mark.parametrize("gone", [(404, {}, b""), (200, {"Content-Type": "text/html"}, b"<html>")])
def test_a_search_goes_to_version_3_of_the_api_where_the_older_one_is_gone(cli, store, endpoint, gone):
    endpoint.answers = [
        gone,
        (200, {}, json.dumps({"result": json_request(json_span())}).encode()),
        gone,
        (404, {}, b""),
    ]
    page = f'{endpoint.url}/search?service=shop&operation=all&limit=5&tags={{"a":"b"}}&end=7200000001&lookback=1h'
    assert cli("import", page).exit_code == 0
    asked = urlsplit(endpoint.requests[1].path)
    assert (asked.path, len(stored(store))) == ("/api/v3/traces", 1)
    assert dict(parse_qsl(asked.query)) == {
        "query.serviceName": "shop",
        "query.searchDepth": "5",
        "query.attributes": '{"a":"b"}',
        "query.startTimeMin": "1970-01-01T01:00:00.000001+00:00",
        "query.startTimeMax": "1970-01-01T02:00:00.000001+00:00",
    }
    assert "the search found no trace" in cli("import", page).stderr


@pytest.mark.parametrize("flags", [[], ["--keep-secrets"]])
def test_secrets_are_masked_unless_they_are_to_be_kept(cli, store, file, flags):
    key = "sk-" + "a1B2c3D4" * 4
    attributes = [{"key": "input.value", "value": {"stringValue": f"Use {key} for billing."}}]
    result = cli("import", file("a", json_line(json_span(attributes=attributes), json_span(2))), *flags)
    text = stored(store)[0].attributes["input.value"]
    assert (key in text, len(text)) == (bool(flags), len(f"Use {key} for billing."))
    assert ("Masked secrets in 1 span." in result.stdout) == (not flags)


@pytest.mark.parametrize("content", ['{"id": "a"}\n' * 50, "id,input\n1,2\n", "\0\1\2", ""])
def test_an_unknown_file_is_refused_with_the_list_of_what_is_read(cli, file, content):
    result = cli("import", file("a", content))
    assert len(result.stderr.splitlines()) <= 2
    assert all(name in result.stderr for name in ("OTLP", "LangSmith", "Langfuse", "Phoenix", "MLflow", "Zipkin"))


def test_a_jaeger_that_is_down_is_a_service_failure_and_its_password_is_not_shown(cli):
    with closed_port() as port:
        result = cli("import", f"http://me:secret@127.0.0.1:{port}/trace/ab12")
    assert result.exit_code == 3
    assert "Jaeger is running" in result.stderr
    assert "secret" not in result.stderr


def test_a_full_disk_is_a_service_failure_that_says_what_was_stored(cli, file, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Journal, "append", full)
    result = cli("import", file("a", json_line(json_span())))
    assert result.exit_code == 3
    assert "No space left on device). 0 spans were stored" in result.stderr


def test_nothing_is_said_to_be_masked_in_spans_without_a_secret_or_a_resource(cli, file):
    bare = {"resourceSpans": [{"scopeSpans": [{"spans": [json_span(1), json_span(2)]}]}]}
    assert "Masked" not in cli("import", file("a.json", json.dumps(bare))).stdout
