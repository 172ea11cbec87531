"""The report of a check against a baseline: what is new or worse in full, and the rest in a line each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from handoff_trace.results.baseline.judging import BaselineVerdict, LossStanding, SharedAccuracy
from handoff_trace.results.faults import FaultSite
from handoff_trace.results.reader import Results
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.blocks import Block, Heading, Lines
from handoff_tui.reports.faults import closing_line, unseen_lines
from handoff_tui.reports.findings import Detail, fault_blocks, listed_faults
from handoff_tui.wording import counted, percent

_MARKS = {"new": "✗ new", "worse": "✗ worse", "fixed": "✓ fixed", "known": "= known"}
_MOST_TASKS = 10


def baseline_blocks(
    results: Results, summaries: Sequence[RunSummary], judged: BaselineVerdict, detail: Detail
) -> Iterator[Block]:
    standings = [(run, loss) for mark in _MARKS for run in judged.runs for loss in run.losses if loss.standing == mark]
    counts = Counter(loss.standing for _, loss in standings)
    parts = [f"{counts[standing]:,} {standing}" for standing in ("new", "worse", "fixed", "known") if counts[standing]]
    parts += ["accuracy fell"] * any(run.accuracy and run.accuracy.fell for run in judged.runs)
    verdict = "Worse than the baseline" if judged.failed else "No worse than the baseline"
    yield Heading(f"{verdict}: {', '.join(parts)}" if parts else verdict, "loss" if judged.failed else "plain")
    labels = {run.name: f"[{run.name}] " if len(judged.runs) > 1 else "" for run in judged.runs}
    lines = [_loss_line(loss, labels[run.name]) for run, loss in standings]
    lines += [_accuracy_line(run.accuracy, labels[run.name]) for run in judged.runs if run.accuracy]
    yield Lines((*lines, *judged.warnings, closing_line(summaries), *unseen_lines(summaries)))
    behind = {(run.name, loss.loss.site) for run, loss in standings if loss.standing in ("new", "worse")}
    listed = [
        (run, fault)
        for run, fault in listed_faults(results, summaries)
        if fault.first.is_loss and (run.info.name, FaultSite.of(fault.first)) in behind
    ]
    yield from fault_blocks(results, summaries, listed, detail)


def _loss_line(standing: LossStanding, label: str) -> str:
    loss, old = standing.loss, standing.before or standing.loss
    line = f"{_MARKS[standing.standing]} ({loss.kind}) {label}{loss.producer or 'input'} → {loss.consumer or 'output'}"
    line += f": {loss.key}" if loss.key else ""
    if standing.standing == "fixed":
        return line
    line += f", strikes {_share(loss.strikes, old.strikes)} of the traces"
    return f"{line}, keeps {_share(loss.keeps, old.keeps)}" if old.keeps and loss.keeps is not None else line


def _share(now: float, before: float) -> str:
    return percent(now) if percent(now) == percent(before) else f"{percent(now)} (was {percent(before)})"


def _accuracy_line(accuracy: SharedAccuracy, label: str) -> str:
    figures = f"{percent(accuracy.after)} of fields right on {counted(accuracy.tasks, 'shared task')}"
    line = f"{label}{figures}; the baseline has {percent(accuracy.before)}."
    if not accuracy.fell:
        return line
    more = len(accuracy.worse_tasks) - _MOST_TASKS
    return (
        f"✗ {line} Worse: {', '.join(accuracy.worse_tasks[:_MOST_TASKS])}{f' and {more:,} more' if more > 0 else ''}."
    )


def baseline_json(judged: BaselineVerdict) -> dict[str, Any]:
    return {
        "failed": judged.failed,
        "losses": [
            {"run": run.name, "standing": each.standing, **each.loss.model_dump()}
            | {"before": each.before and {"strikes": each.before.strikes, "keeps": each.before.keeps}}
            for run in judged.runs
            for each in run.losses
        ],
        "accuracy": [{"run": run.name, **asdict(run.accuracy)} for run in judged.runs if run.accuracy],
        "warnings": judged.warnings,
    }
