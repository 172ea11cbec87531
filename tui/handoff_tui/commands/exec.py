import re
import signal
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from handoff_trace.errors import HandoffTraceError, InputError
from handoff_tui.commands.options import chosen_folder, store_option
from handoff_tui.wording import counted, visible

if TYPE_CHECKING:
    from handoff_runners.grading import TaskFile
    from handoff_tasks import Task
    from handoff_trace.record.recorder import Recorder

F = TypeVar("F", bound=Callable[..., Any])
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
@store_option
def command(program: tuple[str, ...], name: str | None, otlp: str | None, **grading: Any) -> None:
    """Trace an unmodified Python program, then report its losses on standard error.

    The program keeps its own output, input, signals and exit status. It may be in another environment, on Python 3.11
    or newer, and the Python processes that it starts join the same run. Under pytest, each test is a task that is
    right if it passes. Example: handoff-trace exec -- python app.py
    """
    from handoff_trace.record.process import ProcessRun
    from handoff_trace.record.recorder import Recorder
    from handoff_trace.runtime.commands import Command, environment_for, seal
    from handoff_trace.runtime.init import export_live
    from handoff_trace.runtime.launch.running import exit_like, run_in_foreground
    from handoff_trace.spans import keys

    task_file, tasks = _read_tasks({name: value for name, value in grading.items() if value})
    recorder = Recorder(chosen_folder())
    journal, settings = recorder.journal, task_file.settings if task_file else {}
    recorder.run_attributes = {
        keys.RUN_COMMAND: seal(Command.here(program), settings, journal.folder, journal.recording_id)
    }
    if otlp:
        export_live(recorder, otlp)
    run = ProcessRun(recorder, name or _name_of(program))
    with tempfile.TemporaryDirectory(prefix="handoff-trace-") as folder:
        status = run_in_foreground(program, environment_for(run, _instructions(tasks, Path(folder))))
    # A shell reports a command that a signal killed as 128 plus its number.
    killed = status < 0 or status - 128 in (signal.SIGINT, signal.SIGTERM, 9)
    run.end(KeyboardInterrupt() if killed else None, failure=f"exit status {status}" if status else None)
    grades = _grade(recorder, task_file, tasks) if task_file else []
    recorder.seal()

    from handoff_tui.ending import report_recording

    report_recording(journal.folder, journal.recording_id, advice=_advice(program))
    for line in grades:
        click.echo(f"handoff-trace: {visible(line)}", err=True)
    exit_like(status)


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


def _instructions(tasks: "Sequence[Task]", folder: Path) -> Path | None:
    """The tasks' inputs, by which a script that loops over them gets a trace for each."""
    if not tasks:
        return None
    from handoff_trace.runtime.interventions.instructions import Instructions

    Instructions(inputs={task.id: task.input for task in tasks}).save(path := folder / "instructions")
    return path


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
