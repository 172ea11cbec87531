import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import click

from handoff_runners.ablation.experiment import Experiment
from handoff_runners.ablation.parent import EVERY_TOOL, RecordedRun, choose_parent, load_parent
from handoff_runners.ablation.rerun import Rerun
from handoff_runners.ablation.running import Conditions, ExperimentRunner
from handoff_runners.arguments import read_choice
from handoff_runners.errors import Halt
from handoff_runners.harness import Job, recording
from handoff_runners.models.hosted import live_source
from handoff_runners.resend import first_resend, send_again
from handoff_trace.errors import InputError, ServiceError
from handoff_trace.phrases import counted
from handoff_trace.providers.api import essentials
from handoff_trace.results.ablation import MARGIN, ArmVerdict, verdicts_for
from handoff_trace.results.ablation.sentences import title_of
from handoff_trace.results.ablation.verdicts import AnswerPair, changed_answers
from handoff_trace.results.reader import Results
from handoff_trace.results.usage import Usage, cost
from handoff_trace.runtime.proxy import UNGUARDED
from handoff_tui.commands.options import at_most_one, json_option, markdown_option, open_results, store_option
from handoff_tui.commands.run import base_url_option, timeout_option
from handoff_tui.progress import RunProgress, can_ask, next_command, say
from handoff_tui.reports.ablation import ablation_blocks, arm_json, replies_block
from handoff_tui.reports.blocks import Block, Heading, Lines, Row, Table
from handoff_tui.reports.markdown import as_markdown
from handoff_tui.reports.terminal import print_blocks

_Report = tuple[dict[str, Any], list[Block]]


@dataclass(frozen=True, slots=True)
class _Flags:
    run: str | None
    patterns: tuple[str, ...]
    listing: bool
    margin: float | None
    max_calls: int | None
    allowed: tuple[str, ...]
    live_tools: bool
    live: bool
    call: bool
    task: str | None
    step: str | None
    model: str | None
    options: tuple[str, ...]
    base_url: str | None
    timeout: float
    yes: bool
    # What follows "--".
    program: tuple[str, ...]

    @property
    def model_options(self) -> Mapping[str, Any]:
        return read_choice((), self.options).options


