import gzip
import re
import signal
import socket
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import httpx
import pytest
import zstandard
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from handoff_trace.errors import ServiceError
from handoff_trace.otlp import limits
from handoff_trace.otlp import receiver as receiving
from handoff_trace.otlp.receiver import Receiver, intake, writer
from handoff_trace.otlp.transport import Unavailable
from handoff_trace.otlp.transport.endpoint import resolve_endpoint
from handoff_trace.otlp.transport.over_grpc import SERVICE, GrpcTransport
from handoff_trace.store.journal import Journal
from tests.otlp.samples import exactly, json_line, json_span, proto_request, put, span, stored
from tests.services import free_port

pytestmark = pytest.mark.slow

PROTOBUF, JSON = {"Content-Type": "application/x-protobuf"}, {"Content-Type": "application/json; charset=utf-8"}
BODY = proto_request(1, 2).SerializeToString()
HTTP = httpx.Client(trust_env=False, timeout=60)


def post(url, body=BODY, headers=PROTOBUF, path="/v1/traces"):
    return HTTP.post(url + path, content=body, headers=headers)


def call(url, body=BODY, metadata=(), compression=None):
    with grpc.insecure_channel(url.removeprefix("http://"), [("grpc.enable_http_proxy", 0)], compression) as channel:
        try:
            return ExportTraceServiceResponse.FromString(channel.unary_unary(f"/{SERVICE}/Export")(body, 60, metadata))
        except grpc.RpcError as error:
            return error.code().name


def from_process(pid, *spans):
    return json_line(*spans).replace('"service.name"', f'"process.pid", "value": {{"intValue": {pid}}}}}, {{"key": "s"')


def test_a_body_may_be_compressed_with_zstd(receiver, other):
    assert post(receiver.url, zstandard.compress(BODY), PROTOBUF | ZSTD).status_code == 200
    assert exactly(stored(other), runs=False) == exactly([span(1), span(2)])


@pytest.mark.parametrize("keep", [False, True])
def test_secrets_are_masked_unless_they_are_to_be_kept(other, keep):
    key = "sk-" + "a1B2c3D4" * 4
    body = json_line(json_span(attributes=[{"key": "input.value", "value": {"stringValue": f"Use {key}."}}]))
    with Receiver(other.folder, port=0, keep_secrets=keep) as receiver:
        post(receiver.url, body, JSON)
    assert (key in stored(other)[0].attributes["input.value"]) == keep


def test_the_official_exporters_deliver(receiver, other):
    exporters = {
        "http": HttpExporter(f"{receiver.url}/v1/traces"),
        "http-gzip": HttpExporter(f"{receiver.url}/v1/traces", compression=Compression.Gzip),
        "http-deflate": HttpExporter(f"{receiver.url}/v1/traces", compression=Compression.Deflate),
        "grpc": GrpcExporter(receiver.grpc_url),
        "grpc-gzip": GrpcExporter(receiver.grpc_url, compression=grpc.Compression.Gzip),
    }
    payload = "é" * 2_500_000
    for name, exporter in exporters.items():
        provider = TracerProvider(resource=Resource({"service.name": name}))
        provider.add_span_processor(BatchSpanProcessor(exporter))
        tracer = provider.get_tracer("test")
        with tracer.start_as_current_span("parent"):
            tracer.start_span("child", attributes={"payload": payload}).end()
        provider.shutdown()
    assert [(run.name, run.traces, run.spans) for run in other.runs()] == [(name, 1, 2) for name in exporters]
    assert {one.attributes["payload"] == payload for one in stored(other) if one.name == "child"} == {True}


def test_each_encoding_is_answered_in_kind_and_a_repeat_is_stored_once(receiver, other):
    as_protobuf = post(receiver.url)
    as_json = post(receiver.url, gzip.compress(json_line(json_span(2), json_span(3)).encode()), JSON | GZIP)
    assert (as_protobuf.headers["content-type"], as_protobuf.content) == ("application/x-protobuf", b"")
    assert (as_json.headers["content-type"], as_json.json()) == ("application/json", {})
    assert [post(receiver.url, b"").status_code, post(receiver.url, "{}", JSON).status_code] == [200, 200]
    assert exactly(stored(other), runs=False) == exactly([span(1), span(2), span(3)])


