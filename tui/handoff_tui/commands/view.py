"""`handoff-trace view`"""

import contextlib
import os
import sys
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING

import click

from handoff_trace.errors import InputError, ServiceError
from handoff_trace.phrases import counted
from handoff_tui.commands.import_ import keep_secrets_option
from handoff_tui.commands.options import chosen_folder, store_option
from handoff_tui.viewer import need_terminal, open_viewer
from handoff_tui.wording import one_line

if TYPE_CHECKING:
    from handoff_trace.store.reader import Store


@click.command("view")
@click.argument("target", required=False, metavar="[RUN or PATH]")
@click.option("--listen", is_flag=True, help="Also receive spans over OTLP on loopback, as `serve` does.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="The HTTP port to listen on.  [default: 4318]")
@keep_secrets_option
@store_option
def command(target: str | None, listen: bool, port: int | None, keep_secrets: bool) -> None:
    """Inspect runs and their handoff diffs. Press n for the first loss, and ? for the keys.

    A PATH is imported first, and may be any file or folder that `import` takes.
    """
    from handoff_trace.store.reader import Store

    if port is not None and not listen:
        raise InputError("--port is the port of --listen. Add --listen, or leave it out.")
    store, run_id, listening = Store(chosen_folder()), None, None
    notices: SimpleQueue[str] = SimpleQueue()
    if target and _is_source(store, target):
        if target != "-":
            need_terminal()
        run_id = _imported(store, target, notices, keep_secrets)
    elif target:
        run_id = _stored(store, target)
    need_terminal()
    with contextlib.ExitStack() as stack:
        if listen:
            from handoff_trace.otlp.receiver import Receiver

            receiver = Receiver(
                store.folder, port=4318 if port is None else port, report=notices.put, keep_secrets=keep_secrets
            )
            listening = stack.enter_context(receiver).url
        open_viewer(store, run_id=run_id, listening=listening, notices=notices)


def _is_source(store: "Store", target: str) -> bool:
    """A run is often named as its program's folder is. The bare name then means the run, and ./NAME the folder."""
    with contextlib.suppress(OSError, ValueError):
        if Path(target).exists():
            return not Path(target).is_dir() or all(target not in (run.name, run.id) for run in store.runs())
    return target == "-" or target.startswith(("http://", "https://"))


def _stored(store: "Store", target: str) -> str:
    try:
        return store.select([target])[0].id
    except InputError as error:
        if Path(target).suffix or os.sep in target:
            raise InputError(f'There is no file or folder "{target}". {error}') from None
        raise


def _imported(store: "Store", source: str, notices: SimpleQueue[str], keep_secrets: bool) -> str | None:
    """The run to open, or None for the list when the source holds several."""
    from handoff_trace.otlp.importing import import_sources

    imported = import_sources(store, [source], keep_secrets=keep_secrets)
    if not imported.run_ids:
        raise (ServiceError if imported.unreachable else InputError)(" ".join([*imported.problems, imported.sentence]))
    for problem in imported.problems:
        click.echo(f"handoff-trace: {one_line(problem)}", err=True)
    click.echo(imported.sentence, err=True)
    if imported.problems:
        notices.put(f"{imported.sentence} {counted(len(imported.problems), 'problem')} will be listed when you quit.")
    if source == "-":
        _read_keys_from_terminal()
    return imported.run_ids[0] if len(imported.run_ids) == 1 else None


def _read_keys_from_terminal() -> None:
    """Standard input carried the spans. Where there is no terminal to turn to, the viewer says so."""
    with contextlib.suppress(OSError, ValueError):
        terminal = os.open("CONIN$" if sys.platform == "win32" else "/dev/tty", os.O_RDWR)
        os.dup2(terminal, sys.stdin.fileno())
        os.close(terminal)
