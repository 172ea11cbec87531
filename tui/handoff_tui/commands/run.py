import os
import sys
from contextlib import redirect_stdout
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import click

from handoff_runners.arguments import read_choice, read_pipeline_options
from handoff_runners.grading import TaskFile
from handoff_runners.harness import Job, Ran, check_job, check_models, recording, run_job
from handoff_runners.models.choice import ModelChoice
from handoff_runners.models.hosted import live_source
from handoff_runners.models.ollama import DEFAULT_MODEL
from handoff_runners.models.replay_file import ReplayFile, read_lines
from handoff_runners.models.server import TIMEOUT_S
from handoff_runners.models.traced import save_replay
from handoff_runners.pipeline import Pipeline
from handoff_runners.pipelines import PIPELINES, find_pipeline
from handoff_trace.errors import HandoffTraceError, InputError, ServiceError
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.results.settings import load_settings
from handoff_tui.commands.exec import grading_options
from handoff_tui.commands.options import chosen_folder, open_results, store_option
from handoff_tui.progress import RunProgress, next_command, say
from handoff_tui.reports.blocks import Block, Heading, Lines
from handoff_tui.reports.summary import print_summary
from handoff_tui.reports.terminal import print_blocks

_FILE = click.Path(dir_okay=False, path_type=Path)
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 86400, min_open=True),
    default=TIMEOUT_S,
    metavar="SECONDS",
    help=f"How long to wait for one reply.  [default: {TIMEOUT_S:g}]",
)
base_url_option = click.option(
    "--base-url",
    metavar="URL",
    help="An OpenAI-compatible server to use in place of Ollama. Its key is $OPENAI_API_KEY.",
)


@click.command("run")
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@click.option("--list", "listing", is_flag=True, help="Describe the built-in pipelines.")
@click.option("--tasks", metavar="FILE", help="A task file or a bundled set.  [default: each pipeline's own set]")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N tasks.")
@click.option("--repeats", type=click.IntRange(1), default=1, metavar="N", help="Run each task with N seeds.")
@grading_options
@click.option("--name", metavar="NAME", help="The run's name.  [default: the pipeline's]")
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="[STEP=]M",
    help=f"The model, for every step or for one; may be repeated.  [default: {DEFAULT_MODEL}]",
)
@click.option("--option", "options", multiple=True, metavar="KEY=VALUE", help="An Ollama option, such as num_ctx=8192.")
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="One of the pipeline's own options.")
@base_url_option
@timeout_option
@click.option("--replay", type=_FILE, metavar="FILE", help="Serve recorded replies, and call no model.")
@click.option("--save-replay", "saved", type=_FILE, metavar="FILE", help="Write the replies to a replay file.")
@click.option("--otlp", metavar="URL", help="Also send each span to this OTLP endpoint as it ends.")
@click.option("-y", "--yes", is_flag=True, help="Approve whatever a pipeline asks.")
@store_option
def command(
    names: tuple[str, ...],
    listing: bool,
    tasks: str | None,
    limit: int | None,
    repeats: int,
    name: str | None,
    models: tuple[str, ...],
    options: tuple[str, ...],
    settings: tuple[str, ...],
    base_url: str | None,
    timeout: float,
    replay: Path | None,
    saved: Path | None,
    otlp: str | None,
    yes: bool,
    **grading: Any,
) -> None:
    """Run pipelines over a set of tasks, grade every answer and print the summary.

    PIPELINE is a built-in one (see --list), or your own as module:function, which takes a task's text and returns the
    answer. With none, it runs single and relay. The model is on the Ollama server that OLLAMA_HOST names,
    or at --base-url.
    """
    if listing:
        print_blocks(block for pipeline in PIPELINES.values() for block in _description(pipeline))
        return
    _check_writable(saved)
    load_settings()
    pipelines = [find_pipeline(each) for each in names or ("single", "relay")]
    choice = read_choice(models, options)
    source = ReplayFile(read_lines(replay), str(replay)) if replay else live_source(base_url, timeout)
    task_files = _task_files(pipelines, tasks, grading)
    task_sets = {each: each.load()[:limit] for each in dict.fromkeys(task_files)}
    if repeats > 1 and choice.temperature == 0 and not replay:
        say("At temperature 0 every repeat is likely to be the same. Add --option temperature=0.7 to see the spread.")
    ran: list[Ran] = []
    progress = RunProgress(approve_all=yes)
    try:
        with recording(chosen_folder(), otlp), progress:
            with redirect_stdout(sys.stderr):
                shares = read_pipeline_options(pipelines, settings)
            jobs = [
                Job(
                    pipeline=pipeline,
                    tasks=task_sets[task_file],
                    task_file=task_file,
                    name=name and (name if len(pipelines) == 1 else f"{name}-{pipeline.name}"),
                    hosted=bool(base_url),
                    choice=choice,
                    options=share,
                    repeats=repeats,
                    replay=str(replay.resolve()) if replay else None,
                )
                for pipeline, task_file, share in zip(pipelines, task_files, shares, strict=True)
            ]
            for job in jobs:
                check_job(job)
                check_models(job, source)
            ran.extend(run_job(job, source, progress) for job in jobs)
    except (KeyboardInterrupt, HandoffTraceError) as error:
        _stopped_early(error, progress, saved)
        raise
    _conclude(jobs, ran, _report(progress.run_ids, saved), choice)


