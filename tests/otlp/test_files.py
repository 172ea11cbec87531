import gzip
import json
from dataclasses import replace

import duckdb
import pytest

import handoff_trace as ht
from handoff_trace.errors import ServiceError
from handoff_trace.otlp.importing import import_sources
from handoff_trace.record.recorder import end_recordings
from handoff_trace.results.export.files import FORMATS, otlp_json, write_file
from handoff_trace.results.export.files.parquet import COLUMNS
from handoff_trace.results.export.selection import Selection
from handoff_trace.results.export.send import send
from tests.otlp.samples import FOREIGN, PLAN, exactly, put, random_spans, recorded_relay, span, stored


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ["a.json", "a.jsonl.gz", "a.jaeger.json"])
def test_every_value_type_survives_a_file(cli, store, other, tmp_path, seed, name):
    spans = random_spans(seed, 150)
    put(store, spans)
    assert cli("export", "-o", tmp_path / name).exit_code == 0
    assert import_sources(other, [str(tmp_path / name)]).problems == ()
    assert exactly(stored(other)) == exactly(spans)


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json", "grpc"])
def test_every_value_type_survives_the_wire(store, other, receiver, monkeypatch, protocol):
    spans = random_spans(protocol, 150)
    selection = put(store, spans)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    assert send(selection, receiver.grpc_url if protocol == "grpc" else receiver.url).spans == 150
    assert exactly(stored(other)) == exactly(spans)


@pytest.mark.parametrize("name", ["a.json", "a.jaeger.json", "a.parquet"])
def test_a_payload_that_is_stored_in_pieces_leaves_whole(cli, other, tmp_path, name):
    history = [f"{turn} " + "Look again. " * 200 for turn in range(12)]
    with ht.run("loop"), ht.step("think", input=history):
        pass
    end_recordings()
    assert cli("export", "-o", tmp_path / name).exit_code == 0
    if name.endswith("parquet"):
        rows = duckdb.execute("SELECT attributes FROM read_parquet(?) WHERE kind = 'step'", [str(tmp_path / name)])
        attributes = json.loads(rows.fetchone()[0])
    else:
        import_sources(other, [str(tmp_path / name)])
        attributes = next(one.attributes for one in stored(other) if one.name == "think")
    assert json.loads(attributes["handoff.input"]) == history


@pytest.mark.parametrize("file_format", ["otlp-json", "jaeger-json"])
def test_a_round_trip_gives_the_same_summaries_and_findings(cli, store, other, file_format):
    recorded_relay("cut")
    recorded_relay("whole", cap=None)
    assert cli("import", *FOREIGN).exit_code == 0
    runs = [run.id for run in store.runs()]

    exported = cli("export", *runs, "--format", file_format)
    assert cli("import", "-", "--store", other.folder, input=exported.stdout_bytes).exit_code == 0

    assert exactly(stored(other)) == exactly(stored(store))
    for command in ("summary", "check"):
        here, there = cli(command, *runs, "--json"), cli(command, "--json", "--store", other.folder)
        assert json.loads(there.stdout) == json.loads(here.stdout)
    assert len({finding["trace_id"] for finding in json.loads(there.stdout)["findings"]}) > 1


def test_jaeger_json_tags_the_lossy_handoff_and_holds_both_payloads(cli):
    recorded_relay()
    data = json.loads(cli("export", "--format", "jaeger-json").stdout)["data"]
    spans = [{tag["key"]: tag["value"] for tag in member["tags"]} for trace in data for member in trace["spans"]]
    (lossy,) = [tags for tags in spans if tags.get("handoff.loss")]
    assert (lossy["handoff.produced"], lossy["handoff.seen"]) == (PLAN, PLAN[:60])
    assert lossy["handoff.loss.kind"] == "truncated"


def test_json_is_one_document_and_jsonl_is_many(cli, store, tmp_path, monkeypatch):
    monkeypatch.setattr(otlp_json, "_LINE_BYTES", 1)
    put(store, [span(number, run_id="r") for number in range(3)])
    cli("export", "-o", tmp_path / "new" / "a.json")
    cli("export", "-o", tmp_path / "a.jsonl.gz")
    assert len(json.loads((tmp_path / "new" / "a.json").read_bytes())["resourceSpans"]) == 3
    assert len([json.loads(line) for line in gzip.decompress((tmp_path / "a.jsonl.gz").read_bytes()).splitlines()]) == 3


def test_parquet_has_the_documented_columns_and_only_the_chosen_runs(cli, store, tmp_path, request):
    put(store, [span(1, run_id="a"), replace(span(2, run_id="a"), end_ns=None), span(3, trace=2, run_id="b")])
    path = tmp_path / "it's.parquet"
    assert "2 spans" in cli("export", "a", "-o", path).stderr
    with duckdb.connect() as connection:
        types = {row[0]: row[1] for row in connection.execute("DESCRIBE FROM read_parquet(?)", [str(path)]).fetchall()}
        query = "SELECT start_ns, duration_ms, attributes ->> 'text' FROM read_parquet(?) ORDER BY 1"
        rows = connection.execute(query, [str(path)]).fetchall()
    assert rows == [(span(1).start_ns, 0.0005, "é✓"), (span(2).start_ns, None, "é✓")]
    assert list(types) == list(COLUMNS)
    manual = (request.config.rootpath / "docs" / "opentelemetry.md").read_text(encoding="utf-8").splitlines()
    for name, kind in types.items():
        assert any(f"`{name}`" in line and f"| {kind} |" in line for line in manual), name


def test_html_is_chosen_by_its_suffix(cli, tmp_path):
    recorded_relay()
    assert cli("export", "-o", tmp_path / "report.HTML").exit_code == 0
    assert "planner" in (tmp_path / "report.HTML").read_text(encoding="utf-8")


def test_a_failed_export_leaves_the_old_file_and_nothing_else(cli, store, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    put(store, [span(run_id="r")])
    (path := tmp_path / "out" / "a.json").parent.mkdir()
    path.write_text("old")
    monkeypatch.setattr(otlp_json, "resource_spans", full)
    assert cli("export", "-o", path).exit_code == 3
    assert [(found.name, found.read_text()) for found in path.parent.iterdir()] == [("a.json", "old")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Say where to export"),
        (["-o", "a.txt"], "does not tell the format"),
        (["--format", "csv"], "otlp-json, parquet, html"),
        (["--format", "parquet", "-o", "."], "is a folder"),
        (["nothing", "-o", "a.json"], 'No run has the id or name "nothing"'),
        (["--format", "replay", "-o", "a.jsonl"], "call"),
    ],
)
def test_bad_usage_says_what_to_do(cli, store, tmp_path, monkeypatch, arguments, message):
    put(store, [span(run_id="r")])
    monkeypatch.chdir(tmp_path)
    result = cli("export", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


@pytest.mark.parametrize("name", ["a.json", "a.parquet"])
def test_a_run_that_cannot_be_read_whole_is_not_exported(store, tmp_path, name):
    selection = put(store, [span(run_id="r")])
    file_format = next(candidate for candidate in FORMATS if name.endswith(candidate.suffixes))
    with pytest.raises(ServiceError, match="not all spans could be read"):
        write_file(Selection(selection.results, [replace(selection.runs[0], spans=2)]), file_format, tmp_path / name)
    assert not (tmp_path / name).exists()