class _TakingCommand(click.Command):
    """Click drops "--", so the command's first word would be taken for RUN."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["program"] = tuple(args[end + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


@click.command("ablate", cls=_TakingCommand)
@click.argument("run", required=False)
@click.option(
    "--arm",
    "patterns",
    multiple=True,
    metavar="NAME",
    help="Only this experiment, or this kind: whole (undo a fault), blank, skip, hide-source, only or control. "
    "May be repeated.",
)
@click.option("--list", "listing", is_flag=True, help="Show the experiments and the calls that each needs; run none.")
@click.option(
    "--margin",
    type=click.FloatRange(0, 100, min_open=True, max_open=True),
    metavar="POINTS",
    help=f"The change in accuracy that still counts as harmless.  [default: {100 * MARGIN:g}]",
)
@click.option(
    "--max-calls",
    type=click.IntRange(0),
    metavar="N",
    help="Stop before sending more new model calls than this.  [default: twice the estimate, plus the run's own]",
)
@click.option(
    "--allow",
    "allowed",
    multiple=True,
    metavar="NAME",
    help="Let this tool really run, or the program send requests or mail to this host. May be repeated.",
)
@click.option("--live-tools", is_flag=True, help="Let every tool really run.")
@click.option("--live", is_flag=True, help="For a replayed run, send new prompts to the model that was recorded.")
@click.option("--call", is_flag=True, help="Only send one LLM call again, with the lost text put back.")
@click.option("--task", metavar="ID", help="With --call: the task, or the start of a trace id.")
@click.option("--step", metavar="NAME", help="With --call: the step that should have seen the text.")
@click.option("--model", metavar="M", help="With --call: another model than the recorded one.")
@click.option("--option", "options", multiple=True, metavar="KEY=VALUE", help="An Ollama option, such as num_thread=4.")
@base_url_option
@timeout_option
@click.option(
    "-y",
    "--yes",
    is_flag=True,
    help="Run your own code again without asking, and approve what it asks. It allows no tool or host.",
)
@json_option
@markdown_option
@store_option
def command(as_json: bool, markdown: bool, **given: Any) -> None:
    """Run a program again with each fault undone in turn, and say which of them mattered.

    RUN was made by `exec` or `run`. It is an id, the start of one, or a name; with none, it is of the latest recording.
    Unchanged calls are answered from the record, no tool runs unless it is allowed, and an interrupted ablation
    resumes. COMMAND is needed only for a run that you did not record into this store. --call works on any trace,
    imported ones too.
    """
    at_most_one(json=as_json, markdown=markdown)
    flags = _Flags(**given)
    _check(flags)
    results = open_results()
    if flags.call:
        result, blocks = _one_call(results, flags)
    else:
        allowed = [*flags.allowed, *([EVERY_TOOL] if flags.live_tools else [])]
        parent = load_parent(results, choose_parent(results, flags.run), flags.program, allowed)
        experiment = Experiment(results, parent, flags.patterns)
        for warning in parent.warnings:
            say(warning)
        if experiment.pending and not flags.listing:
            _run_arms(experiment, flags)
        result, blocks = _listing(experiment) if flags.listing else _verdicts(experiment, flags)
    if as_json:
        click.echo(json.dumps(result, indent=2))
    elif markdown:
        click.echo(as_markdown(blocks))
    else:
        print_blocks(blocks)
    if not (flags.call or flags.listing or result["arms"]):
        none = "None of its experiments could be run" if result["untested"] else "`check` finds no fault in it to undo"
        raise InputError(f"Nothing was measured on {parent.info.name}. {none}.")


def _check(flags: _Flags) -> None:
    whole_run = flags.patterns, flags.listing, flags.margin, flags.live, flags.live_tools, flags.base_url, flags.program
    if flags.call and (any(whole_run) or flags.allowed or flags.max_calls is not None):
        raise InputError("--call sends one call, so it takes none of the options for running a program again.")
    if not flags.call and (flags.task or flags.step or flags.model):
        raise InputError("--task, --step and --model go with --call. An experiment keeps its run's tasks and model.")
    if not flags.call and (shaping := essentials({**flags.model_options, "options": None})):
        raise InputError(
            f"--option {next(iter(shaping))} would be a second change in every experiment. Give it to `run`."
        )


def _listing(experiment: Experiment) -> _Report:
    arms, rows = [], []
    for planned in experiment.chosen:
        done = planned not in experiment.pending
        calls = 0 if done else len(experiment.calls_expected(planned))
        arms.append({"name": planned.arm.name, "done": done, "new_calls": calls})
        rows.append(Row((planned.arm.name, title_of(planned.arm), "done" if done else f"{calls:,}")))
    result = {"run": experiment.parent.info.id, "arms": arms, "untested": [*map(asdict, experiment.untested)]}
    table = Table(("--arm", "experiment", "new calls, at most about"), tuple(rows), word_columns=2)
    objection = [Lines((experiment.objection,), "note")] if experiment.objection else []
    return result, [table, *_untested(experiment), *objection]


def _run_arms(experiment: Experiment, flags: _Flags) -> None:
    parent, store = experiment.parent, experiment.results.store
    _check_server(parent, flags)
    if objection := experiment.objection:
        raise InputError(f"Nothing was run. {objection}")
    replayed = parent.info.replayed and not flags.live
    source = None if replayed else live_source(flags.base_url, flags.timeout)
    rerun = Rerun(parent, source, flags.model_options)
    usage = experiment.usage_expected
    most = 2 * Usage.total(usage.values()).llm_calls + sum(len(each.trace.calls) for each in parent.analyses.values())
    most = most if flags.max_calls is None else flags.max_calls
    size = f"{counted(len(experiment.pending), 'experiment')} on {counted(len(parent.usable), 'task')}"
    price = "no new LLM call" if rerun.replayed or not usage else _price(usage, experiment.results)
    say(f"{parent.info.name} ({parent.info.id}): {size}; {price}.")
    if parent.users_code:
        _confirm(experiment, None if rerun.replayed else most, flags)
    conditions = Conditions(
        margin=flags.margin / 100 if flags.margin else MARGIN,
        most_calls=None if rerun.replayed else most,
    )
    progress = RunProgress(approve_all=flags.yes)
    runner = ExperimentRunner(experiment, rerun, progress, conditions)
    try:
        with recording(store.folder), progress:
            runner.run()
    except (KeyboardInterrupt, ServiceError, Halt):
        if progress.run_ids:
            say(f"The ablation stopped early. {next_command('ablate', parent.info.id)} resumes it.")
        raise
    finally:
        try:
            runner.remove_abandoned()
        except ServiceError as error:
            say(f"Some unfinished experiments stay in the store; `handoff-trace rm` deletes them. {error}")
    made = "served from the recording" if rerun.replayed else "new"
    say(f"Calls: {runner.new_calls:,} {made}, {runner.reused_calls:,} reused.")


def _check_server(parent: RecordedRun, flags: _Flags) -> None:
    if not isinstance(parent.origin, Job):
        if flags.base_url or flags.options:
            raise InputError("--base-url and --option do not reach a program, which sets up its own model client.")
    elif parent.origin.hosted and not flags.base_url:
        raise InputError(f"{parent.info.name} ran with --base-url. Give it again: an address in a trace is never used.")


def _price(usage: Mapping[str | None, Usage], results: Results) -> str:
    total, money = Usage.total(usage.values()), cost(usage, results.settings.prices)
    parts = [counted(total.llm_calls, "new LLM call"), *([counted(total.tokens, "token")] if total.tokens else [])]
    return f"up to about {' and '.join(parts)}" + ("" if money is None else f", costing {money:,.2f} at your prices")


def _confirm(experiment: Experiment, most_calls: int | None, flags: _Flags) -> None:
    parent, (least, most) = experiment.parent, experiment.runs_expected
    times = counted(least, "time") if least == most else f"{least} to {most} times"
    where = "on every task" if isinstance(parent.origin, Job) else f"in {parent.origin.folder}"
    say(f"This runs the whole program {times} {where}:")
    say("\n".join(f"  {code}" for code in parent.users_code))
    limit = "" if most_calls is None else f" It stops at {counted(most_calls, 'new call')} (--max-calls)."
    say(f"Model calls that are the same as before are answered from the record.{limit}")
    if parent.allowed_by_user:
        say(f"Allowed, so these really run or are sent to: {', '.join(sorted(parent.allowed_by_user))}.")
    if held := sorted(name for name in parent.reach.holdable if not parent.allowed.has_tool(name)):
        say(f"Held back: {', '.join(held)}. A call made before gets its recorded result, and a new one ends its task.")
    effects = "Outside its tools, the program's side effects on files, databases and other programs happen again."
    say(effects if parent.reach.sees_tools else UNGUARDED)
    if flags.yes:
        return
    if not can_ask():
        raise InputError("Nothing was run. Pass --yes to go ahead.")
    if not click.confirm("Go ahead?", err=True):
        raise InputError("Nothing was run.")


def _verdicts(experiment: Experiment, flags: _Flags) -> _Report:
    """Of every arm that the run has, chosen now or not: the allowance must cover all that were tried."""
    results, parent_id = experiment.results, experiment.parent.info.id
    parent = results.summary(experiment.parent.info)
    arms = [results.summary(run) for run in results.runs() if run.parent == parent_id]
    margin = flags.margin and flags.margin / 100
    verdicts = verdicts_for(parent, arms, margin)
    pairs = {verdict.name: _pairs(results, verdict) for verdict in verdicts}
    result = {
        "run": parent_id,
        "fields_correct": parent.fields_correct,
        "fields_total": parent.fields_total,
        "margin": verdicts[0].margin if verdicts else margin or MARGIN,
        "arms": [arm_json(verdict, pairs[verdict.name]) for verdict in verdicts],
        "untested": [*map(asdict, experiment.untested)],
    }
    return result, [*ablation_blocks(parent, verdicts, pairs), *_untested(experiment)]


def _pairs(results: Results, verdict: ArmVerdict) -> list[AnswerPair]:
    wanted = {side.trace_id for sides in verdict.changes.values() for side in sides}
    runs = results.select([verdict.baseline_id, verdict.run_id]) if wanted else []
    return changed_answers(verdict, {t.id: t for run in runs for t in results.traces(run) if t.id in wanted})


def _untested(experiment: Experiment) -> list[Block]:
    by_reason: dict[str, list[str]] = {}
    for each in experiment.untested:
        by_reason.setdefault(each.reason, []).append(each.name)
    lines = tuple(f"{'; '.join(names)}. {reason}" for reason, names in by_reason.items())
    return [Heading("Not tested"), Lines(lines)] if lines else []


def _one_call(results: Results, flags: _Flags) -> _Report:
    finding, resend = first_resend(results, results.select([flags.run] if flags.run else []), flags.task, flags.step)
    say(f"Sending a call of {finding.consumer} to {flags.model or resend.model or 'its model'} at {resend.server}.")
    resent = send_again(resend, flags.model, options=flags.model_options, timeout=flags.timeout)
    where = {key: getattr(finding, key) for key in ("task", "trace_id", "producer", "consumer", "key")}
    title = f"{finding.task or finding.trace_id}: {finding.producer or 'input'} → {finding.consumer}"
    lines = Lines((finding.message, resend.how, *resent.caveats))
    return {"call": where | asdict(resent)}, [Heading(title), lines, replies_block(resent.before, resent.after)]
