import sys

import click

from handoff_runners.ablation.experiment import Experiment
from handoff_runners.demo import ABLATED, ARMS, recorded_job, recorded_pipelines
from handoff_runners.harness import recording, run_job
from handoff_trace.results.ablation import verdicts_for
from handoff_trace.results.summary import summarise
from handoff_trace.store.reader import Store
from handoff_tui.commands.options import chosen_folder, store_option
from handoff_tui.progress import RunProgress, next_command, say
from handoff_tui.reports.ablation import ablation_blocks
from handoff_tui.reports.summary import print_summary
from handoff_tui.reports.terminal import print_blocks


@click.command("demo")
@store_option
def command() -> None:
    """Run the built-in pipelines on recorded replies, then open the viewer on a lost plan.

    It needs no model and no network. Without a terminal it prints the summary.
    """
    say("This is a recording: the pipelines really run, on replies that small local models once gave.")
    say("Its times are those of one CPU thread.")
    pipelines, store = recorded_pipelines(), Store(chosen_folder())
    ids: dict[str, str] = {}
    with recording(store.folder), RunProgress(approve_all=True, quiet=True) as progress:
        for pipeline in pipelines:
            if pipeline.installed:
                ids[pipeline.name] = run_job(*recorded_job(pipeline), progress).run_id
        experiment = Experiment(store, store.select([ids[ABLATED]])[0], ARMS)
        experiment.run(experiment.recording(), progress)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from handoff_tui.viewer import open_viewer

        open_viewer(store, run_id=ids["relay"], at_first_loss=True)
    else:
        summaries = {run.id: summarise(store, run) for run in store.select(progress.run_ids)}
        arms = [run for run in summaries.values() if run.info.parent]
        print_summary([run for run in summaries.values() if not run.info.parent])
        click.echo()
        print_blocks(ablation_blocks(summaries[ids[ABLATED]], verdicts_for(summaries[ids[ABLATED]], arms)))
    if missing := [pipeline for pipeline in pipelines if not pipeline.installed]:
        say(f"\nLeft out: {', '.join(pipeline.name for pipeline in missing)}. To get them: {missing[0].install_hint}")
    say(f"\nThe recorded runs are in {store.folder}. Next:")
    say(f"  {next_command('check', 'relay')} prints the lost plan")
    say(f"  {next_command('ablate', ABLATED, '--arm', 'whole')} says whether the loss mattered")
    say("  `handoff-trace exec -- python app.py` traces a program of your own")
