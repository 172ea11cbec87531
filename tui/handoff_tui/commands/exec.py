import json
import re
import signal
import sys
from pathlib import Path

import click

from handoff_tui.commands.options import chosen_folder, store_option


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("program", nargs=-1, required=True, metavar="-- COMMAND...", type=click.UNPROCESSED)
@click.option("--name", metavar="NAME", help="The run's name.  [default: the script's or module's]")
@click.option(
    "--otlp",
    metavar="URL",
    envvar="HANDOFF_TRACE_OTLP",
    help="Also send each span to this OTLP endpoint as it ends.  [default: $HANDOFF_TRACE_OTLP]",
)
@store_option
def command(program: tuple[str, ...], name: str | None, otlp: str | None) -> None:
    """Trace an unmodified Python program, then report its losses on standard error.

    The program keeps its own output, input, signals and exit status. It may be in another environment, on Python 3.11
    or newer, and the Python processes that it starts join the same run. Example: handoff-trace exec -- python app.py
    """
    from handoff_trace.record.process import ProcessRun, ticket_for
    from handoff_trace.record.recorder import Recorder
    from handoff_trace.runtime.init import export_live
    from handoff_trace.runtime.joining import TICKET_VARIABLE
    from handoff_trace.runtime.launch import lending_environment
    from handoff_trace.runtime.launch.running import exit_like, run_in_foreground

    recorder = Recorder(chosen_folder())
    if otlp:
        export_live(recorder, otlp)
    run = ProcessRun(recorder, name or _name_of(program))
    ticket = json.dumps(ticket_for(run) | {"python": sys.executable})
    status = run_in_foreground(program, lending_environment() | {TICKET_VARIABLE: ticket})
    # A shell reports a command that a signal killed as 128 plus its number.
    killed = status < 0 or status - 128 in (signal.SIGINT, signal.SIGTERM, 9)
    run.end(KeyboardInterrupt() if killed else None, failure=f"exit status {status}" if status else None)
    recorder.seal()

    from handoff_tui.ending import report_recording

    report_recording(recorder.journal.folder, recorder.journal.recording_id, advice=_advice(program))
    exit_like(status)


def _name_of(program: tuple[str, ...]) -> str:
    for before, word in zip(("", *program), program, strict=False):
        if before == "-m":
            return word
        if word.endswith(".py") and not _is_pytest(program):
            return Path(word).stem
    return Path(program[0]).stem


def _is_pytest(program: tuple[str, ...]) -> bool:
    return any(Path(word).stem == "pytest" for word in program)


def _advice(program: tuple[str, ...]) -> str:
    deaf = next((word for word in program[1:] if re.fullmatch(r"-[bBdOqsuvP]*[EIS][a-zA-Z]*", word)), None)
    if deaf and Path(program[0]).name.startswith("python"):
        return f"Python's option {deaf} keeps tracing from loading: leave it out, or call handoff_trace.init()."
    return ""
