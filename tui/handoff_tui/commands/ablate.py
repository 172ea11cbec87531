import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import click

from handoff_runners.ablation.choosing import choose_parent
from handoff_runners.ablation.experiment import Experiment
from handoff_runners.arguments import read_choice
from handoff_runners.harness import recording
from handoff_runners.models.ollama import Ollama
from handoff_runners.models.source import essentials
from handoff_runners.recall import send_recall
from handoff_runners.recall.choosing import first_recall
from handoff_trace.errors import HandoffTraceError, InputError, ServiceError
from handoff_trace.results.ablation import MARGIN, verdicts_for
from handoff_trace.results.settings import load_config
from handoff_trace.results.summary import describe, summarise
from handoff_trace.store.reader import Store
from handoff_tui.commands.options import json_option, markdown_option, one_format, open_store, store_option
from handoff_tui.commands.run import timeout_option
from handoff_tui.progress import RunProgress, can_ask, next_command, say
from handoff_tui.reports.ablation import ablation_blocks, arm_json, replies_block
from handoff_tui.reports.blocks import Block, Heading, Lines, Row, Table
from handoff_tui.reports.markdown import as_markdown
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.wording import counted


@click.command("ablate")
@click.argument("run", required=False)
@click.option(
    "--arm",
    "patterns",
    multiple=True,
    metavar="NAME",
    help="Only this arm, or this kind: whole, blank, skip, hide-source, only or control. May be repeated.",
)
@click.option("--list", "listing", is_flag=True, help="Show the arms and the calls that each needs, and run none.")
@click.option(
    "--margin",
    type=click.FloatRange(0, 100, min_open=True, max_open=True),
    metavar="POINTS",
    help=f"The change in accuracy that still counts as harmless.  [default: {100 * MARGIN:g}]",
)
@click.option("--live", is_flag=True, help="For a replayed run, send new prompts to the model that was recorded.")
@click.option("--call", is_flag=True, help="Only send one LLM call again, with the lost text put back.")
@click.option("--task", metavar="ID", help="With --call: the task, or the start of a trace id.")
@click.option("--step", metavar="NAME", help="With --call: the step that should have seen the text.")
@click.option("--model", metavar="M", help="With --call: another model than the recorded one.")
@click.option("--option", "options", multiple=True, metavar="KEY=VALUE", help="An Ollama option, such as num_thread=4.")
@timeout_option
@click.option("-y", "--yes", is_flag=True, help="Run your own code again without asking, and approve what it asks.")
@json_option
@markdown_option
@store_option
def command(
    run: str | None,
    patterns: tuple[str, ...],
    listing: bool,
    margin: float | None,
    live: bool,
    call: bool,
    task: str | None,
    step: str | None,
    model: str | None,
    options: tuple[str, ...],
    timeout: float,
    yes: bool,
    as_json: bool,
    markdown: bool,
) -> None:
    """Run a run's tasks again with one thing changed per arm, and say which losses and steps matter.

    Unchanged calls are reused from the trace, and an interrupted ablation resumes. RUN is an id, the start of one, or
    a name; with none, it takes a run of the latest recording. --call works on any trace, imported ones too.
    """
    one_format(as_json, markdown)
    if call and (patterns or listing or margin or live):
        raise InputError("--call sends one call, so it takes none of --arm, --list, --margin and --live.")
    if not call and (task or step or model):
        raise InputError("--task, --step and --model go with --call. An arm keeps the tasks and model of its parent.")
    store, model_options = open_store(), read_choice((), options).options
    if call:
        result, blocks = _one_call(store, run, task, step, model, model_options, timeout)
    else:
        if shaping := essentials({**model_options, "options": None}):
            raise InputError(f"--option {next(iter(shaping))} would be a second change in every arm. Give it to `run`.")
        experiment = Experiment(store, choose_parent(store, run), patterns)
        for warning in experiment.parent.warnings:
            say(warning)
        if listing:
            result, blocks = _listing(experiment)
        else:
            share = margin and margin / 100
            if experiment.pending:
                _run_arms(store, experiment, share or MARGIN, live, model_options, timeout, yes)
            result, blocks = _verdicts(store, experiment, share)
    if as_json:
        click.echo(json.dumps(result, indent=2))
    elif markdown:
        click.echo(as_markdown(blocks))
    else:
        print_blocks(blocks)
    if not (call or listing) and not result["arms"]:
        raise InputError(f"No arm of {experiment.parent.info.name} could be run.")


_Report = tuple[dict[str, Any], list[Block]]


