"""Spans and stores for the store's tests."""

import base64
import contextlib
import random
import subprocess
import sys

import duckdb

from handoff_trace.spans.span import Span
from handoff_trace.store.journal import Journal

START = 1_700_000_000 * 10**9


def span(number, run="r", *, trace=None, text="payload", start=START, **fields):
    defaults = {
        "run_id": run,
        "trace_id": f"{(number if trace is None else trace) + 1:032x}",
        "span_id": f"{number + 1:016x}",
        "name": f"step-{number}",
        "start_ns": start + number * 1000,
        "end_ns": start + number * 1000 + 500,
        "attributes": {"handoff.kind": "step", "handoff.output": text},
    }
    return Span(**defaults | fields)


def noise(size, seed=0):
    """Text that does not compress away."""
    return base64.b64encode(random.Random(seed).randbytes(size)).decode()[:size]


def write(store, spans, *, fold=False):
    """One finished recording. Returns its segment."""
    journal = Journal(store.folder)
    journal.append(spans)
    journal.close()
    if fold:
        assert store.fold()
    return next((store.folder / "journal").glob(f"{journal.recording_id}.*.jsonl"), None)


def seen(store):
    """The names of all the spans that a reader sees."""
    return [each.name for run in store.runs() for trace in store.traces(run.id) for each in trace]


def names(numbers):
    return [f"step-{number}" for number in numbers]


def in_database(store, query="SELECT name FROM spans ORDER BY start_ns"):
    """The first column, as plain DuckDB reads it from the file."""
    with duckdb.connect(store.folder / "traces.duckdb", read_only=True) as connection:
        return [row[0] for row in connection.execute(query).fetchall()]


def segments(store):
    return sorted((store.folder / "journal").glob("*.jsonl"))


@contextlib.contextmanager
def shell(store, *, read_only=False, first="SELECT 1"):
    """Another process with the database open, as a DuckDB shell has it."""
    program = (
        f"import duckdb, sys; c = duckdb.connect(sys.argv[1], read_only={read_only}); c.execute(sys.argv[2]);"
        "print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", program, store.folder / "traces.duckdb", first]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield process
