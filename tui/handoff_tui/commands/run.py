import os
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from fnmatch import fnmatchcase
from pathlib import Path

import click

from handoff_runners.arguments import read_choice, read_pipeline_options
from handoff_runners.harness import Job, Ran, check_job, recording, run_job
from handoff_runners.models.ollama import DEFAULT_MODEL, TIMEOUT_S, Ollama
from handoff_runners.models.replay import Replay
from handoff_runners.models.traced import save_replay
from handoff_runners.pipeline import Pipeline
from handoff_runners.pipelines import PIPELINES, find_pipeline
from handoff_tasks import bundled_sets, load_tasks
from handoff_trace.errors import HandoffTraceError, InputError, ServiceError
from handoff_trace.results.settings import load_config
from handoff_trace.results.summary import RunSummary, summarise
from handoff_tui.commands.options import chosen_folder, open_store, store_option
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


@click.command("run")
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@click.option("--list", "listing", is_flag=True, help="Describe the built-in pipelines.")
@click.option("--tasks", metavar="FILE", help="A task file or a bundled set.  [default: each pipeline's own set]")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N tasks.")
@click.option("--repeats", type=click.IntRange(1), default=1, metavar="N", help="Run each task with N seeds.")
@click.option(
    "--grader",
    default="keyword",
    metavar="NAME",
    help="keyword, exact, numeric[:TOLERANCE], regex or module:function.  [default: keyword]",
)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="[STEP=]M",
    help=f"The Ollama model, for every step or for one; may be repeated.  [default: {DEFAULT_MODEL}]",
)
@click.option("--option", "options", multiple=True, metavar="KEY=VALUE", help="An Ollama option, such as num_ctx=8192.")
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="One of the pipeline's own options.")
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
    grader: str,
    models: tuple[str, ...],
    options: tuple[str, ...],
    settings: tuple[str, ...],
    timeout: float,
    replay: Path | None,
    saved: Path | None,
    otlp: str | None,
    yes: bool,
) -> None:
    """Run pipelines over a set of tasks, grade every answer and print the summary.

    PIPELINE is a built-in one (see --list), or your own as module:function, which takes a task's text and returns the
    answer. With none, it runs single and relay. The model is on the Ollama server that OLLAMA_HOST names.
    """
    if listing:
        print_blocks(block for pipeline in PIPELINES.values() for block in _description(pipeline))
        return
    if saved and not os.access(saved if saved.exists() else saved.resolve().parent, os.W_OK):
        raise InputError(f"{saved}: cannot be written. Choose a path in a folder that exists.")
    load_config()
    pipelines = [find_pipeline(name) for name in names or ("single", "relay")]
    choice = read_choice(models, options)
    source = Replay.open(replay) if replay else Ollama(timeout)
    task_sets = {name: load_tasks(name)[:limit] for name in dict.fromkeys(tasks or p.tasks for p in pipelines)}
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
                    tasks=task_sets[tasks or pipeline.tasks],
                    task_source=_lasting(tasks or pipeline.tasks),
                    choice=choice,
                    options=share,
                    grader=grader,
                    repeats=repeats,
                    replay=str(replay.resolve()) if replay else None,
                )
                for pipeline, share in zip(pipelines, shares, strict=True)
            ]
            for job in jobs:
                check_job(job, source)
            ran.extend(run_job(job, source, progress) for job in jobs)
    except (KeyboardInterrupt, HandoffTraceError):
        if progress.finished_any:
            _report(progress.run_ids, saved)
            say("The run stopped early. The tasks that finished are kept.")
        raise
    summaries = _report(progress.run_ids, saved)
    for job, result in zip(jobs, ran, strict=True):
        if len(result.failures) == result.attempts:
            kind = ServiceError if isinstance(result.failures[0], ServiceError) else InputError
            raise kind(f"Every task of {job.run_name} failed. The reasons are above.")
    _warn_of_unused_models(choice.step_models, summaries)
    lossy = next((run for run in summaries if run.losses and run.graded), None)
    ablate = f"; {next_command('ablate', lossy.info.id)} measures whether the loss mattered" if lossy else ""
    say(f"\nNext: {next_command('view')} shows each handoff{ablate}.")


def _report(run_ids: list[str], saved: Path | None) -> list[RunSummary]:
    store = open_store()
    runs = store.select(run_ids)
    summaries = [summarise(store, run, load_config().accepted) for run in runs]
    print_summary(summaries)
    if saved and any(run.usage.llm_calls for run in summaries):
        say(f"Saved {save_replay(store, runs, saved):,} replies to {saved}.")
    elif saved:
        say(f"No LLM call was recorded, so {saved} was not written.")
    return summaries


def _lasting(source: str) -> str:
    """A name for the tasks that holds from any folder."""
    return source if source in bundled_sets() and not Path(source).is_file() else str(Path(source).absolute())


def _warn_of_unused_models(step_models: Mapping[str, str], summaries: list[RunSummary]) -> None:
    steps = dict.fromkeys(step.name for run in summaries for step in run.steps)
    used = {model for run in summaries for model in run.usage_by_model}
    for pattern, model in step_models.items():
        if model not in used or not any(step == pattern or fnmatchcase(step, pattern) for step in steps):
            say(f"--model {pattern}={model} had no effect. The steps were: {', '.join(steps) or 'none'}.")


def _description(pipeline: Pipeline) -> list[Block]:
    lines = [pipeline.description, f"Tasks: {pipeline.tasks}"]
    if not pipeline.installed:
        lines.append(f"Needs: {pipeline.install_hint}")
    elif pipeline.options:
        defaults = (f"{k}={str(v).lower() if isinstance(v, bool) else v}" for k, v in pipeline.options.items())
        lines.append(f"Options (--set): {', '.join(defaults)}")
    return [Heading(pipeline.name), Lines(tuple(lines))]
