import json

import click

from handoff_tui.commands.options import json_option, open_store, store_option
from handoff_tui.reports.blocks import Row, Table
from handoff_tui.reports.terminal import print_blocks


@click.command("sql")
@click.argument("query")
@json_option
@store_option
def command(query: str, as_json: bool) -> None:
    """Run a read-only DuckDB query. The view `spans` has one row per span."""
    columns, rows = open_store().query(query)
    if as_json:
        click.echo(json.dumps({"rows": [dict(zip(columns, row, strict=True)) for row in rows]}, default=str))
    else:
        print_blocks([Table(tuple(columns), tuple(Row(tuple(map(str, row))) for row in rows), len(columns))])
