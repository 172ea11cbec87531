"""The run to be varied, read back from the store with all that it takes to run it again."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from handoff_runners.ablation.reach import Reach
from handoff_runners.grading import TaskFile, is_graded_by_us, last_work
from handoff_runners.harness import Job
from handoff_runners.models.choice import ModelChoice
from handoff_runners.pipelines import find_pipeline
from handoff_tasks import Task
from handoff_trace.errors import InputError
from handoff_trace.model.answer import input_of
from handoff_trace.model.findings import Analysis
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Node, Trace
from handoff_trace.results.ablation import arm_of
from handoff_trace.results.ablation.conduct import can_hold
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import RunInfo
from handoff_trace.runtime.commands import Command, StoredCommand
from handoff_trace.runtime.interventions.instructions import Allowance
from handoff_trace.runtime.proxy import UNWATCHED
from handoff_trace.spans.masks import holds_mask

EVERY_TOOL = "every tool"


@dataclass(frozen=True)
class RecordedRun:
    info: RunInfo
    # How it is run again: the harness's job, or the program's command.
    origin: Job | Command
    # By trace id, oldest first.
    analyses: Mapping[str, Analysis]
    # By trace id, why some cannot be compared.
    left_out: Mapping[str, str]
    task_file: TaskFile
    tasks: Mapping[str, Task]
    # The replay file that stood in for the model.
    replay: str | None
    warnings: tuple[str, ...]
    reach: Reach
    # The tools and hosts that the user has allowed, with EVERY_TOOL for all the tools.
    allowed_by_user: frozenset[str]

    @cached_property
    def allowed(self) -> Allowance:
        """Our own pipelines' tools touch nothing."""
        every_tool = self.is_built_in or EVERY_TOOL in self.allowed_by_user
        return Allowance(names=self.allowed_by_user | self.reach.model_servers, every_tool=every_tool)

    def holder_of(self, trace: Trace, node: Node) -> Node | None:
        """The tool at or around the node that will not run, if there is one."""
        around = (node, *trace.ancestors(node))
        return next((each for each in around if can_hold(each) and not self.allowed.has_tool(each.span.name)), None)

    @property
    def usable(self) -> list[Analysis]:
        return [analysis for trace_id, analysis in self.analyses.items() if trace_id not in self.left_out]

    @property
    def traces(self) -> list[Trace]:
        return [analysis.trace for analysis in self.usable]

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.origin, Job) and self.origin.pipeline.built_in

    @property
    def users_code(self) -> list[str]:
        """What running it again runs, apart from this package."""
        graders = [self.task_file.grader, *(name for task in self.tasks.values() for name in task.graders.values())]
        own = [name for name in dict.fromkeys(graders) if _is_users(name)]
        if isinstance(self.origin, Command):
            return [self.origin.line, *own]
        return own if self.is_built_in else [self.origin.pipeline.target, *own]


def made_by_harness(info: RunInfo) -> bool:
    return "grader" in info.settings and not info.command


def choose_parent(results: Results, wanted: str | None) -> RunInfo:
    """An arm stands for its parent. Of a recording's runs, take one under ablation, else the first with a loss."""
    runs = results.select([wanted] if wanted else [])
    for info in runs:
        if info.parent and arm_of(info).change != "other":
            if parent := next((run for run in results.runs() if run.id == info.parent), None):
                return parent
            raise InputError(
                f"{info.name} is an experiment on run {info.parent}, which is not in this store. Name another run."
            )
    candidates = [run for run in runs if run.command or made_by_harness(run)] or runs
    if len(candidates) == 1:
        return candidates[0]
    return max(map(results.summary, candidates), key=lambda each: (bool(each.losses), len(each.steps) > 1)).info


