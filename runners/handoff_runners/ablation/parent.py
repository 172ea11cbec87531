"""The run to be varied, read back from the store as a job that can run again."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from handoff_runners.harness import Job
from handoff_runners.models.choice import ModelChoice
from handoff_runners.pipelines import find_pipeline
from handoff_tasks import Task, bundled_sets, load_tasks
from handoff_trace.errors import InputError
from handoff_trace.model.findings import Analysis
from handoff_trace.model.trace import Trace
from handoff_trace.results.summary import RunInfo, analyses, describe
from handoff_trace.spans import keys
from handoff_trace.store.reader import Store, StoredRun

# A task's id and its repeat.
Attempt = tuple[str, int]


@dataclass(frozen=True, slots=True)
class Parent:
    info: RunInfo
    job: Job
    # The attempts that can be compared: finished, graded, and not failed for want of a reply.
    analyses: Mapping[Attempt, Analysis]
    warnings: tuple[str, ...]


def can_run_again(info: RunInfo) -> bool:
    """Only the harness keeps a grader with a run."""
    return isinstance(info.settings, Mapping) and "grader" in info.settings


def load_parent(store: Store, run: StoredRun) -> Parent:
    info = describe(run)
    if not can_run_again(info):
        raise InputError(
            f"{info.name} was not made by `handoff-trace run`, so it cannot be run again. `ablate --call` sends one of "
            "its calls again; `run module:function --tasks FILE` makes a run that can be ablated."
        )
    if info.status == "running":
        raise InputError(f"{info.name} is still running. Ablate it when it has finished.")
    every = [each for each in analyses(store, run) if each.trace.task is not None and each.trace.expected]
    usable = {(each.trace.task or "", each.trace.repeat): each for each in every if _comparable(each.trace)}
    if not usable:
        raise InputError(
            f"{info.name} has no graded task that finished, so no change could be measured. "
            'Run it on tasks that have "expected" labels, or use `ablate --call` to compare two replies.'
        )
    warnings = []
    if left_out := len(every) - len(usable):
        warnings.append(f"Left out, as unfinished or failed for want of a reply: {left_out} of {len(every)} tasks.")
    source = _setting(info, "tasks", str, None)
    tasks, from_file = _tasks(source, [each.trace for each in usable.values()])
    if source and not from_file:
        warnings.append(
            f"{source} is gone or has changed, so the tasks are taken from the trace, "
            "without any extra keys, per-field graders or masked secrets."
        )
    job = Job(
        pipeline=find_pipeline(info.pipeline),
        tasks=tasks,
        task_source=source,
        choice=ModelChoice(
            # A later release may have another default.
            _setting(info, "model", str, info.model),
            _setting(info, "step_models", dict, {}),
            _setting(info, "model_options", dict, {}),
        ),
        options=_setting(info, "options", dict, {}),
        grader=_setting(info, "grader", str, "keyword"),
        repeats=_setting(info, "repeats", int, 1),
        replay=_setting(info, "replay", str, None),
    )
    return Parent(info, job, usable, tuple(warnings))


def _setting(info: RunInfo, name: str, kind: type, default: Any) -> Any:
    value = info.settings.get(name)
    return value if isinstance(value, kind) else default


def _comparable(trace: Trace) -> bool:
    """A task that failed because its model did not answer would make any arm look better."""
    unanswered = any(call.status == "failed" for call in trace.calls)
    return trace.root.status == "ok" or (trace.root.status == "failed" and not unanswered)


def _tasks(source: str | None, traces: list[Trace]) -> tuple[list[Task], bool]:
    """The file's tasks while they are still those that ran, since a trace does not keep all of a task."""
    traced = {trace.task: Task(trace.task or "", str(trace.root.input), trace.expected) for trace in traces}
    try:
        # Not a pipe, which would wait for ever or be empty.
        readable = source is not None and (source in bundled_sets() or Path(source).is_file())
        filed = {task.id: task for task in load_tasks(source)} if source and readable else {}
    except InputError:
        filed = {}
    if all(_is_traced(filed.get(trace.task or ""), trace) for trace in traces):
        return [filed[task.id] for task in traced.values()], True
    return list(traced.values()), False


def _is_traced(task: Task | None, trace: Trace) -> bool:
    if task is None or dict(task.expected) != dict(trace.expected):
        return False
    return bool(trace.root.span.attributes.get(keys.MASKED)) or task.input == trace.root.input
