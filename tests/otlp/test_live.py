import os
import subprocess
import sys
import threading
import time

import pytest

from handoff_trace.otlp import live
from handoff_trace.record.recorder import end_recordings, recorder_for
from tests.otlp.mock_endpoint import OK, closed_port
from tests.otlp.samples import exactly, record_relay, stored

FORKING = """
import multiprocessing, sys, time
import handoff_trace as ht

def work(name):
    with ht.step(name):
        pass

ht.init(otlp=sys.argv[1])
work("sent")
time.sleep(0.5)
work("before")
child = multiprocessing.get_context("fork").Process(target=work, args=["child"])
child.start()
child.join()
work("after")
"""


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_a_run_arrives_as_it_is_stored_and_once(store, other, receiver, capsys, scheme):
    for _ in range(2):
        live.forward(recorder_for(store.folder), receiver.url if scheme == "http" else "grpc" + receiver.grpc_url[4:])
    record_relay()
    end_recordings()
    assert exactly(stored(other)) == exactly(stored(store))
    assert receiver.spans == 5
    assert capsys.readouterr().err == ""


def test_spans_arrive_while_the_program_is_still_running(store, endpoint):
    live.forward(recorder_for(store.folder), endpoint.url)
    record_relay()
    deadline = time.monotonic() + 30
    while len(endpoint.spans) < 5 and time.monotonic() < deadline:
        time.sleep(0.02)
    assert len(endpoint.spans) == 5
    end_recordings()


def test_a_dead_endpoint_loses_nothing_and_is_mentioned_once(store, capsys):
    with closed_port() as port:
        live.forward(recorder_for(store.folder), f"http://127.0.0.1:{port}")
        run = record_relay()
        end_recordings()
    (line,) = capsys.readouterr().err.splitlines()
    assert "5 of 5 spans did not reach" in line
    assert f"export {run} --jaeger" in line
    assert len(stored(store)) == 5


def test_an_endpoint_that_never_answers_holds_up_neither_the_run_nor_the_exit(store, endpoint, capsys, monkeypatch):
    release = threading.Event()
    endpoint.answer = lambda _: release.wait() and OK
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "900000")
    monkeypatch.setattr(live, "EXIT_WAIT", 0.1)
    monkeypatch.setattr(live, "QUEUE_BYTES", 5000)
    recorder = recorder_for(store.folder)
    live.forward(recorder, endpoint.url)
    for _ in range(10):
        record_relay()
    assert recorder.listeners[-1]._queued_bytes <= 5000
    end_recordings()
    release.set()
    assert "50 of 50 spans did not reach" in capsys.readouterr().err
    assert len(stored(store)) == 50


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_a_forked_child_sends_its_own_spans_and_not_its_parents(store, other, receiver, scheme):
    url = receiver.url if scheme == "http" else "grpc" + receiver.grpc_url[4:]
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", FORKING, url], capture_output=True, text=True)
    assert done.returncode == 0
    assert [
        line for line in done.stderr.splitlines() if not line.startswith("handoff-trace: ") or "reach" in line
    ] == []
    assert {"before", "child", "after"} < {span.name for span in stored(other)}
    assert receiver.spans == len(stored(store)) == 5