def _listing(experiment: Experiment) -> _Report:
    calls = {
        arm.name: experiment.calls_expected(arm) if arm in experiment.pending else None for arm in experiment.chosen
    }
    rows = (Row((name, "done" if count is None else f"{count:,}")) for name, count in calls.items())
    arms = [{"name": name, "done": count is None, "new_calls": count or 0} for name, count in calls.items()]
    result = {"run": experiment.parent.info.id, "arms": arms, "untested": [*map(asdict, experiment.untested)]}
    return result, [Table(("arm", "new calls, at most about"), tuple(rows)), *_untested(experiment)]


def _run_arms(
    store: Store,
    experiment: Experiment,
    margin: float,
    live: bool,
    options: Mapping[str, Any],
    timeout: float,
    yes: bool,
) -> None:
    info, recorded = experiment.parent.info, experiment.parent.info.replayed and not live
    calls = sum(map(experiment.calls_expected, experiment.pending))
    cost = "no new LLM call" if recorded or not calls else f"up to about {counted(calls, 'new LLM call')}"
    tasks = counted(len(experiment.parent.analyses), "task")
    say(f"{info.name} ({info.id}): {counted(len(experiment.pending), 'arm')} to run on {tasks}; {cost}.")
    if experiment.users_code:
        _confirm(experiment.users_code, yes)
    try:
        with recording(store.folder), RunProgress(approve_all=yes) as progress:
            experiment.run(experiment.recording() if recorded else Ollama(timeout), progress, margin, options)
    except (KeyboardInterrupt, HandoffTraceError):
        if progress.run_ids:
            say(f"The ablation stopped early. {next_command('ablate', info.id)} resumes it.")
        raise
    finally:
        try:
            experiment.remove_abandoned()
        except ServiceError as error:
            say(f"Some unfinished arms stay in the store; `handoff-trace rm` deletes them. {error}")
    made = "served from the recording" if recorded else "new"
    say(f"Calls: {experiment.new_calls:,} {made}, {experiment.reused_calls:,} reused.")


def _confirm(functions: Sequence[str], yes: bool) -> None:
    say(
        f"This imports and runs {', '.join(functions)} again for each arm and task, tools and side effects included. "
        "Only calls through ollama, openai (chat completions) or handoff_runners.ask are reused."
    )
    if yes:
        return
    if not can_ask():
        raise InputError("Nothing was run. Pass --yes to go ahead.")
    if not click.confirm("Go ahead?", err=True):
        raise InputError("Nothing was run.")


def _verdicts(store: Store, experiment: Experiment, margin: float | None) -> _Report:
    """Of every arm that the run has, chosen now or not: the allowance must cover all that were tried."""
    accepted, runs, parent_id = load_config().accepted, store.runs(), experiment.parent.info.id
    parent = summarise(store, next(run for run in runs if run.id == parent_id), accepted)
    arms = [summarise(store, run, accepted) for run in runs if describe(run).parent == parent_id]
    verdicts = verdicts_for(parent, arms, margin)
    result = {
        "run": parent_id,
        "fields_correct": parent.fields_correct,
        "fields_total": parent.fields_total,
        "margin": verdicts[0].margin if verdicts else margin or MARGIN,
        "arms": [*map(arm_json, verdicts)],
        "untested": [*map(asdict, experiment.untested)],
    }
    return result, [*ablation_blocks(parent, verdicts), *_untested(experiment)]


def _untested(experiment: Experiment) -> list[Block]:
    by_reason: dict[str, list[str]] = {}
    for each in experiment.untested:
        by_reason.setdefault(each.reason, []).append(each.name)
    lines = tuple(f"{'; '.join(names)}. {reason}" for reason, names in by_reason.items())
    return [Heading("Not tested"), Lines(lines)] if lines else []


def _one_call(
    store: Store,
    run: str | None,
    task: str | None,
    step: str | None,
    model: str | None,
    options: Mapping[str, Any],
    timeout: float,
) -> _Report:
    finding, recall = first_recall(store, store.select([run] if run else []), task, step)
    say(f"Sending a call of {finding.consumer} to {model or recall.model or 'its model'} at {recall.server}.")
    recalled = send_recall(recall, model, options=options, timeout=timeout)
    where = {key: getattr(finding, key) for key in ("task", "trace_id", "producer", "consumer", "key")}
    title = f"{finding.task or finding.trace_id}: {finding.producer or 'input'} → {finding.consumer}"
    lines = Lines((finding.message, recall.how, *recalled.caveats))
    return {"call": where | asdict(recalled)}, [Heading(title), lines, replies_block(recalled.before, recalled.after)]
