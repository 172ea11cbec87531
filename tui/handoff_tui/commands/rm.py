import re
import time
from collections.abc import Sequence

import click

from handoff_trace.errors import InputError
from handoff_trace.phrases import counted
from handoff_trace.results.run_info import RunInfo, describe
from handoff_trace.store.reader import Store, StoredRun
from handoff_trace.store.removal import remove_runs
from handoff_tui.commands.ls import runs_table
from handoff_tui.commands.options import open_store, runs_argument, store_option
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.wording import visible

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(s|m|h|d|w|(?:second|minute|hour|day|week)s?)")


def _parse_age(_context: click.Context, _parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if match := _AGE.fullmatch(text.strip()):
        return float(match[1]) * _SECONDS[match[2][0]]
    raise click.BadParameter("Give a number and a unit, such as 90m, 12h, 30d or 2w.")


@click.command("rm")
@runs_argument
@click.option(
    "--older-than",
    "age",
    metavar="AGE",
    callback=_parse_age,
    help="Delete the runs whose last span is older than this, such as 12h, 30d or 2w.",
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@store_option
def command(runs: tuple[str, ...], age: float | None, yes: bool) -> None:
    """Delete runs and give their space back. It lists them and asks first.

    RUN is an id, the start of one, or a name, which means its latest run. A run's ablation arms go with it. A run
    that is still being recorded is never deleted.
    """
    if bool(runs) == (age is not None):
        raise click.UsageError("Name the runs to delete, or give --older-than AGE, but not both.")
    store = open_store()
    stored = store.runs()
    infos = [describe(run) for run in stored]
    chosen = _named(store, runs, infos) if age is None else _older(stored, infos, age)
    if not chosen:
        _say("Nothing was deleted: no finished run is that old.")
        return
    doomed = _family(chosen, infos)
    arms = len(doomed) - len(chosen)
    what = counted(len(chosen), "run") + (f" and {counted(arms, 'ablation arm')}" if arms else "")
    if not yes:
        print_blocks([runs_table(doomed)], stderr=True)
        if not _confirmed(f"Delete {what} from {visible(str(store.folder))}?"):
            _say("Nothing was deleted.")
            return
    freed = remove_runs(store.folder, [run.id for run in doomed])
    _say(f"Deleted {what}, with {counted(sum(run.spans for run in doomed), 'span')}, and freed {_size(freed)}.")


def _named(store: Store, words: Sequence[str], infos: Sequence[RunInfo]) -> set[str]:
    chosen = {run.id for run in store.select(words)}
    if running := [run for run in _family(chosen, infos) if run.status == "running"]:
        raise InputError(
            f"Nothing was deleted: {running[0].name} ({running[0].id}) is still being recorded. Stop it or let it end."
        )
    return chosen


def _older(stored: Sequence[StoredRun], infos: Sequence[RunInfo], age: float) -> set[str]:
    """A run stays for as long as one of its arms does, since an arm means nothing without it."""
    old = {run.id for run in stored if run.last_ns < time.time_ns() - age * 1e9}
    for run in infos:
        if run.id in old and run.status == "running":
            old.remove(run.id)
            _say(f"{run.name} ({run.id}) stays: it is still being recorded.")
    while parents := {run.parent for run in infos if run.parent and run.id not in old} & old:
        old -= parents
        for run in infos:
            if run.id in parents:
                _say(f"{run.name} ({run.id}) stays: it has newer ablation arms.")
    return old


def _family(chosen: set[str], infos: Sequence[RunInfo]) -> list[RunInfo]:
    """The chosen runs, their arms, and the arms of those."""
    ids = set(chosen)
    while arms := {run.id for run in infos if run.parent in ids} - ids:
        ids |= arms
    return [run for run in infos if run.id in ids]


def _confirmed(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort:
        click.echo(err=True)
        raise InputError("Nothing was deleted, as no answer came. In a script, pass --yes.") from None


def _size(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"


def _say(message: str) -> None:
    click.echo(visible(message), err=True)
