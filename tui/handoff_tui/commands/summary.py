import json

import click

from handoff_trace.results.settings import load_config
from handoff_trace.results.summary import summarise
from handoff_tui.commands.options import (
    json_option,
    markdown_option,
    one_format,
    open_store,
    runs_argument,
    store_option,
)
from handoff_tui.reports.as_json import summary_json
from handoff_tui.reports.markdown import as_markdown
from handoff_tui.reports.summary import summary_blocks
from handoff_tui.reports.terminal import print_blocks


@click.command("summary")
@runs_argument
@json_option
@markdown_option
@store_option
def command(runs: tuple[str, ...], as_json: bool, markdown: bool) -> None:
    """Print accuracy, tokens and latency per run and step. Several runs are compared with the first.

    RUN is an id, the start of one, or a name. With none, it takes the runs of the latest recording or import.
    """
    one_format(as_json, markdown)
    config, store = load_config(), open_store()
    summaries = [summarise(store, run, config.accepted) for run in store.select(runs)]
    if as_json:
        click.echo(json.dumps(summary_json(summaries, config.prices), indent=2))
    elif markdown:
        click.echo(as_markdown(summary_blocks(summaries, config.prices)))
    else:
        print_blocks(summary_blocks(summaries, config.prices))
