"""Ingest, start-up, disk and installed size, beside Arize Phoenix in the same run.

python benchmarks/beside_phoenix.py --phoenix VENV [--quick] [--ingest]

Phoenix is installed into VENV if that folder does not exist.
"""

import argparse
import base64
import contextlib
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx
from google.protobuf.json_format import ParseDict
from measuring import COMMAND, bytes_in, report
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from peer import REQUIREMENTS, install, phoenix
from viewer import Terminal
from workload import Workload

from handoff_trace.store.reader import Store

PER_REQUEST = 500


def as_protobuf(request: dict[str, Any]) -> bytes:
    for span in request["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for name in ("traceId", "spanId", "parentSpanId"):
            span[name] = base64.b64encode(bytes.fromhex(span[name])).decode()
    return ParseDict(request, ExportTraceServiceRequest()).SerializeToString()


def ingest_rate(url: str, requests: list[bytes], count: Callable[[], int], pause: float) -> float:
    """Spans a second, from the first request until a query counts them all. One more request goes first, to warm up."""

    def send(bodies: list[bytes], total: int) -> None:
        for body in bodies:
            # 503 is OTLP's way to ask for a pause.
            while (reply := client.post(f"{url}/v1/traces", content=body)).status_code == 503:
                time.sleep(pause)
            reply.raise_for_status()
        deadline = time.monotonic() + 1800
        while (found := count()) != total:
            if time.monotonic() > deadline:
                sys.exit(f"Of {total:,} spans sent to {url}, a query finds {found:,}.")
            time.sleep(pause)

    with httpx.Client(headers={"Content-Type": "application/x-protobuf"}, timeout=600, trust_env=False) as client:
        send(requests[:1], PER_REQUEST)
        start = time.perf_counter()
        send(requests[1:], PER_REQUEST * len(requests))
        return PER_REQUEST * (len(requests) - 1) / (time.perf_counter() - start)


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[str]:
    with subprocess.Popen(
        [COMMAND, "serve", "--port", "0", "--store", folder], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield re.search(r"http://[\d.:]*\d", server.stderr.readline())[0]
        finally:
            server.send_signal(signal.SIGINT)
            server.communicate()


def our_rate(folder: Path, requests: list[bytes]) -> float:
    """The query is that of `sql` and the viewer, from another process than the receiver."""
    store = Store(folder)

    def count() -> int:
        return store.read(lambda connection: connection.execute("SELECT count(*) FROM spans").fetchall()[0][0])

    with serving(folder) as url:
        return ingest_rate(url, requests, count, 0.005)


def our_start(folder: Path) -> float:
    """Until the viewer has painted the list with the run in it."""
    terminal = Terminal("-m", "handoff_tui", "view", "--store", str(folder))
    seconds = terminal.wait_for("benchmark")
    terminal.close()
    return seconds


def compare(what: str, ours: str, theirs: str, times: float, target: int, goal: int) -> None:
    figure = f"{times:.1f}× ({ours}; Phoenix {theirs})"
    report(what, figure, f"{target}× (goal {goal}×{', reached' if times >= goal else ''})", times >= target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--phoenix", type=Path, required=True, metavar="VENV")
    parser.add_argument("--quick", action="store_true", help="fewer spans and repeats, to try the benchmark itself")
    parser.add_argument("--ingest", action="store_true", help="measure nothing but ingest")
    options = parser.parse_args()
    environment = options.phoenix.absolute()
    if not environment.exists():
        install(environment, *REQUIREMENTS)
    spans, repeats = (1_000, 1) if options.quick else (5_000, 3)
    many = [as_protobuf(request) for request in Workload().foreign_requests(10 * spans + PER_REQUEST)]
    requests = many[: spans // PER_REQUEST + 1]
    with tempfile.TemporaryDirectory(prefix="handoff-trace-") as scratch:
        folder = Path(scratch)
        with phoenix(environment, folder / "phoenix") as peer:
            theirs = ingest_rate(peer.url, requests, peer.count, 0.1)
        ours = statistics.median(our_rate(folder / f"store-{repeat}", requests) for repeat in range(repeats))
        compare(
            f"ingest until queryable, {spans:,} spans", f"{ours:,.0f}/s", f"{theirs:,.0f}/s", ours / theirs, 100, 200
        )
        ours = our_rate(folder / "sustained", many)
        report(f"the same, ours with {10 * spans:,} spans", f"{ours / theirs:.1f}× ({ours:,.0f}/s)")
        if options.ingest:
            return

        ours, theirs = (bytes_in(folder / name) / (spans + PER_REQUEST) for name in ("store-0", "phoenix"))
        compare("disk per span, smaller by", f"{ours:,.0f} B", f"{theirs:,.0f} B", theirs / ours, 2, 4)

        starts = []
        for _ in range(repeats):
            with phoenix(environment, folder / "phoenix") as peer:
                pass
            starts.append((our_start(folder / "store-0"), peer.start_seconds))
        ours, theirs = map(statistics.median, zip(*starts, strict=True))
        compare("start to a usable screen, sooner by", f"{ours:.2f} s", f"{theirs:.1f} s", theirs / ours, 15, 30)

        install(folder / "installed", str(Path(__file__).parents[1]))
        ours, theirs = (bytes_in(path / "lib") / 1e6 for path in (folder / "installed", environment))
        compare("installed size, smaller by", f"{ours:.0f} MB", f"{theirs:.0f} MB", theirs / ours, 4, 5)


if __name__ == "__main__":
    main()
