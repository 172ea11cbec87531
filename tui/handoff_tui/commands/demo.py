import sys

import click

from handoff_runners.demo import ABLATED, APP, ARMS, ablate, recorded_job, recorded_pipelines, run_app
from handoff_runners.harness import recording, run_job
from handoff_tui.commands.options import open_results, store_option
from handoff_tui.progress import RunProgress, next_command, say
from handoff_tui.reports.ablation import ablation_blocks
from handoff_tui.reports.summary import print_summary
from handoff_tui.reports.terminal import print_blocks


@click.command("demo")
@store_option
def command() -> None:
    """Run a small app and the built-in pipelines on recorded replies, then open the viewer on a lost plan.

    It needs no model and no network. Without a terminal it prints the summary.
    """
    say("This is a recording: the programs really run, on replies that small local models once gave.")
    say("Its times are those of one CPU thread.")
    pipelines, results = recorded_pipelines(), open_results()
    store = results.store
    with RunProgress(approve_all=True, quiet=True) as progress:
        with recording(store.folder):
            ablate(results, app := run_app(store.folder), progress)
        with recording(store.folder):
            ids = {each.name: run_job(*recorded_job(each), progress).run_id for each in pipelines if each.installed}
            ablate(results, ids[ABLATED], progress, ARMS)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from handoff_tui.viewer import open_viewer

        open_viewer(store, run_id=ids["relay"], at_first_loss=True)
    else:
        print_summary([results.summary(run) for run in results.select([*ids.values()])])
        for summary in map(results.summary, results.select([ids[ABLATED], app])):
            click.echo()
            print_blocks(ablation_blocks(summary, results.verdicts(summary)))
    if missing := [pipeline for pipeline in pipelines if not pipeline.installed]:
        say(f"\nLeft out: {', '.join(pipeline.name for pipeline in missing)}. To get them: {missing[0].install_hint}")
    say(f"\nThe recorded runs are in {store.folder}. Next:")
    say(f"  {next_command('check', 'relay')} prints the lost plan")
    say(f"  {next_command('ablate', APP)} says what each fault costs in {store.folder / 'demo' / APP}.py")
    say("  `handoff-trace exec --tasks FILE -- python app.py` records and grades a program of your own")
