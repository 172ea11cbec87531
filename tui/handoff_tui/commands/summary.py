import json

import click

from handoff_tui.commands.options import (
    at_most_one,
    json_option,
    markdown_option,
    open_results,
    runs_argument,
    store_option,
    summaries_of,
)
from handoff_tui.reports.as_json import summary_json
from handoff_tui.reports.markdown import as_markdown
from handoff_tui.reports.summary import full_summary
from handoff_tui.reports.terminal import print_blocks


@click.command("summary")
@runs_argument
@json_option
@markdown_option
@store_option
def command(runs: tuple[str, ...], as_json: bool, markdown: bool) -> None:
    """Print accuracy, tokens and latency per run and step. Later runs are compared with the first, fault by fault.

    RUN is an id, the start of one, or a name. With none, it takes the runs of the latest recording or import.
    """
    at_most_one(json=as_json, markdown=markdown)
    results = open_results()
    summaries = summaries_of(results, results.select(runs))
    if as_json:
        click.echo(json.dumps(summary_json(summaries, results.settings.prices), indent=2))
    elif markdown:
        click.echo(as_markdown(full_summary(results, summaries)))
    else:
        print_blocks(full_summary(results, summaries))
