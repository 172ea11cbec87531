import click

from handoff_trace.errors import InputError
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import RunInfo
from handoff_tui.commands.options import open_results, store_option, summaries_of
from handoff_tui.reports.transcript import transcript
from handoff_tui.wording import visible


@click.command("show")
@click.argument("run", required=False)
@click.option(
    "--task", metavar="ID", help="A task's id, or the start of a trace's.  [default: the worst fault's example]"
)
@click.option("--all", "whole", is_flag=True, help="Shorten no text.")
@store_option
def command(run: str | None, task: str | None, whole: bool) -> None:
    """Print one trace as plain text: its steps, prompts, replies, findings and grades.

    RUN is an id, the start of one, or a name. With none, it takes the runs of the latest recording or import.
    """
    results = open_results()
    runs = results.select([run] if run else [])
    info, trace_ids = _with_task(results, runs, task) if task else _most_telling(results, runs)
    if (analysis := results.analysis(info, trace_ids[0])) is None:
        raise InputError(f"The trace {trace_ids[0]} is no longer in the store.")
    for line in transcript(info, analysis, whole=whole):
        click.echo(visible(line))
    if trace_ids[1:]:
        others = ", ".join(trace_id[:12] for trace_id in trace_ids[1:11])
        click.echo(
            f"handoff-trace: this is the first of {len(trace_ids):,} traces; --task also takes {others}.", err=True
        )


def _with_task(results: Results, runs: list[RunInfo], task: str) -> tuple[RunInfo, list[str]]:
    """Of several runs, the latest that has it."""
    errors = []
    for run in reversed(runs):
        try:
            return run, results.traces_of(run, task)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _most_telling(results: Results, runs: list[RunInfo]) -> tuple[RunInfo, list[str]]:
    """The example of the first fault that counts; else the first trace that went wrong; else the first."""
    summaries = summaries_of(results, runs)[::-1]
    for run in summaries:
        for fault in results.faults(run):
            if fault.counts:
                return run.info, [fault.first.trace_id]
    for run in summaries:
        if run.trace_ids:
            return run.info, [run.trace_ids[run.wrong[0] if run.wrong else 0]]
    raise InputError(f"{runs[-1].name} has no traces. `handoff-trace ls` lists the runs.")
