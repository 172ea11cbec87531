import gc
import re
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from handoff_trace.errors import HandoffTraceError, InputError
from handoff_trace.phrases import counted
from handoff_tui.commands.options import chosen_folder, store_option
from handoff_tui.wording import visible

if TYPE_CHECKING:
    from handoff_runners.grading import TaskFile
    from handoff_tasks import Task
    from handoff_trace.record.recorder import Recorder
    from handoff_trace.runtime.commands import Command

F = TypeVar("F", bound=Callable[..., Any])
_PRELOADING = ("-r", "--require", "--import", "--loader")
_GRADING_OPTIONS = (
    click.option(
        "--grader",
        metavar="NAME",
        help="keyword, exact, numeric[:TOLERANCE], regex or module:function.  [default: keyword]",
    ),
    click.option(
        "--input-column", metavar="NAME", help="The column of --tasks that holds the input.  [default: input]"
    ),
    click.option(
        "--expected-column",
        "expected_columns",
        multiple=True,
        metavar="NAME",
        help="A column of --tasks that holds what the answer must say. May be repeated.",
    ),
    click.option(
        "--id-column", metavar="NAME", help="The column that names a task.  [default: id, or the row's number]"
    ),
)


def grading_options(function: F) -> F:
    """They reach the command as the fields of a `TaskFile`."""
    for option in reversed(_GRADING_OPTIONS):
        function = option(function)
    return function


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("program", nargs=-1, required=True, metavar="-- COMMAND...", type=click.UNPROCESSED)
@click.option("--name", metavar="NAME", help="The run's name.  [default: the script's or module's]")
@click.option("--tasks", metavar="FILE", help="Grade each trace's answer against the task whose input it holds.")
@grading_options
@click.option(
    "--otlp",
    metavar="URL",
    envvar="HANDOFF_TRACE_OTLP",
    help="Also send each span to this OTLP endpoint as it ends.  [default: $HANDOFF_TRACE_OTLP]",
)
@click.option(
    "--proxy",
    "proxies",
    multiple=True,
    metavar="NAME[=URL]",
    help="Record a program in any language: point its variable NAME at a recorder that forwards to URL, or else to the "
    "variable's present value. May be repeated.",
)
@click.option(
    "--watch", multiple=True, metavar="PACKAGE", help="Watch an installed package's cuts too. May be repeated."
)
@click.option("--no-watch", is_flag=True, help="Do not watch the program's code. Cuts are then found by matching text.")
@store_option
def command(
    program: tuple[str, ...],
    name: str | None,
    otlp: str | None,
    proxies: tuple[str, ...],
    watch: tuple[str, ...],
    no_watch: bool,
    **grading: Any,
) -> None:
    """Trace an unmodified program, then report its losses on standard error.

    The program keeps its own output, input, signals and exit status. Every Python from 3.11 and Node.js from 18 that
    it starts joins the run, in any environment; other languages need --proxy. Under pytest, each test is a task that
    is right if it passes. Example: handoff-trace exec -- python app.py
    """
    from handoff_trace.record.process import ProcessRun
    from handoff_trace.record.recorder import Recorder
    from handoff_trace.runtime.commands import Command, recording_environment, seal
    from handoff_trace.runtime.init import export_live
    from handoff_trace.runtime.launch.running import exit_like, run_in_foreground
    from handoff_trace.spans import keys

    started = Command.here(program, proxies, _watched(watch, no_watch))
    task_file, tasks = _read_tasks({name: value for name, value in grading.items() if value})
    recorder = Recorder(chosen_folder())
    journal, settings = recorder.journal, task_file.settings if task_file else {}
    recorder.run_attributes = {keys.RUN_COMMAND: seal(started, settings, journal.folder, journal.recording_id)}
    if otlp:
        export_live(recorder, otlp)
    run = ProcessRun(recorder, name or _name_of(program))
    try:
        with _instructions(tasks) as instructions, recording_environment(run, started, instructions) as environment:
            status = run_in_foreground(program, environment)
    except InputError as error:
        # Kept as a run, or `check` would pass on the one before it.
        run.begin()
        run.end(failure=str(error))
        recorder.seal()
        raise
    # The report is bounded, and makes many small objects and few cycles.
    gc.set_threshold(2_000_000)
    if run.is_empty and not _has_runs(recorder):
        run.begin()
    # A shell reports a command that a signal killed as 128 plus its number.
    killed = status < 0 or status - 128 in (signal.SIGINT, signal.SIGTERM, 9)
    run.end(KeyboardInterrupt() if killed else None, failure=f"exit status {status}" if status else None)
    grades = _grade(recorder, task_file, tasks) if task_file else []
    recorder.seal()

    from handoff_tui.ending import report_recording

    report_recording(journal.folder, journal.recording_id, advice=_advice(started))
    for line in grades:
        click.echo(f"handoff-trace: {visible(line)}", err=True)
    exit_like(status)


