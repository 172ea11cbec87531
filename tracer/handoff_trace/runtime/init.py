"""Tracing a whole process: `init()`, its report and its live export."""

import atexit
import contextlib
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from handoff_trace import integrations
from handoff_trace.errors import HandoffTraceError
from handoff_trace.record import watch
from handoff_trace.record.callers.functions import end_returned_steps
from handoff_trace.record.guard import guarded, warn_once
from handoff_trace.record.privacy.masker import Rule
from handoff_trace.record.privacy.spans import add_rule
from handoff_trace.record.process import ProcessRun
from handoff_trace.record.recorder import Recorder, recorder_for
from handoff_trace.record.scope import current, process_run, recording_of, set_process_run
from handoff_trace.runtime import workers
from handoff_trace.runtime.joining import TICKET_VARIABLE
from handoff_trace.store.location import store_folder

OTLP_VARIABLE = "HANDOFF_TRACE_OTLP"
# The `handoff-trace` command that is installed with this library, which need not be on the PATH.
_COMMAND = (
    "from importlib.metadata import distribution; distribution('handoff-trace').entry_points['handoff-trace'].load()()"
)


class _OwnRun(ProcessRun):
    """A run that `init` made, and may replace. One made by `exec` or the pytest fixture stays."""


class _Reported(NamedTuple):
    """What the last call of `report` covered: a recorder with its count of spans, and a period."""

    covered: tuple[Recorder, int] | None = None
    since_ns: int = 0
    until_ns: int = 0


_reported = _Reported()


def init(
    store: str | os.PathLike[str] | None = None,
    *,
    name: str | None = None,
    mask: Rule | Iterable[Rule] = (),
    otlp: str | None = None,
    report: bool = True,
) -> None:
    """Trace this process: its model calls, its frameworks' steps and tools, and the steps that it marks.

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
    if not isinstance(run, ProcessRun) or (type(run) is _OwnRun and run.owned and _differs(run, store, name)):
        if isinstance(run, ProcessRun):
            run.end()
        run = _OwnRun(recorder_for(store_folder(store)), name or _program_name())
        set_process_run(run)
        atexit.unregister(_at_exit)
        atexit.register(_at_exit, report)
        if (multiprocessing := sys.modules.get("multiprocessing")) and multiprocessing.parent_process():
            # Its forked children leave without running atexit.
            multiprocessing.util.Finalize(None, _at_exit, (False,), exitpriority=0)
    workers.install()
    integrations.install()
    watch.install()
    if run.owned and (url := otlp or os.environ.get(OTLP_VARIABLE)):
        try:
            export_live(run.recorder, url)
        except HandoffTraceError as error:
            warn_once(f"spans go to the store only. {error}")


@guarded
def report() -> None:
    """Print what was lost since the last report, with the diffs. For a notebook, which has no exit to report at."""
    global _reported
    if not (place := current()):
        print("Nothing is being recorded. Call handoff_trace.init() first.")
        return
    end_returned_steps()
    recording = recording_of(place)
    recorder = recording.recorder
    # With nothing new, the last report is shown again.
    if (recorder, recorder.written) != _reported.covered:
        _reported = _Reported((recorder, recorder.written), _reported.until_ns, time.time_ns())
        recording.start_afresh()
    result = _ask_for_report(
        recorder, f"--since={_reported.since_ns}", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    print(result.stdout if result else "Run `handoff-trace check` to see the report.\n", end="")


def export_live(recorder: Recorder, url: str) -> None:
    """Send the recording's spans, its workers' included, to an OTLP endpoint as they end."""
    from handoff_trace.otlp.live import forward
    from handoff_trace.record.following import Follower

    forward(recorder, url)
    if not recorder.followed:
        Follower(recorder)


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
    if not isinstance(run, _OwnRun) or not run.owned:
        return
    interactive = hasattr(sys, "ps1") or "ipykernel" in sys.modules
    # Where the interpreter leaves an exception that nothing caught.
    error = None if interactive or "pytest" in sys.modules else getattr(sys, "last_value", None)
    is_empty = bool(error) and not run.recorder.written
    if error:
        # Without a run of its own, a crash would be checked as the run before it.
        run.begin()
    run.end(error)
    if reporting and not interactive and run.recorder.written and not is_empty:
        run.recorder.seal()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        with contextlib.suppress(KeyboardInterrupt):
            run.recorder.folds = not _ask_for_report(run.recorder)


def _ask_for_report(recorder: Recorder, *options: str, **capture: Any) -> "subprocess.CompletedProcess[str] | None":
    """In a process of its own, so that the program never loads the database, the analysis or the screens."""
    environment = dict(os.environ, **({"PYTHONIOENCODING": "utf-8"} if capture else {}))
    python = json.loads(environment.pop(TICKET_VARIABLE, "{}")).get("python", sys.executable)
    # In a frozen or embedding program, sys.executable would start that program again.
    if getattr(sys, "frozen", False) or not Path(python or "").name.lower().startswith(("python", "pypy")):
        return None
    if python != sys.executable:
        environment.pop("PYTHONPATH", None)
    command = [python, "-P", "-c", _COMMAND, "report", str(recorder.journal.folder), recorder.journal.recording_id]
    return subprocess.run([*command, *options], env=environment, stdin=subprocess.DEVNULL, check=False, **capture)
