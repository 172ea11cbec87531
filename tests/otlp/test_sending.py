import json
import shutil
import ssl
import subprocess
import time
from email.utils import formatdate

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

import handoff_trace as ht
from handoff_trace.errors import InputError
from handoff_trace.otlp import limits
from handoff_trace.otlp.receiver import Receiver
from handoff_trace.otlp.transport import client
from handoff_trace.otlp.transport.endpoint import resolve_endpoint
from handoff_trace.record.recorder import end_recordings
from tests.otlp.mock_endpoint import OK, MockEndpoint, closed_port
from tests.otlp.samples import FOREIGN, PLAN, put, recorded_relay, span, stored

pytestmark = pytest.mark.slow


def attributes(message):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in message.attributes}


def sized(store, *sizes):
    put(store, [span(n, run_id="r", attributes={"payload": "x" * size}) for n, size in enumerate(sizes)])


@pytest.mark.parametrize(
    ("url", "settings", "expected"),
    [
        (None, {}, "http://localhost:4318/v1/traces"),
        (None, {"PROTOCOL": "grpc"}, "http://localhost:4317 (gRPC)"),
        (None, {"ENDPOINT": "https://a.test/otlp/"}, "https://a.test/otlp/v1/traces"),
        (None, {"ENDPOINT": "http://a.test", "TRACES_ENDPOINT": "http://b.test/in"}, "http://b.test/in"),
        (None, {"ENDPOINT": "a.test:1", "PROTOCOL": "grpc"}, "https://a.test:1 (gRPC)"),
        (None, {"ENDPOINT": "a.test:1", "PROTOCOL": "grpc", "INSECURE": "true"}, "http://a.test:1 (gRPC)"),
        ("a.test:1", {"ENDPOINT": "http://b.test"}, "http://a.test:1/v1/traces"),
        ("http://me:secret@a.test/in?key=secret", {}, "http://a.test/in"),
        ("http://a.test:4317", {}, "http://a.test:4317 (gRPC)"),
        ("grpcs://[::1]:9", {}, "https://[::1]:9 (gRPC)"),
    ],
)
def test_the_endpoint_follows_the_standard_settings(monkeypatch, url, settings, expected):
    for name, value in settings.items():
        monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)
    assert str(resolve_endpoint(url)) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [("PROTOCOL", "thrift"), ("HEADERS", "Bearer secret"), ("TIMEOUT", "soon"), ("CERTIFICATE", "absent.pem")],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)
    with pytest.raises(InputError, match=f"OTEL_EXPORTER_OTLP_{name}") as raised:
        resolve_endpoint()
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("url", ["ftp://a.test", "http://", "http://a.test:port", "http://[a", "http://a b"])
def test_a_bad_url_is_refused(url):
    with pytest.raises(InputError, match="not an OTLP endpoint"):
        resolve_endpoint(url)


def test_spans_go_with_their_own_ids_and_times_and_the_link_opens_the_loss(cli, store, endpoint, monkeypatch):
    recorded_relay("first")
    originals = stored(store)
    recorded_relay("second")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20abc, x-team=7")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")

    result = cli("export", "--jaeger", "first")

    (request,) = endpoint.requests
    assert (request.path, request.headers["Authorization"], request.headers["X-Team"]) == (
        "/v1/traces",
        "Bearer abc",
        "7",
    )
    assert request.headers["Content-Encoding"] == "gzip"
    assert {(s.span_id.hex(), s.start_time_unix_nano, s.end_time_unix_nano) for s in request.spans} == {
        (s.span_id, s.start_ns, s.end_ns) for s in originals
    }
    assert attributes(request.message.resource_spans[0].resource) == originals[0].resource
    (lossy,) = [sent for sent in request.spans if attributes(sent).get("handoff.loss")]
    assert f"http://127.0.0.1:16686/trace/{lossy.trace_id.hex()}" in result.stdout


def test_each_loss_that_only_analysis_finds_is_readable_on_a_tagged_span(cli, store, endpoint):
    cli("import", *FOREIGN)
    losses = [f for f in json.loads(cli("check", "--json").stdout)["findings"] if f["severity"] == "loss"]
    cli("export", "--jaeger", endpoint.url)
    tagged = [sent for sent in endpoint.spans if attributes(sent).get("handoff.loss")]
    events = [attributes(event) for sent in tagged for event in sent.events if event.name == "handoff.loss"]
    assert sorted(event["message"] for event in events) == sorted(loss["message"] for loss in losses)
    cut = next(event for event in events if event["handoff.loss.kind"] == "truncated")
    assert len(cut["produced"]) > len(cut.get("prompted") or cut["seen"]) > 0
    assert len(endpoint.spans) == len(stored(store))


def test_a_loss_that_the_run_accepts_is_not_tagged(cli, endpoint):
    with ht.run("relay"):
        with ht.task("pool"):
            ht.handoff(PLAN, lambda plan: plan[:60], producer="planner", consumer="executor")
        ht.accept("truncated", reason="a preview")
    end_recordings()
    assert [f["severity"] for f in json.loads(cli("check", "--json").stdout)["findings"]] == ["note"]
    assert cli("export", "--jaeger", endpoint.url).exit_code == 0
    assert [attributes(sent).get("handoff.loss") for sent in endpoint.spans] == [None] * 3