def test_bad_spans_are_a_partial_success(receiver, other):
    answer = post(receiver.url, json_line(json_span(1), json_span(2, spanId="\ud800")).encode(errors="replace"), JSON)
    assert answer.json()["partialSuccess"]["rejectedSpans"] == "1"
    request = proto_request(3, 4)
    request.resource_spans[0].scope_spans[0].spans[1].trace_id = b"short"
    partial = call(receiver.grpc_url, request.SerializeToString()).partial_success
    assert (partial.rejected_spans, "trace id" in partial.error_message) == (1, True)
    assert [one.name for one in stored(other)] == ["span 1", "span 3"]


GZIP, ZSTD = {"Content-Encoding": "gzip"}, {"Content-Encoding": "zstd"}


def test_a_bad_request_gets_its_status_and_stores_nothing(other, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BYTES", 5000)
    monkeypatch.setattr(limits, "REQUEST_SPANS", 3)
    cases = [
        (400, BODY + b"\xff\xff", PROTOBUF),
        (400, BODY, PROTOBUF | GZIP),
        (400, zstandard.compress(BODY)[:-3], PROTOBUF | ZSTD),
        (413, zstandard.compress(b"\0" * 5001), PROTOBUF | ZSTD),
        (400, zlib.compress(BODY)[:-3], PROTOBUF | {"Content-Encoding": "deflate"}),
        (400, json_line(json_span())[:-4], JSON),
        (400, "[" * 4000, JSON),
        (403, BODY, PROTOBUF | {"Origin": "https://page.test"}),
        (403, BODY, PROTOBUF | {"Origin": "null"}),
        (403, BODY, PROTOBUF | {"Host": "127.0.0.1.page.test"}),
        (413, b"\0" * 5001, PROTOBUF),
        (413, iter([b"\0" * 3000] * 2), PROTOBUF),
        (413, gzip.compress(b"\0" * 5001), PROTOBUF | GZIP),
        (413, proto_request(1, 2, 3, 4).SerializeToString(), PROTOBUF),
        (415, BODY, {"Content-Type": "text/plain"}),
        (415, BODY, PROTOBUF | {"Content-Encoding": "br"}),
    ]
    with Receiver(other.folder, port=0) as receiver:
        assert [post(receiver.url, body, headers).status_code for _, body, headers in cases] == [c[0] for c in cases]
        assert HTTP.get(f"{receiver.url}/v1/traces").status_code == 405
        elsewhere = post(receiver.url, path="/v1/metrics")
        assert (elsewhere.status_code, "only traces" in Status.FromString(elsewhere.content).message) == (404, True)
        assert call(receiver.grpc_url, b"\xff\xff") == "INVALID_ARGUMENT"
        assert call(receiver.grpc_url, b"\0" * 5001, compression=grpc.Compression.Gzip) == "RESOURCE_EXHAUSTED"
    assert stored(other) == []


def test_a_token_is_required_on_both_protocols_once_it_is_set(other):
    with Receiver(other.folder, port=0, token="sesame") as receiver:
        for wrong in ("", "sesame", "Bearer sesam", "Basic sesame"):
            assert post(receiver.url, BODY, PROTOBUF | {"Authorization": wrong}).status_code == 401
            assert call(receiver.grpc_url, metadata=[("authorization", wrong)]) == "UNAUTHENTICATED"
        assert receiver.spans == 0
        assert post(receiver.url, BODY, PROTOBUF | {"Authorization": "Bearer sesame", "Host": "box.test"}).is_success
        call(receiver.grpc_url, metadata=[("authorization", "bearer sesame")])
        assert receiver.spans == 4


def test_an_address_other_than_loopback_needs_a_token(cli, monkeypatch):
    monkeypatch.setattr(Receiver, "__enter__", lambda _: pytest.fail("it would have listened"))
    result = cli("serve", "--host", "0.0.0.0", "--port", "0")
    assert (result.exit_code, "needs a token" in result.stderr) == (2, True)


@pytest.mark.parametrize("trouble", ["busy", "disk full"])
def test_what_cannot_be_journalled_now_is_to_be_retried(receiver, other, monkeypatch, trouble):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(*((intake, "WAITING_BYTES", 10) if trouble == "busy" else (Journal, "append", full)))
        answer = post(receiver.url)
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")
        transport = GrpcTransport(resolve_endpoint("grpc" + receiver.grpc_url[4:]))
        with pytest.raises(Unavailable) as raised:
            transport.export([span()])
        transport.close()
        assert (raised.value.wait, receiver.spans) == (1, 0)
    assert post(receiver.url).is_success
    assert len(stored(other)) == 2


def test_many_senders_at_once_lose_nothing(receiver, other):
    def send(trace):
        body = proto_request(*range(20), trace=trace).SerializeToString()
        return call(receiver.grpc_url, body) if trace % 2 else post(receiver.url, body)

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(send, range(36)))
    assert [(run.traces, run.spans) for run in other.runs()] == [(36, 720)]