def _watched(packages: Sequence[str], is_off: bool) -> str:
    if packages and is_off:
        raise InputError("--watch adds a package to those that are watched, and --no-watch watches none. Give one.")
    names = [name.strip() for each in packages for name in each.split(",")]
    if odd := [name for name in names if not all(map(str.isidentifier, name.split(".")))]:
        raise InputError(f'--watch takes the name by which a package is imported, such as my_agent, not "{odd[0]}".')
    return "off" if is_off else ",".join(names)


def _has_runs(recorder: "Recorder") -> bool:
    from handoff_trace.results.reader import Results
    from handoff_trace.store.reader import Store

    with suppress(HandoffTraceError, OSError):
        return bool(Results(Store(recorder.journal.folder)).of_recording(recorder.journal.recording_id))
    return True


def _read_tasks(given: dict[str, Any]) -> "tuple[TaskFile | None, list[Task]]":
    """Before the program runs, so that a fault in the file costs no model call."""
    if not given:
        return None, []
    if "tasks" not in given:
        raise InputError("--grader and the column options describe a task file. Name it with --tasks FILE.")
    from handoff_runners.grading import TaskFile
    from handoff_tasks import check_tasks

    task_file = TaskFile(**given)
    check_tasks(tasks := task_file.load(), task_file.grader)
    return task_file, tasks


@contextmanager
def _instructions(tasks: "Sequence[Task]") -> Iterator[Path | None]:
    """The tasks' inputs, by which a script that loops over them gets a trace for each."""
    if not tasks:
        yield None
        return
    from handoff_trace.runtime.interventions.instructions import Instructions

    with tempfile.TemporaryDirectory(prefix="handoff-trace-") as folder:
        Instructions(inputs={task.id: task.input for task in tasks}).save(path := Path(folder, "instructions"))
        yield path


def _grade(recorder: "Recorder", task_file: "TaskFile", tasks: "Sequence[Task]") -> list[str]:
    """Returns what there is to say of it. The program's exit status stands, whatever happens here."""
    from handoff_runners.grading import grade_recording
    from handoff_trace.results.ablation.trial import named

    try:
        matches = grade_recording(recorder, tasks, task_file.grader)
    except HandoffTraceError as error:
        return [f"nothing was graded: {error}"]
    scored = [each for each in matches.graded if each.task.expected]
    right = sum(bool(each.scores) and all(score.correct for score in each.scores) for each in scored)
    lines = [f"{right:,} of {counted(len(scored), 'answer')} right."] if scored else []
    if matches.unrun:
        lines.append(f"no trace holds the input of {counted(len(matches.unrun), 'task')}: {named(matches.unrun)}.")
    if unmatched := [trace_id[:8] for trace_id in matches.unmatched]:
        lines.append(
            f"not graded, since they hold no task's input: {counted(len(unmatched), 'trace')} ({named(unmatched)})."
        )
    if matches.superseded:
        lines.append(f"not graded, since a later trace has the task's answer: {counted(matches.superseded, 'trace')}.")
    return lines


def _name_of(program: tuple[str, ...]) -> str:
    for before, word in zip(("", *program), program, strict=False):
        if before == "-m":
            return word
        if (
            re.fullmatch(r"[^\s=]+\.(py|[cm]?[jt]s|sh|rb|go)", word)
            and before not in _PRELOADING
            and not _is_pytest(program)
        ):
            return Path(word).stem
    return Path(program[0]).stem


def _is_pytest(program: tuple[str, ...]) -> bool:
    return any(Path(word).stem == "pytest" for word in program)


def _advice(started: "Command") -> str:
    """Why nothing may have been traced."""
    program, *arguments = started.words
    keeping = "Whatever sets PYTHONPATH or NODE_OPTIONS for another process must keep the old value."
    if Path(program).name.startswith("python"):
        deaf = next((word for word in arguments if re.fullmatch(r"-[bBdOqsuvP]*[EIS][a-zA-Z]*", word)), None)
        why = f"Python's option {deaf} keeps tracing from loading: leave it out, or call handoff_trace.init()."
        return why if deaf else keeping
    if names := [each.partition("=")[0] for each in started.proxies]:
        return f"No model call came through {' or '.join(names)}: check that the program takes its address from there."
    if Path(program).stem == "node":
        return "Node.js is traced from version 18, when it calls a model over HTTP."
    return (
        f"Node.js is traced when it calls a model. {keeping} "
        "In another language, name the variable that holds the model's address: --proxy OPENAI_BASE_URL."
    )
