"""`handoff-trace import`"""

import click

from handoff_trace.errors import InputError, ServiceError
from handoff_tui.commands.options import open_store, store_option
from handoff_tui.wording import one_line


@click.command("import")
@click.argument("sources", nargs=-1, required=True, metavar="FILE...")
@store_option
def command(sources: tuple[str, ...]) -> None:
    """Store the spans in OTLP or Jaeger files.

    Reads OTLP as JSON or protobuf, a Collector's file export and Jaeger's JSON download, gzipped or not, and tells
    them apart by content. A FILE of - is standard input. It may also be the URL of a trace or a search in Jaeger.

    A span is stored once however often it is imported. Bad records are named and the rest is stored; the exit status
    is then 2.
    """
    from handoff_trace.otlp.importing import import_sources

    imported = import_sources(open_store(), sources)
    for problem in imported.problems:
        click.echo(f"handoff-trace: {one_line(problem)}", err=True)
    click.echo(imported.sentence)
    if imported.run_ids:
        click.echo("Next: `handoff-trace check` for the findings, or `handoff-trace view`.", err=True)
    if imported.problems:
        raise click.exceptions.Exit((ServiceError if imported.unreachable else InputError).exit_status)
