"""`handoff-trace view`."""

import click

from handoff_tui.commands.options import chosen_folder, store_option


@click.command("view")
@click.argument("target", required=False, metavar="[RUN]")
@store_option
def command(target: str | None) -> None:
    """Inspect runs and their handoff diffs. Press n for the first loss, and ? for the keys."""
    from handoff_trace.store.reader import Store
    from handoff_tui.viewer import open_viewer

    store = Store(chosen_folder())
    open_viewer(store, run_id=store.select([target])[0].id if target else None)
