"""`handoff-trace export`"""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from handoff_trace.errors import InputError
from handoff_trace.phrases import counted
from handoff_tui.commands.options import open_results, runs_argument, store_option
from handoff_tui.wording import one_line

if TYPE_CHECKING:
    from handoff_trace.results.export.files import FileFormat
    from handoff_trace.results.export.selection import Selection

_ADDRESS = re.compile(r".*://.*|.+:\d+(/.*)?")


@click.command("export")
@runs_argument
@click.option(
    "--jaeger",
    is_flag=False,
    flag_value="",
    metavar="[URL]",
    help="Send to Jaeger or any OTLP endpoint; grpc://HOST:PORT uses gRPC.  "
    "[default: $OTEL_EXPORTER_OTLP_ENDPOINT, else http://localhost:4318]",
)
@click.option(
    "--format",
    "format_name",
    metavar="F",
    help="otlp-json, jaeger-json, parquet, html, or replay (for `run --replay`).  [default: by suffix]",
)
@click.option(
    "-o", "--output", metavar="PATH", help="The file to write, gzipped if it ends in .gz; - is standard output."
)
@store_option
def command(runs: tuple[str, ...], jaeger: str | None, format_name: str | None, output: str | None) -> None:
    """Send runs to Jaeger or any OTLP endpoint, or write a file.

    Spans keep their ids, times and whole payloads. In Jaeger, search for the tag handoff.loss=true. The standard
    OTEL_EXPORTER_OTLP_* settings apply. If any span is not delivered, the exit status is 3.
    """
    from handoff_trace.results.export.selection import Selection

    if jaeger is None and format_name is None and output is None:
        raise InputError("Say where to export: --jaeger [URL], or -o PATH such as runs.json or report.html.")
    if jaeger and not _ADDRESS.fullmatch(jaeger):
        # `export --jaeger relay` names a run.
        runs, jaeger = (jaeger, *runs), ""
    file_format = _choose_format(format_name, output) if format_name is not None or output is not None else None
    results = open_results()
    selection = Selection(results, results.select(runs))
    if file_format:
        _write(selection, file_format, output or "-")
    if jaeger is not None:
        _send(selection, jaeger or None)


def _choose_format(name: str | None, output: str | None) -> "FileFormat":
    from handoff_trace.results.export.files import FORMATS, FileFormat

    formats = (
        *FORMATS,
        FileFormat("html", (".html", ".htm"), _write_html),
        FileFormat("replay", (), _write_replay, "LLM call"),
    )
    file_name = (output or "").lower().removesuffix(".gz")
    for candidate in formats:
        if candidate.name == name.lower() if name else file_name.endswith(candidate.suffixes):
            return candidate
    cause = f'There is no format "{name}"' if name else f'The name "{output}" does not tell the format'
    raise InputError(f"{cause}. Give --format one of {', '.join(candidate.name for candidate in formats)}.")


def _write_html(selection: "Selection", path: Path) -> int:
    from handoff_tui.reports.html import html_page

    path.write_text(html_page(selection.results, selection.runs), encoding="utf-8", errors="backslashreplace")
    return sum(run.spans for run in selection.runs)


def _write_replay(selection: "Selection", path: Path) -> int:
    from handoff_runners.models.traced import save_replay

    return save_replay(selection.store, selection.runs, path)


def _write(selection: "Selection", file_format: "FileFormat", output: str) -> None:
    from handoff_trace.results.export.files import write_file, write_stream

    if output != "-":
        count = write_file(selection, file_format, Path(output).expanduser())
    elif sys.stdout.isatty():
        # Payloads may hold control characters, and Parquet is binary.
        raise InputError(f"Give -o PATH, or pipe the {file_format.name} output to a program.")
    else:
        count = write_stream(selection, file_format, sys.stdout.buffer)
    place = "standard output" if output == "-" else one_line(output)
    runs = counted(len(selection.runs), "run")
    click.echo(f"Wrote {runs} ({counted(count, file_format.unit)}) to {place} as {file_format.name}.", err=True)


def _send(selection: "Selection", url: str | None) -> None:
    from handoff_trace.results.export.send import send

    sent = send(selection, url)
    if sent.warning:
        click.echo(f"handoff-trace: {sent.endpoint} warned: {one_line(sent.warning)}.", err=True)
    click.echo(f"Sent {counted(len(selection.runs), 'run')} ({counted(sent.spans, 'span')}) to {sent.endpoint}.")
    if sent.losses_link:
        click.echo(f"In Jaeger, the first loss: {sent.link}\nEvery trace with a loss:   {sent.losses_link}")
    else:
        click.echo(f"In Jaeger: {sent.link}")
