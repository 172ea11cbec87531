"""The report on a traced program: after `exec`, at the exit of a script that called `init()`, or in a notebook."""

import contextlib
import shlex
import sys
from pathlib import Path

import click

from handoff_trace.errors import HandoffTraceError
from handoff_trace.phrases import counted
from handoff_trace.results.gate import gaps, require_payloads
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import RunInfo
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.store.reader import Store
from handoff_tui.reports.findings import findings_blocks
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.wording import visible

# A longer run is not analysed on the way out, where it would hold up a server's shutdown.
MOST_SPANS = 20_000
MOST_BYTES = 32 * 2**20
NOTHING_TRACED = (
    "nothing was traced. A Python program is traced when it calls a model, runs an agent framework, "
    "or marks steps with `@handoff_trace.step`."
)


def report_recording(folder: Path, recording_id: str, *, since_ns: int | None = None, advice: str = "") -> None:
    """The short, final report, to standard error; or with `since_ns`, the whole one on the traces begun since then.

    `advice` is added if nothing was traced.
    """
    try:
        store = Store(folder)
        if since_ns is None:
            store.fold(wait=1.0)
        results = _results(store)
        runs = results.of_recording(recording_id)
        if not any(run.traces for run in runs):
            _say(f"{NOTHING_TRACED} {advice}".strip())
            for what in (what for run in runs for what in run.unseen):
                _say(f"Not seen: {what}")
        elif since_ns is None:
            _report_briefly(results, runs)
        else:
            recent = [[each for each in results.summary(run).outcomes if each.start_ns >= since_ns] for run in runs]
            summaries = list(map(RunSummary, runs, recent))
            require_payloads(summaries)
            print_blocks(findings_blocks(results, summaries))
        for notice in store.notices():
            _say(notice)
    except (HandoffTraceError, OSError) as error:
        _say(str(error))


def _results(store: Store) -> Results:
    """With the measures that `check` uses, so that it finds these runs in the cache."""
    from handoff_runners.measures import measures_of

    return Results(store, measure=measures_of)


def _report_briefly(results: Results, runs: list[RunInfo]) -> None:
    names = ", ".join(map(_label, runs)) if len(runs) < 4 else counted(len(runs), "run")
    store, spans = results.store, sum(run.spans for run in runs)
    where = "" if store.folder == Store().folder else f" --store {shlex.quote(str(store.folder))}"
    _say(f"recorded {names}, {counted(spans, 'span')}.")
    if spans > MOST_SPANS or store.stored_bytes([run.id for run in runs]) > MOST_BYTES:
        _say(f"that is too much to check on the way out. Run `handoff-trace check{where}`.")
        return
    summaries = [results.summary(run) for run in runs]
    require_payloads(summaries)
    print_blocks(findings_blocks(results, summaries, "brief"), stderr=True)
    for gap in gaps(summaries):
        _say(gap)
    if any(summary.faults for summary in summaries):
        _say(f"`handoff-trace check{where}` shows the diffs, and `handoff-trace view{where}` the whole run.")
    if any(summary.faults and summary.info.command for summary in summaries):
        _say(f"`handoff-trace ablate{where}` measures what each fault changes.")


def _label(run: RunInfo) -> str:
    return f"{run.name} ({run.id})" if run.status == "ok" else f"{run.name} ({run.id}, {run.status})"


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
