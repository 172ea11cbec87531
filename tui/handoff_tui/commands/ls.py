import datetime
import json
from typing import Any

import click

from handoff_trace.analysis.summary import RunInfo, describe
from handoff_tui.commands.options import json_option, open_store, store_option
from handoff_tui.reports.blocks import Row, Table
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.wording import moment, number, visible


@click.command("ls")
@json_option
@store_option
def command(as_json: bool) -> None:
    """List runs, oldest first."""
    store = open_store()
    runs = [describe(run) for run in store.runs()]
    if as_json:
        click.echo(json.dumps({"runs": [_as_json(run) for run in runs]}, indent=2))
    elif runs:
        headers = ("id", "name", "model", "started", "status", "traces", "spans")
        print_blocks([Table(headers, tuple(map(_row, runs)), word_columns=5)])
    else:
        click.echo(visible(f"There are no runs in {store.folder}. Try `handoff-trace demo`."), err=True)


def _row(run: RunInfo) -> Row:
    status = f"{run.status}, replayed" if run.replayed else run.status
    return Row(
        (run.id, run.name, run.model or "–", moment(run.start_ns), status, number(run.traces), number(run.spans))
    )


def _as_json(run: RunInfo) -> dict[str, Any]:
    started = datetime.datetime.fromtimestamp(run.start_ns // 10**9, datetime.UTC)
    names = ("id", "name", "pipeline", "model", "status", "replayed", "parent", "traces", "spans")
    return {name: getattr(run, name) for name in names} | {"started_at": started.isoformat()}