def load_parent(
    results: Results, info: RunInfo, words: Sequence[str] = (), allowed: Collection[str] = ()
) -> RecordedRun:
    """`words` is the command that the user gave, if any."""
    if info.status == "running":
        raise InputError(f"{info.name} is still running. Ablate it when it has finished.")
    command, settings = (None, info.settings) if made_by_harness(info) and not words else _command(results, info, words)
    analyses = {each.trace.id: each for each in results.analyses(info)}
    left_out = {trace_id: why for trace_id, each in analyses.items() if (why := _why_not_comparable(each.trace))}
    usable = [each.trace for trace_id, each in analyses.items() if trace_id not in left_out]
    if not usable:
        raise InputError(f"{info.name} has no trace that finished, so no change could be measured. Record it again.")
    task_file = TaskFile.stored(settings)
    tasks, from_file = _tasks(task_file, [trace for trace in usable if is_graded_by_us(trace) or not command])
    replay = _setting(settings, "replay", str, None)
    origin = command or _job(info, task_file, list(tasks.values()), replay)
    warnings = tuple(_warnings(info, task_file, from_file=from_file, is_program=bool(command)))
    reach = Reach.of((each.trace for each in analyses.values()), sees_tools=UNWATCHED not in info.unseen)
    return RecordedRun(info, origin, analyses, left_out, task_file, tasks, replay, warnings, reach, frozenset(allowed))


def _command(results: Results, info: RunInfo, words: Sequence[str]) -> tuple[Command, Mapping[str, Any]]:
    """With the settings for grading. Those that someone else may have written can name no code to run."""
    stored = StoredCommand.read(info.command, results.store.folder, results.recordings(info))
    how = f"`handoff-trace ablate {info.id} -- python app.py`"
    command = Command.here(words) if words else stored.or_refuse(info.name, how)
    if stored.command:
        command = replace(command, proxies=stored.command.proxies, watch=stored.command.watch)
    if stored.grading_is_trusted:
        return command, stored.grading
    grader = TaskFile.stored(stored.grading).grader
    if _is_users(grader):
        raise InputError(f"{info.name} names the grader {grader}, and was not made here. Record it again with `exec`.")
    return command, {"grader": grader}


def _job(info: RunInfo, task_file: TaskFile, tasks: list[Task], replay: str | None) -> Job:
    return Job(
        pipeline=find_pipeline(info.pipeline),
        tasks=tasks,
        task_file=task_file,
        choice=ModelChoice(
            # A later release may have another default.
            _setting(info.settings, "model", str, info.model),
            _setting(info.settings, "step_models", dict, {}),
            _setting(info.settings, "model_options", dict, {}),
        ),
        options=_setting(info.settings, "options", dict, {}),
        repeats=_setting(info.settings, "repeats", int, 1),
        replay=replay,
        hosted=_setting(info.settings, "hosted", bool, False),
    )


def _warnings(info: RunInfo, task_file: TaskFile, *, from_file: bool, is_program: bool) -> Iterator[str]:
    if task_file.tasks and not from_file:
        yield (
            f"{task_file.tasks} is gone or has changed, so the tasks are taken from the trace, "
            "without any extra keys, per-field graders or masked secrets."
        )
    if is_program and info.status == "interrupted":
        yield f"{info.name} was interrupted. Each experiment waits for the program to end by itself."


def _setting(settings: Mapping[str, Any], name: str, kind: type, default: Any) -> Any:
    value = settings.get(name)
    return value if isinstance(value, kind) else default


def _is_users(grader: str) -> bool:
    return ":" in grader and not grader.lower().startswith("numeric:")


def _why_not_comparable(trace: Trace) -> str | None:
    """A task that failed because its model did not answer would make any arm look better."""
    status = last_work(trace).status
    if status in ("open", "interrupted"):
        return "the recorded run did not finish them"
    unanswered = bool(trace.calls) and trace.calls[-1].status == "failed"
    if unanswered or (status == "failed" and any(call.status == "failed" for call in trace.calls)):
        return "the model did not answer in the recorded run"
    return None


def _tasks(task_file: TaskFile, traces: list[Trace]) -> tuple[dict[str, Task], bool]:
    """The file's tasks while they are still those that ran, since a trace does not keep all of a task."""
    traced = {trace.task or "": Task(trace.task or "", as_text(input_of(trace)), trace.expected) for trace in traces}
    try:
        # Not a pipe, which would wait for ever or be empty.
        readable = task_file.is_bundled or Path(task_file.tasks or "").is_file()
        filed = {task.id: task for task in task_file.load()} if readable else {}
    except InputError:
        filed = {}
    if all(_is_traced(filed.get(trace.task or ""), trace) for trace in traces):
        return {name: filed[name] for name in traced}, True
    return traced, False


def _is_traced(task: Task | None, trace: Trace) -> bool:
    if task is None or dict(task.expected) != dict(trace.expected):
        return False
    given = trace.root.input
    return trace.root.name != task.id or holds_mask(given) or task.input == given
