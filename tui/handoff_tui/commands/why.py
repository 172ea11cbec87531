"""`handoff-trace why`"""

import json
from collections.abc import Iterator, Sequence

import click

from handoff_trace.errors import InputError
from handoff_trace.model.findings import Analysis
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import RunInfo
from handoff_trace.results.why import FactPath, follow, follow_expected
from handoff_tui.commands.options import json_option, open_results, store_option
from handoff_tui.reports.blocks import Lines
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.reports.why import why_blocks
from handoff_tui.wording import counted


@click.command("why")
@click.argument("text", required=False, default="")
@click.argument("run", required=False)
@click.option("--task", metavar="ID", help="Only this task, or the trace whose id starts so.")
@json_option
@store_option
def command(text: str, run: str | None, task: str | None, as_json: bool) -> None:
    """Follow one fact: where it came from, each step that had it, and where it vanished. It is found reworded too.

    With --task and no TEXT, or an empty one before a RUN, it follows the task's expected values.
    """
    if not (text := text.strip()) and task is None:
        raise click.UsageError('Give the text to follow, as in `why "do not refund"`, or a task with --task.')
    results = open_results()
    paths: list[FactPath] = []
    searched = 0
    for analysis in _analyses(results, results.select([run] if run else []), task):
        searched += 1
        if not text and not analysis.trace.expected:
            raise InputError(f'The task "{task}" has no expected values. Give the text to follow.')
        paths += [path for path in [follow(analysis, text)] if path.sightings] if text else follow_expected(analysis)
    if as_json:
        unseen = [path.text for path in paths if not path.sightings]
        found = [_as_json(path) for path in paths if path.sightings]
        click.echo(json.dumps({"paths": found, "never_had": unseen if paths else [text]}, indent=2))
    else:
        nowhere = f'No step had "{text}", in these words or others like them, in {counted(searched, "trace")}.'
        print_blocks(why_blocks(paths) if paths else [Lines((nowhere,))])


def _analyses(results: Results, runs: Sequence[RunInfo], task: str | None) -> Iterator[Analysis]:
    if task is None:
        return (analysis for run in runs for analysis in results.analyses(run))
    chosen = [(run, results.traces_of(run, task)) for run in runs]
    if not any(ids for _, ids in chosen):
        raise InputError(f'There is no task "{task}" in {", ".join(run.name for run in runs)}.')
    return (analysis for run, ids in chosen if ids for analysis in results.scan(run, only=ids))


def _as_json(path: FactPath) -> dict[str, object]:
    return {
        "text": path.text,
        "task": path.task,
        "trace_id": path.trace_id,
        "origin": path.origin,
        "vanished_at": path.vanished_at,
        "steps": [{"step": s.step, "did": s.deed, "text": s.quote, "reworded": s.reworded} for s in path.sightings],
    }
