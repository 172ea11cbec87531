"""The one progress bar. It is drawn on standard error, and leaves nothing behind."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn


def progress_bar(label: str, total: int, console: Console | None = None) -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=console or Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(label, total=total)
    return bar
