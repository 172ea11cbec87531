"""`handoff-trace import`"""

import click

from handoff_trace.errors import InputError, ServiceError
from handoff_tui.commands.options import open_store, store_option
from handoff_tui.wording import one_line

keep_secrets_option = click.option(
    "--keep-secrets", is_flag=True, help="Store keys and passwords without masking them."
)


@click.command("import")
@click.argument("sources", nargs=-1, required=True, metavar="PATH...")
@keep_secrets_option
@store_option
def command(sources: tuple[str, ...], keep_secrets: bool) -> None:
    """Store coding agents' transcripts, and the traces that other tools have saved.

    Reads Claude Code's and Codex's transcripts, ATIF trajectories and lists of messages, as files or in folders. Also
    reads OTLP and the files of LangSmith, Langfuse, Phoenix, MLflow, Jaeger, Tempo, Zipkin and OpenTelemetry's console
    exporter, compressed or not, and tells them apart by content. A PATH of - is standard input. It may also be the URL
    of a trace or a search in Jaeger.

    A span is stored once however often it is imported. Bad records are named and the rest is stored; the exit status
    is then 2.
    """
    from handoff_trace.otlp.importing import import_sources

    imported = import_sources(open_store(), sources, keep_secrets=keep_secrets)
    for problem in imported.problems:
        click.echo(f"handoff-trace: {one_line(problem)}", err=True)
    click.echo(imported.sentence)
    if imported.run_ids:
        click.echo("Next: `handoff-trace check` for the findings, or `handoff-trace view`.", err=True)
    if imported.problems:
        raise click.exceptions.Exit((ServiceError if imported.unreachable else InputError).exit_status)
