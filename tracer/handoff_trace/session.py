"""Tracing a whole process: `init()`, its report, and the same start under `exec`."""

import atexit
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from handoff_trace import integrations
from handoff_trace.errors import HandoffTraceError
from handoff_trace.record import workers
from handoff_trace.record.guard import guarded, warn_once
from handoff_trace.record.privacy.masker import Rule
from handoff_trace.record.privacy.spans import add_rule
from handoff_trace.record.process import ProcessRun, redeem
from handoff_trace.record.recorder import Recorder, recorder_for
from handoff_trace.record.scope import current, process_run, recording_of, set_process_run
from handoff_trace.store.location import store_folder

TICKET_VARIABLE = "HANDOFF_TRACE_TICKET"
OTLP_VARIABLE = "HANDOFF_TRACE_OTLP"


def init(
    store: str | os.PathLike[str] | None = None,
    *,
    name: str | None = None,
    mask: Rule | Iterable[Rule] = (),
    otlp: str | None = None,
    report: bool = True,
) -> None:
    """Trace this process: marked steps, LangGraph, and calls through ollama, openai and LangChain.

    `name` names the run; the default is the script's. `otlp` is an endpoint that gets each span as well as the store.
    `mask` adds rules for secrets: regular expressions, or functions that return the secrets in a text.
    A script prints its losses to standard error as it exits, unless `report` is False.
    Calling it again with the same store and name changes nothing. Under `exec`, that command's store and run are used.
    """
    # Not guarded: to carry on without a rule would store what it was meant to hide.
    for rule in [mask] if isinstance(mask, str | re.Pattern) or callable(mask) else mask:
        add_rule(rule)
    _start(store, name, otlp, report)


@guarded
def _start(store: str | os.PathLike[str] | None, name: str | None, otlp: str | None, report: bool) -> None:
    run = process_run()
    if not isinstance(run, ProcessRun) or (run.owned and _differs(run, store, name)):
        if isinstance(run, ProcessRun):
            run.end()
        run = ProcessRun(recorder_for(store_folder(store)), name or _program_name())
        set_process_run(run)
        atexit.unregister(_at_exit)
        atexit.register(_at_exit, report)
    workers.install()
    integrations.install()
    if run.owned and (url := otlp or os.environ.get(OTLP_VARIABLE)):
        try:
            export_live(run.recorder, url)
        except HandoffTraceError as error:
            warn_once(f"spans go to the store only. {error}")


@guarded
def report() -> None:
    """Print what this process has lost so far, with the diffs. For a notebook, which has no exit to report at."""
    place = current()
    if place is None:
        print("Nothing is being recorded. Call handoff_trace.init() first.")
        return
    print(_ask_for_report(recording_of(place).recorder, "--so-far", capture=True), end="")


def export_live(recorder: Recorder, url: str) -> None:
    """Send the recording's spans, its workers' included, to an OTLP endpoint as they end."""
    from handoff_trace.otlp.live import forward
    from handoff_trace.record.following import Follower

    forward(recorder, url)
    if not recorder.followed:
        Follower(recorder)


def join_exec() -> None:
    """Start a process that runs under `exec`."""
    set_process_run(redeem(json.loads(os.environ[TICKET_VARIABLE])))
    workers.install()
    integrations.install(opentelemetry=True)


def _differs(run: ProcessRun, store: str | os.PathLike[str] | None, name: str | None) -> bool:
    return name not in (None, run.name) or (store is not None and store_folder(store) != run.recorder.journal.folder)


def _program_name() -> str:
    if "ipykernel" in sys.modules:
        return "notebook"
    script = Path(sys.argv[0] if sys.argv else "")
    name = script.parent.name if script.stem == "__main__" else script.stem
    return name if name and not name.startswith("-") else "python"


@guarded
def _at_exit(reporting: bool) -> None:
    run = process_run()
    if not isinstance(run, ProcessRun) or not run.owned:
        return
    interactive = hasattr(sys, "ps1") or "ipykernel" in sys.modules
    # Where the interpreter leaves an exception that nothing caught.
    run.end(None if interactive or "pytest" in sys.modules else getattr(sys, "last_value", None))
    if reporting and not interactive and run.recorder.written:
        run.recorder.seal()
        _ask_for_report(run.recorder, "--final", capture=False)
        run.recorder.folds = False


def _ask_for_report(recorder: Recorder, mode: str, *, capture: bool) -> str:
    """In a process of its own, so that the program never loads the database, the analysis or the screens."""
    python = json.loads(os.environ.get(TICKET_VARIABLE, "{}")).get("python", sys.executable)
    journal = recorder.journal
    command = [python, "-P", "-m", "handoff_tui.ending", str(journal.folder), journal.recording_id, mode]
    environment = {name: value for name, value in os.environ.items() if name != TICKET_VARIABLE}
    if python != sys.executable:
        environment.pop("PYTHONPATH", None)
    if not capture:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, check=False)
        return ""
    environment["PYTHONIOENCODING"] = "utf-8"
    return subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", check=False
    ).stdout
