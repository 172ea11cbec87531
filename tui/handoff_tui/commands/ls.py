import datetime
import json
import shutil
import sys
from collections.abc import Sequence
from typing import Any

import click

from handoff_trace.results.run_info import RunInfo, describe
from handoff_tui.commands.options import json_option, open_store, store_option
from handoff_tui.reports.blocks import Row, Table
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.wording import moment, number, visible

_FIELDS = ("id", "name", "pipeline", "model", "status", "open_step", "replayed", "parent", "traces", "spans")


@click.command("ls")
@json_option
@store_option
def command(as_json: bool) -> None:
    """List runs, oldest first. Ablation arms stand under their run."""
    store = open_store()
    runs = [describe(run) for run in store.runs()]
    if as_json:
        click.echo(json.dumps({"runs": [_as_json(run) for run in runs]}, indent=2))
    elif runs:
        print_blocks([runs_table(runs)])
    elif not store.partial:
        click.echo(visible(f"There are no runs in {store.folder}. Try `handoff-trace demo`."), err=True)


def runs_table(runs: Sequence[RunInfo]) -> Table:
    places = {run.id: place for place, run in enumerate(runs)}
    grouped = sorted(runs, key=lambda run: (places.get(run.parent or run.id, places[run.id]), run.parent in places))
    columns = {
        "id": [run.id for run in grouped],
        "name": [f"└ {run.name}" if run.parent in places else run.name for run in grouped],
        "model": [run.model or "–" for run in grouped],
        "started": [moment(run.start_ns) for run in grouped],
        "status": list(map(_status, grouped)),
        "traces": [number(run.traces) for run in grouped],
        "spans": [number(run.spans) for run in grouped],
    }
    if not any(run.model for run in runs):
        del columns["model"]
    # In a narrow terminal, a line for each run is worth more than these.
    for spare in ("spans", "model") if sys.stdout.isatty() else ():
        width = sum(max(map(len, [name, *cells])) + 2 for name, cells in columns.items()) - 2
        if width > shutil.get_terminal_size().columns:
            columns.pop(spare, None)
    rows = tuple(map(Row, zip(*columns.values(), strict=True)))
    return Table(tuple(columns), rows, word_columns=list(columns).index("traces"))


def _status(run: RunInfo) -> str:
    if not run.replayed:
        return run.standing
    return "replayed" if run.standing == "ok" else f"{run.standing}, replayed"


def _as_json(run: RunInfo) -> dict[str, Any]:
    started = datetime.datetime.fromtimestamp(run.start_ns // 10**9, datetime.UTC)
    return {name: getattr(run, name) for name in _FIELDS} | {
        "status": run.result,
        "traces_failed": run.failed_traces,
        "started_at": started.isoformat(),
    }
