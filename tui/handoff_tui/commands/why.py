import json
from collections.abc import Iterator, Sequence

import click

from handoff_trace.errors import InputError
from handoff_trace.model.findings import Analysis
from handoff_trace.phrases import counted
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import RunInfo
from handoff_trace.results.why import FactPath, follow_expected, follow_through
from handoff_tui.commands.options import json_option, open_results, store_option
from handoff_tui.reports.blocks import Lines
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.reports.why import why_blocks


@click.command("why")
@click.argument("text", required=False, default="")
@click.argument("run", required=False)
@click.option("--task", metavar="ID", help="Only this task, or the trace whose id starts so.")
@json_option
@store_option
def command(text: str, run: str | None, task: str | None, as_json: bool) -> None:
    """Follow one fact: where it came from, each step that had it, and where it vanished. It is found reworded too.

    In a conversation it follows every turn. With --task and no TEXT, or an empty one before a RUN, it follows
    the task's expected values.
    """
    if not (text := text.strip()) and task is None:
        raise click.UsageError('Give the text to follow, as in `why "do not refund"`, or a task with --task.')
    results = open_results()
    runs = results.select([run] if run else [])
    if not text:
        paths = [path for analysis in _of_task(results, runs, task or "") for path in _expected(analysis)]
    elif task is None:
        paths = follow_through((analysis for info in runs for analysis in results.analyses(info)), text)
    else:
        paths = follow_through(_of_task(results, runs, task, with_conversation=True), text)
    if as_json:
        unseen = [path.text for path in paths if not path.sightings]
        found = [_as_json(path) for path in paths if path.sightings]
        click.echo(json.dumps({"paths": found, "never_had": unseen if paths else [text]}, indent=2))
    else:
        searched = f"the task {task}" if task else counted(sum(info.traces for info in runs), "trace")
        nowhere = f'No step had "{text}", in these words or others like them, in {searched}.'
        print_blocks(why_blocks(paths) if paths else [Lines((nowhere,))])


def _expected(analysis: Analysis) -> list[FactPath]:
    if not analysis.trace.expected:
        name = analysis.trace.task or analysis.trace.id[:12]
        raise InputError(f'The task "{name}" has no expected values. Give the text to follow.')
    return follow_expected(analysis)


def _of_task(
    results: Results, runs: Sequence[RunInfo], task: str, *, with_conversation: bool = False
) -> Iterator[Analysis]:
    for run in runs:
        ids, summary = set(results.traces_of(run, task)), results.summary(run)
        if with_conversation and summary.with_conversation:
            chats = {each.conversation for each in summary.outcomes if each.trace_id in ids and not each.expected}
            ids |= {each.trace_id for each in summary.outcomes if each.conversation and each.conversation in chats}
        yield from results.scan(run, only=ids)


def _as_json(path: FactPath) -> dict[str, object]:
    return {
        "text": path.text,
        "task": path.task,
        "trace_id": path.trace_id,
        "origin": path.origin,
        "vanished_at": path.vanished_at,
        "conversation": path.conversation,
        "turns": path.turns,
        "vanished_at_turn": path.left_at,
        "missed_turns": path.missed,
        "missed_step": path.missed_step,
        "source": path.source,
        "unsure": path.is_unsure,
        "steps": [
            {"step": s.step, "did": s.deed, "text": s.quote, "reworded": s.reworded, "turn": s.turn}
            for s in path.sightings
        ],
    }
