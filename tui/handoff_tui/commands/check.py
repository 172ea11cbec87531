import json
import sys
from typing import get_args

import click

from handoff_trace.errors import ServiceError
from handoff_trace.model.findings import Kind
from handoff_trace.results.gate import Gate
from handoff_trace.results.settings import load_config
from handoff_tui.commands.options import (
    json_option,
    markdown_option,
    one_format,
    open_store,
    runs_argument,
    store_option,
)
from handoff_tui.reports.as_json import finding_json
from handoff_tui.reports.findings import FindingsReport
from handoff_tui.reports.markdown import as_markdown
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.wording import visible


@click.command("check")
@runs_argument
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice(get_args(Kind)),
    metavar="KIND",
    help=f"Only findings of this kind; may be repeated. One of: {', '.join(get_args(Kind))}.",
)
@click.option("--all", "every", is_flag=True, help="Show every finding with its whole diff, not one for each fault.")
@json_option
@markdown_option
@store_option
def command(runs: tuple[str, ...], kinds: tuple[str, ...], every: bool, as_json: bool, markdown: bool) -> None:
    """Print what was lost, with the reason and the diff. Exits 1 on a loss, and 2 when there is nothing to check.

    RUN is an id, the start of one, or a name. With none, it takes the runs of the latest recording or import.
    Findings accepted in pyproject.toml or at the call site are notes.
    """
    one_format(as_json, markdown)
    config, store = load_config(), open_store()
    chosen = store.select(runs)
    gate = Gate(store, chosen, config.accepted, kinds)
    report = FindingsReport.of(gate.analyses(), every=every and not as_json)
    for warning in gate.warnings():
        click.echo(f"handoff-trace: {visible(warning)}", err=True)
    if store.partial and not report.losses:
        raise ServiceError("Only part of the store could be read, so the runs are not known to be free of loss.")
    if as_json:
        # Written a finding at a time, since a large run's would not fit in memory twice.
        sys.stdout.write('{"findings": [')
        for place, finding in enumerate(report.findings):
            sys.stdout.write(f"{',' if place else ''}\n  {json.dumps(finding_json(finding))}")
        sys.stdout.write("\n]}\n" if report.findings else "]}\n")
    else:
        blocks = report.blocks({run.id: run.name for run in chosen}, whole=every)
        if markdown:
            click.echo(as_markdown(blocks))
        else:
            print_blocks(blocks)
    sys.exit(1 if report.losses else 0)
