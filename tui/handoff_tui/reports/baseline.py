"""The report of a check against a baseline: what is new or worse in full, and the rest in a line each."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from handoff_trace.phrases import counted, some_of
from handoff_trace.results.baseline.judging import BaselineVerdict, LossStanding, SharedAccuracy, Standing
from handoff_trace.results.faults import FaultSite
from handoff_trace.results.reader import Results
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.blocks import Block, Heading, Lines
from handoff_tui.reports.comparison import fall_lines
from handoff_tui.reports.faults import closing_line, unseen_lines
from handoff_tui.reports.findings import Detail, Listed, fault_blocks, listed_faults
from handoff_tui.wording import percent

_MARKS = {
    "new": "✗ new",
    "worse": "✗ worse",
    "reached": "! at a known limit",
    "unobserved": "? no longer observed",
    "fixed": "✓ fixed",
    "known": "= known",
    "accepted": "= accepted",
}


def baseline_blocks(
    results: Results, summaries: Sequence[RunSummary], judged: BaselineVerdict, detail: Detail
) -> Iterator[Block]:
    standings = [(run, loss) for mark in _MARKS for run in judged.runs for loss in run.losses if loss.standing == mark]
    yield _heading(judged, Counter(loss.standing for _, loss in standings))
    labels = {run.name: f"[{run.name}] " if len(judged.runs) > 1 else "" for run in judged.runs}
    lines = [f"✗ {reason}" for reason in judged.unchecked]
    lines += [line for run in judged.runs for line in fall_lines(run.falls, labels[run.name])]
    lines += [_loss_line(loss, labels[run.name]) for run, loss in standings]
    lines += [_accuracy_line(run.accuracy, labels[run.name]) for run in judged.runs if run.accuracy]
    if any(loss.standing == "reached" for _, loss in standings):
        lines.append("A loss at a known limit passes: the limit was there before, and the model's replies vary.")
    closing = closing_line(summaries, has_fallen=any(run.falls for run in judged.runs))
    yield Lines((*lines, *judged.warnings, closing, *unseen_lines(summaries)))
    yield from fault_blocks(results, summaries, _in_full(listed_faults(results, summaries), judged), detail)


def _in_full(listed: Listed, judged: BaselineVerdict) -> Listed:
    """The faults that are not as the baseline has them, and the notes that may explain a fall in the flow."""
    standings = ((run, loss) for run in judged.runs for loss in run.losses)
    behind = {(run.name, loss.loss.site) for run, loss in standings if loss.standing in ("new", "worse", "reached")}
    fallen = {(run.name, fall.producer, fall.consumer) for run in judged.runs for fall in run.falls}
    lines = {fall.source for run in judged.runs for fall in run.falls if fall.source}
    return [
        (run, fault)
        for run, fault in listed
        if (run.info.name, FaultSite.of(fault.first)) in behind
        or (not fault.first.is_loss and (run.info.name, fault.first.producer, fault.first.consumer) in fallen)
        or fault.first.source in lines
    ]


def _heading(judged: BaselineVerdict, counts: Mapping[Standing, int]) -> Heading:
    parts = [f"{count:,} {_MARKS[standing][2:]}" for standing, count in counts.items()]
    parts += ["the flow fell"] * any(run.falls for run in judged.runs)
    parts += ["accuracy fell"] * any(run.accuracy and run.accuracy.fell for run in judged.runs)
    if judged.unchecked and not judged.is_worse:
        return Heading("Too little ran to compare with the baseline", "loss")
    verdict = "Worse than the baseline" if judged.is_worse else "No worse than the baseline"
    return Heading(f"{verdict}: {', '.join(parts)}" if parts else verdict, "loss" if judged.is_worse else "plain")


def _loss_line(standing: LossStanding, label: str) -> str:
    loss, old = standing.loss, standing.before or standing.loss
    line = f"{_MARKS[standing.standing]} ({loss.kind}) {label}{loss.producer or 'input'} → {loss.consumer or 'output'}"
    line += f": {loss.key}" if loss.key else ""
    if standing.standing in ("accepted", "fixed", "unobserved"):
        return line
    line += f", strikes {_share(loss.strikes, old.strikes)} of the traces"
    return f"{line}, keeps {_share(loss.keeps, old.keeps)}" if old.keeps and loss.keeps is not None else line


def _share(now: float, before: float) -> str:
    return percent(now) if percent(now) == percent(before) else f"{percent(now)} (was {percent(before)})"


def _accuracy_line(accuracy: SharedAccuracy, label: str) -> str:
    figures = f"{percent(accuracy.after)} of fields right on {counted(accuracy.tasks, 'shared task')}"
    line = f"{label}{figures}; the baseline has {percent(accuracy.before)}."
    return f"✗ {line} Worse: {some_of(accuracy.worse_tasks, 10)}." if accuracy.fell else line


def baseline_json(judged: BaselineVerdict) -> dict[str, Any]:
    return {
        "failed": judged.is_worse or bool(judged.unchecked),
        "unchecked": judged.unchecked,
        "losses": [
            {"run": run.name, "standing": each.standing, **each.loss.model_dump()}
            | {"before": each.before and {"strikes": each.before.strikes, "keeps": each.before.keeps}}
            for run in judged.runs
            for each in run.losses
        ],
        "flow": [{"run": run.name, **asdict(fall)} for run in judged.runs for fall in run.falls],
        "accuracy": [{"run": run.name, **asdict(run.accuracy)} for run in judged.runs if run.accuracy],
        "warnings": judged.warnings,
    }
