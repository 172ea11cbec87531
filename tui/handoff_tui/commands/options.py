"""Options that several commands share."""

import contextlib
import errno
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from handoff_trace.store.location import store_folder
from handoff_tui.wording import visible

if TYPE_CHECKING:
    from handoff_trace.results.reader import Results
    from handoff_trace.results.run_info import RunInfo
    from handoff_trace.results.run_summary import RunSummary
    from handoff_trace.store.reader import Store


def _remember_store(context: click.Context, _: click.Parameter, folder: str | None) -> None:
    if folder:
        context.meta["store"] = folder


store_option = click.option(
    "--store",
    metavar="DIR",
    expose_value=False,
    callback=_remember_store,
    help="The store's folder.  [default: $HANDOFF_TRACE_STORE, else ./traces]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
markdown_option = click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
runs_argument = click.argument("runs", nargs=-1, metavar="[RUN]...")


def chosen_folder() -> Path:
    return store_folder(click.get_current_context().meta.get("store"))


def open_store() -> "Store":
    """The chosen store, with its journals folded if nobody else holds it."""
    from handoff_trace.store.reader import Store

    store = Store(chosen_folder())

    # Said as the command ends, because reading can raise notices too.
    def say_notices() -> None:
        for notice in store.notices():
            click.echo(f"handoff-trace: {visible(notice)}", err=True)

    click.get_current_context().call_on_close(say_notices)
    store.fold()
    return store


def open_results() -> "Results":
    """Those of the chosen store, with the project's settings and the built-in measures."""
    from handoff_runners.measures import measures_of
    from handoff_trace.results.reader import Results
    from handoff_trace.results.settings import load_settings

    settings = load_settings()
    return Results(open_store(), settings, measures_of)


def summaries_of(results: "Results", runs: "Sequence[RunInfo]") -> "list[RunSummary]":
    """A terminal shows a progress bar while a large run is analysed."""
    from handoff_trace.results.reader import LARGE_RUN

    if sum(run.spans for run in runs) < LARGE_RUN or not sys.stderr.isatty():
        return [results.summary(run) for run in runs]
    from handoff_tui.reports.progress_bar import progress_bar

    with progress_bar("analysing traces", sum(run.traces for run in runs)) as bar:
        return [results.summary(run, lambda: bar.advance(bar.task_ids[0])) for run in runs]


def abandon_output(error: OSError) -> None:
    """Say why a command could not go on, and drop what it has yet to print, which would fail again at exit."""
    with contextlib.suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    what = f"{error.filename} could not be used" if error.filename else "the output could not be written"
    advice = " Make room, or send it elsewhere." if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else ""
    with contextlib.suppress(OSError):
        click.echo(visible(f"handoff-trace: {what}: {error.strerror or error}.{advice}"), err=True)


def at_most_one(**options: object) -> None:
    """Each option by its flag's name."""
    if len(given := [f"--{name.replace('_', '-')}" for name, value in options.items() if value]) > 1:
        raise click.UsageError(f"Give {given[0]} or {given[1]}, not both.")
