"""The summary report: each run and step in one table, then each run against the first."""

from collections.abc import Iterator, Mapping, Sequence

from handoff_trace.model.faults import faults_of
from handoff_trace.results.ablation import latest_arms, verdicts_for
from handoff_trace.results.comparison import Comparison, Flip, compare_runs, flaky_tasks, interval_of
from handoff_trace.results.measure import Measure
from handoff_trace.results.outcome import Usage
from handoff_trace.results.prices import Price, cost
from handoff_trace.results.settings import load_config
from handoff_trace.results.summary import Latency, RunSummary
from handoff_tui.reports.ablation import ablation_blocks
from handoff_tui.reports.blocks import Block, Heading, Lines, Row, Table
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.wording import UNKNOWN, counted, duration, fraction, number

_HEADERS = ("run, step", "fields", "tasks", "calls", "tokens", "time", "p50", "p95", "losses")
_RATIOS = {"llm_calls": "calls", "tokens": "tokens", "latency": "time"}


def print_summary(summaries: Sequence[RunSummary]) -> None:
    print_blocks(summary_blocks(summaries, load_config().prices))


def run_labels(summaries: Sequence[RunSummary]) -> dict[str, str]:
    """By run id, its name; with the start of its id where two runs share a name."""
    names = [run.info.name for run in summaries]
    return {
        run.info.id: name if names.count(name) == 1 else f"{name} {run.info.id[:6]}"
        for run, name in zip(summaries, names, strict=True)
    }


def summary_blocks(summaries: Sequence[RunSummary], prices: Mapping[str, Price]) -> Iterator[Block]:
    arms = arms_among(summaries)
    summaries = without_arms(summaries)
    labels = run_labels(summaries)
    yield Table(_HEADERS, tuple(row for run in summaries for row in _rows(run, labels[run.info.id])))
    for run in summaries:
        state = [run.info.standing] if run.info.status != "ok" else []
        facts = [run.info.id, *filter(None, [run.model]), *state, *(["replayed"] if run.info.replayed else [])]
        yield Heading(f"{labels[run.info.id]} ({', '.join(facts)})")
        losses = faults_of(finding for finding in run.findings if finding.is_loss)
        yield Lines((*run_remarks(run, prices), *(f"✗ {group.sentence(len(run.outcomes))}" for group in losses)))
    for candidate in summaries[1:]:
        comparison = compare_runs(summaries[0], candidate)
        if comparison.test or len(summaries) == 2:
            yield Heading(f"{labels[candidate.info.id]} against {labels[summaries[0].info.id]}")
            yield from _comparison(comparison)
    for run in summaries:
        if run.info.id in arms:
            yield from ablation_blocks(run, verdicts_for(run, arms[run.info.id]))


def arms_among(summaries: Sequence[RunSummary]) -> dict[str, list[RunSummary]]:
    """By parent, the ablation arms that a report shows as verdicts. A run and one arm are compared as any two runs."""
    parents = {run.info.id for run in summaries if run.info.parent is None} if len(summaries) > 2 else set()
    arms: dict[str, list[RunSummary]] = {}
    for run in summaries:
        if run.info.parent in parents and latest_arms([run.info]):
            arms.setdefault(run.info.parent or "", []).append(run)
    return arms


def without_arms(summaries: Sequence[RunSummary]) -> list[RunSummary]:
    arms = {arm.info.id for of_one in arms_among(summaries).values() for arm in of_one}
    return [run for run in summaries if run.info.id not in arms]


def _rows(run: RunSummary, label: str) -> Iterator[Row]:
    def cells(fields: int | None, tasks: int | None, usage: Usage, latency: Latency) -> tuple[str, ...]:
        times = map(duration, (latency.total, latency.p50, latency.p95))
        accuracy = fraction(fields, run.fields_total), fraction(tasks, len(run.graded))
        return *accuracy, number(usage.llm_calls), number(usage.tokens), *times

    yield Row((label, *cells(run.fields_correct, run.tasks_correct, run.usage, run.latency), number(run.losses)))
    if [step.name for step in run.steps] != [run.info.pipeline]:
        for step in run.steps:
            yield Row((step.name, *cells(step.fields_correct, step.tasks_correct, step.usage, step.latency), ""), True)


def run_remarks(run: RunSummary, prices: Mapping[str, Price]) -> Iterator[str]:
    interval = interval_of(run)
    if interval and run.fields_correct is not None and run.fields_total:
        share = run.fields_correct / run.fields_total
        yield f"{share:.0%} of fields right (95% interval {interval.low:.0%} to {interval.high:.0%})."
    else:
        yield f"{counted(len(run.outcomes), 'trace')}, not graded."
    if run.outcomes and not run.has_payloads:
        yield f"No payloads were recorded, so its losses are unknown. {run.totals.payload_hint or ''}".strip()
    if run.failed:
        first = next(outcome for outcome in run.outcomes if outcome.status == "failed")
        yield f"{run.failed:,} of {len(run.outcomes):,} failed; the first is {first.label}: {first.error}"
    if unparsed := run.flagged("unparsed"):
        yield f"{counted(unparsed, 'field')} counted wrong because the reply could not be parsed."
    if echoes := run.flagged("echo"):
        yield f"{counted(echoes, 'answer')} copied the source, which keyword grading rewards."
    if flaky := flaky_tasks(run):
        yield f"Flaky across repeats: {', '.join(flaky)}."
    if load_ms := run.totals.load_ms // 1000 * 1000:
        yield f"Times leave out about {duration(load_ms)} of model loading."
    yield from (f"{measure.name}: {_measure(measure)}" for measure in run.measures)
    if prices or len(run.usage_by_model) > 1:
        for model, usage in run.usage_by_model.items():
            price = cost({model: usage}, prices)
            spent = f", cost {UNKNOWN if price is None else f'{price:.4g}'}" if prices else ""
            calls = counted(usage.llm_calls, "call")
            yield f"{model or 'unknown model'}: {calls}, {number(usage.tokens)} tokens{spent}"


def _measure(measure: Measure) -> str:
    if measure.value is None or measure.unit == "ms":
        return duration(measure.value)
    return number(round(measure.value))


def comparison_lines(comparison: Comparison) -> list[str]:
    lines = [f"{comparison.sentence[0].upper()}{comparison.sentence[1:]}.", *comparison.warnings]
    if (interval := comparison.interval) and comparison.gain is not None:
        low, high = 100 * interval.low, 100 * interval.high
        lines.append(f"Accuracy {100 * comparison.gain:+.0f} points (95% interval {low:+.0f} to {high:+.0f}).")
    if ratios := [f"{ratio:.1f}× the {_RATIOS[k]}" for k, ratio in comparison.ratios.items() if ratio is not None]:
        lines.append(f"{', '.join(ratios)}.")
    return lines


def _comparison(comparison: Comparison) -> Iterator[Block]:
    yield Lines(tuple(comparison_lines(comparison)))
    if comparison.flips:
        rows = (Row((f.task, f.field, f.change, f.step or "–", keyword_crossed(f))) for f in comparison.flips)
        yield Table(("task", "field", "change", "by step", "keyword crossed?"), tuple(rows), word_columns=5)


def keyword_crossed(flip: Flip) -> str:
    if flip.keyword_crossed is None:
        return "–"
    return "yes" if flip.keyword_crossed else "no, it was lost" if flip.keyword_produced else "no, never produced"