@pytest.mark.parametrize(
    ("configured", "given", "is_sent"),
    [
        ("https://vendor.test", "http://jaeger.test:4318", False),
        ("https://vendor.test", "http://vendor.test:443", False),
        ("http://localhost:6006", "http://localhost:4318", False),
        ("not a url", "http://jaeger.test", False),
        ("https://vendor.test/otlp", "https://Vendor.test:443/v1/traces", True),
        ("", "https://vendor.test", True),
    ],
)
def test_headers_that_were_set_for_one_endpoint_go_to_no_other(monkeypatch, configured, given, is_sent):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", configured)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=vendors")
    assert resolve_endpoint(given).headers == ({"x-key": "vendors"} if is_sent else {})


def test_a_warning_about_spans_that_were_taken_is_shown(cli, store, endpoint):
    sized(store, 1)
    warning = ExportTraceServiceResponse(partial_success={"error_message": "long values were cut"})
    endpoint.answer = lambda _: (*OK[:2], warning.SerializeToString())
    result = cli("export", "--jaeger", endpoint.url)
    assert result.exit_code == 0
    assert "warned: long values were cut" in result.stderr


def test_a_sound_run_has_no_loss_tag(cli, endpoint):
    recorded_relay(cap=None)
    assert "loss" not in cli("export", "--jaeger", endpoint.url).stdout
    assert endpoint.spans
    assert not any("handoff.loss" in attributes(sent) for sent in endpoint.spans)


def test_batches_stay_under_what_a_default_grpc_server_takes(cli, store, endpoint):
    sized(store, *[9000] * 512)
    assert cli("export", "--jaeger", endpoint.url).exit_code == 0
    assert len(endpoint.spans) == 512
    assert max(len(request.body) for request in endpoint.requests) < 4 * 2**20


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_a_span_that_is_too_large_fails_the_export_and_the_others_arrive(cli, store, other, monkeypatch, scheme):
    sized(store, 6000, 6000, 20_000, 6000)
    monkeypatch.setattr(limits, "REQUEST_BYTES", 10_000)
    with Receiver(other.folder, port=0) as receiver:
        result = cli("export", "--jaeger", receiver.url if scheme == "http" else "grpc" + receiver.grpc_url[4:])
    assert result.exit_code == 3
    assert "only 3 of 4 spans" in result.stderr
    assert f"span {span(2).span_id} is too large" in result.stderr
    assert len(stored(other)) == 3


def test_a_busy_endpoint_is_tried_again(cli, store, endpoint):
    sized(store, 1)
    endpoint.answers = [(503, {"Retry-After": "0"}, b""), (429, {}, b"")]
    assert cli("export", "--jaeger", endpoint.url).exit_code == 0
    assert len(endpoint.requests) == 3


PARTIAL = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "too old"})


@pytest.mark.parametrize(
    ("answer", "attempts", "message"),
    [
        ((503, {}, b""), 3, "none of 2 spans: HTTP 503"),
        ((429, {"Retry-After": "3600"}, b""), 1, "HTTP 429. It is busy"),
        ((429, {"Retry-After": formatdate(time.time() + 86400, usegmt=True)}, b""), 1, "HTTP 429. It is busy"),
        ((429, {"Retry-After": "Mon, 01 Jan 2001 00:00:00 GMT"}, b""), 3, "HTTP 429. It is busy"),
        ((429, {"Retry-After": "soon"}, b""), 3, "HTTP 429. It is busy"),
        ((400, {"Content-Type": "application/json"}, b'{"message": "bad \\u001b[2J"}'), 1, "HTTP 400. bad ␛[2J"),
        ((401, {}, b""), 1, "OTEL_EXPORTER_OTLP_HEADERS"),
        ((302, {"Location": "/login"}, b""), 1, "HTTP 302"),
        ((200, {"Content-Type": "text/html"}, b"<html>Jaeger UI"), 1, "not on its UI's port"),
        ((*OK[:2], PARTIAL.SerializeToString()), 1, "only 1 of 2 spans and rejected the rest: too old"),
    ],
)
def test_a_failed_or_partial_export_is_an_error(cli, store, endpoint, answer, attempts, message):
    sized(store, 1, 1)
    endpoint.answer = lambda _: answer
    result = cli("export", "--jaeger", endpoint.url)
    assert (result.exit_code, result.stdout) == (3, "")
    assert message in result.stderr
    assert "start Jaeger" not in result.stderr
    assert len(endpoint.requests) == attempts <= len(client.PAUSES) + 1


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_an_endpoint_that_is_down_says_how_to_start_jaeger(cli, store, scheme):
    sized(store, 1)
    with closed_port() as port:
        result = cli("export", "--jaeger", f"{scheme}://127.0.0.1:{port}")
    assert result.exit_code == 3
    assert "start Jaeger with" in result.stderr


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_trusts_only_the_given_certificate(cli, store, tmp_path, monkeypatch):
    sized(store, 1)
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = MockEndpoint()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        url = server.url.replace("http", "https")
        assert "CERTIFICATE_VERIFY_FAILED" in cli("export", "--jaeger", url).stderr
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(certificate))
        assert cli("export", "--jaeger", url).exit_code == 0
    assert len(server.spans) == 1
