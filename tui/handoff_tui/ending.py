"""The report on a traced program: after `exec`, at the exit of a script that called `init()`, or in a notebook."""

import contextlib
import shlex
import sys
from pathlib import Path

import click

from handoff_trace.errors import HandoffTraceError
from handoff_trace.results.gate import Gate
from handoff_trace.results.settings import load_config
from handoff_trace.results.summary import describe
from handoff_trace.store.reader import Store, StoredRun
from handoff_tui.reports.findings import FindingsReport
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.wording import counted, visible

# A longer run is not analysed on the way out, where it would hold up a server's shutdown.
MOST_SPANS = 20_000
NOTHING_TRACED = (
    "nothing was traced. A Python program is traced when it runs a LangGraph graph, calls a model through ollama, "
    "openai or LangChain, or marks steps with `@handoff_trace.step`."
)


def report_recording(folder: Path, recording_id: str, *, since_ns: int | None = None, advice: str = "") -> None:
    """The short, final report, to standard error; or with `since_ns`, the whole one on the traces begun since then.

    `advice` is added if nothing was traced.
    """
    try:
        store = Store(folder)
        if since_ns is None:
            store.fold(wait=1.0)
        if not (runs := _runs_of(store, recording_id)):
            _say(f"{NOTHING_TRACED} {advice}".strip())
        elif since_ns is None:
            _report_briefly(store, runs)
        else:
            analyses = Gate(store, runs, load_config().accepted).analyses()
            report = FindingsReport.of(each for each in analyses if each.trace.nodes[0].start_ns >= since_ns)
            print_blocks(report.blocks({run.id: run.name for run in runs}))
        for notice in store.notices():
            _say(notice)
    except (HandoffTraceError, OSError) as error:
        _say(str(error))


def _runs_of(store: Store, recording_id: str) -> list[StoredRun]:
    query = "SELECT run_id FROM recordings WHERE recording_id = ?"
    rows = store.read(lambda connection: connection.execute(query, [recording_id]).fetchall())
    return [run for run in store.runs() if (run.id,) in rows] if rows else []


def _report_briefly(store: Store, runs: list[StoredRun]) -> None:
    names = ", ".join(map(_label, runs)) if len(runs) < 4 else counted(len(runs), "run")
    spans = sum(run.spans for run in runs)
    where = "" if store.folder == Store().folder else f" --store {shlex.quote(str(store.folder))}"
    _say(f"recorded {names}, {counted(spans, 'span')}.")
    if spans > MOST_SPANS:
        _say(f"that is too many to check on the way out. Run `handoff-trace check{where}`.")
        return
    gate = Gate(store, runs, load_config().accepted)
    report = FindingsReport.of(gate.analyses())
    print_blocks(report.blocks({run.id: run.name for run in runs}, brief=True), stderr=True)
    for warning in gate.warnings():
        _say(warning)
    if report.findings:
        _say(f"`handoff-trace check{where}` shows the diffs, and `handoff-trace view{where}` the whole run.")


def _label(run: StoredRun) -> str:
    status = describe(run).status
    return f"{run.name} ({run.id})" if status == "ok" else f"{run.name} ({run.id}, {status})"


def _say(message: str) -> None:
    print(f"handoff-trace: {visible(message)}", file=sys.stderr, flush=True)


@click.command("report", hidden=True)
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("recording_id")
@click.option("--since", type=int)
def command(folder: Path, recording_id: str, since: int | None) -> None:
    """What `init()` and `report()` run, so that a traced program never loads the database or the analysis."""
    with contextlib.suppress(KeyboardInterrupt):
        report_recording(folder, recording_id, since_ns=since)