def test_each_process_is_a_run_and_a_trace_stays_in_one_even_across_a_restart(other):
    with Receiver(other.folder, port=0) as receiver:
        post(receiver.url, from_process(1, json_span(1)), JSON)
        post(receiver.url, from_process(2, json_span(2), json_span(3, trace=2)), JSON)
    assert [run.spans for run in other.select()] == [2, 1]
    with Receiver(other.folder, port=0) as receiver:
        post(receiver.url, from_process(3, json_span(4)), JSON)
    assert [run.spans for run in other.runs()] == [3, 1]


def test_a_process_that_starts_after_a_quiet_spell_is_the_latest_recording(receiver, other, monkeypatch):
    monkeypatch.setattr(writer, "QUIET", 0.0)
    for pid in (1, 2):
        post(receiver.url, from_process(pid, json_span(pid, trace=pid)), JSON)
    assert [run.head.name for run in other.select()] == ["span 2"]


def test_spans_are_folded_while_it_serves(receiver, other, monkeypatch):
    monkeypatch.setattr(writer, "_LULL", 0.0)
    post(receiver.url)
    deadline, folded = time.monotonic() + 30, 0
    while not folded and time.monotonic() < deadline:
        time.sleep(0.05)
        with other.connect() as connection:
            folded = connection.execute("SELECT count(*) FROM store.span_rows").fetchall()[0][0]
    assert folded == 2


def test_a_port_in_use_is_a_clear_error_and_neighbours_do_not_collide(cli, receiver, store):
    port, grpc_port = (int(url.rpartition(":")[2]) for url in (receiver.url, receiver.grpc_url))
    result = cli("serve", "--port", port)
    assert (result.exit_code, f"Port {port} is in use" in result.stderr) == (3, True)
    with pytest.raises(ServiceError, match="--grpc-port"), Receiver(store.folder, port=0, grpc_port=grpc_port):
        pass
    with Receiver(store.folder, port=0) as second:
        assert second.grpc_url != receiver.grpc_url


def test_a_busy_standard_grpc_port_is_mentioned_and_stops_nothing(other, monkeypatch):
    said = []
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        monkeypatch.setattr(receiving, "GRPC_PORT", squatter.getsockname()[1])
        monkeypatch.setattr(receiving, "HTTP_PORT", port := free_port())
        with Receiver(other.folder, port=port, report=said.append) as receiver:
            post(receiver.url)
            call(receiver.grpc_url)
    assert f"so gRPC is on port {receiver.grpc_url.rpartition(':')[2]}" in said[0]
    assert receiver.spans == 4


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_what_was_acknowledged_survives_any_stop(store, name):
    command = [sys.executable, "-m", "handoff_tui", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert post(re.search(r"http://\S+", process.stderr.readline())[0]).is_success
        finally:
            process.send_signal(getattr(signal, name))
        said = process.stderr.read()
    assert len(stored(store)) == 2
    if name != "SIGKILL":
        assert (process.returncode, said.splitlines()[-1]) == (0, "Stopped. Received 2 spans in 1 run.")


def test_receiving_goes_on_while_a_shell_holds_the_database(other):
    put(other, [span(9, trace=9, run_id="earlier")])
    other.fold()
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command, said = [sys.executable, "-c", hold, other.folder / "traces.duckdb"], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        shell.stdout.readline()
        with Receiver(other.folder, port=0, report=said.append) as receiver:
            assert post(receiver.url).is_success
        shell.communicate(b"\n")
    assert "stay in their journal" in said[-1]
    assert len(stored(other)) == 3