def _check_writable(path: Path | None) -> None:
    if path and not os.access(path if path.exists() else path.resolve().parent, os.W_OK):
        raise InputError(f"{path}: cannot be written. Choose a path in a folder that exists.")


def _task_files(pipelines: list[Pipeline], tasks: str | None, grading: dict[str, Any]) -> list[TaskFile]:
    given = {key: value for key, value in grading.items() if value}
    return [TaskFile(tasks=tasks or pipeline.tasks, **given) for pipeline in pipelines]


def _stopped_early(error: BaseException, progress: RunProgress, saved: Path | None) -> None:
    if progress.finished_any:
        _report(progress.run_ids, saved)
        say("The run stopped early. The tasks that finished are kept.")
    elif isinstance(error, ServiceError) and not progress.run_ids:
        say("`handoff-trace demo` needs no model.")


def _conclude(jobs: list[Job], ran: list[Ran], summaries: list[RunSummary], choice: ModelChoice) -> None:
    for job, result in zip(jobs, ran, strict=True):
        if len(result.failures) == result.attempts:
            kind = ServiceError if isinstance(result.failures[0], ServiceError) else InputError
            raise kind(f"Every task of {job.run_name} failed. The reasons are above.")
    _warn_of_unused_models(choice, summaries)
    lossy = next((run for run in summaries if run.losses and run.graded), None)
    ablate = f"; {next_command('ablate', lossy.info.id)} measures whether the loss mattered" if lossy else ""
    say(f"\nNext: {next_command('view')} shows each handoff{ablate}.")


def _report(run_ids: list[str], saved: Path | None) -> list[RunSummary]:
    results = open_results()
    summaries = [results.summary(run) for run in results.select(run_ids)]
    print_summary(summaries)
    if saved and any(run.usage.llm_calls for run in summaries):
        say(f"Saved {save_replay(results.store, results.store.select(run_ids), saved):,} replies to {saved}.")
    elif saved:
        say(f"No LLM call was recorded, so {saved} was not written.")
    return summaries


def _warn_of_unused_models(choice: ModelChoice, summaries: list[RunSummary]) -> None:
    steps = dict.fromkeys(step.name for run in summaries for step in run.steps)
    used = {model for run in summaries for model in run.usage_by_model}
    for run in summaries:
        theirs = {_bare(model) for model in run.usage_by_model if model}
        if choice.model and not choice.step_models and _bare(choice.model) not in theirs:
            called = f"called {', '.join(sorted(theirs))}" if theirs else "called no model"
            say(
                f"--model {choice.model} had no effect: {run.info.name} {called}. "
                "It reaches handoff_runners.ask and chat, and a pipeline's `model` parameter."
            )
    for pattern, model in choice.step_models.items():
        if model not in used or not any(step == pattern or fnmatchcase(step, pattern) for step in steps):
            say(f"--model {pattern}={model} had no effect. The steps were: {', '.join(steps) or 'none'}.")


def _bare(model: str) -> str:
    return model.removesuffix(":latest")


def _description(pipeline: Pipeline) -> list[Block]:
    lines = [pipeline.description, f"Tasks: {pipeline.tasks}"]
    if not pipeline.installed:
        lines.append(f"Needs: {pipeline.install_hint}")
    elif pipeline.options:
        defaults = (f"{k}={str(v).lower() if isinstance(v, bool) else v}" for k, v in pipeline.options.items())
        lines.append(f"Options (--set): {', '.join(defaults)}")
    return [Heading(pipeline.name), Lines(tuple(lines))]
