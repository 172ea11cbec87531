"""The summary report: each run and step in one table, then each run against the first."""

from collections.abc import Iterator, Mapping, Sequence

from handoff_trace.phrases import counted
from handoff_trace.results.ablation import latest_arms, verdicts_for
from handoff_trace.results.comparison import compare_runs, flaky_tasks, interval_of
from handoff_trace.results.measure import Measure
from handoff_trace.results.reader import Results
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.results.settings import Settings, load_settings
from handoff_trace.results.totals import Latency
from handoff_trace.results.usage import Price, Usage, cost
from handoff_tui.reports.ablation import ablation_blocks
from handoff_tui.reports.blocks import Block, Heading, Lines, Row, Table
from handoff_tui.reports.comparison import comparison_blocks
from handoff_tui.reports.faults import closing_line, run_labels, unseen_lines
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.wording import duration, fraction, money, number, percent

_HEADERS = ("run, step", "fields", "tasks", "calls", "tokens", "cost", "time", "p50", "p95", "losses")


def print_summary(summaries: Sequence[RunSummary]) -> None:
    print_blocks(summary_blocks(summaries, load_settings()))


def summary_blocks(summaries: Sequence[RunSummary], settings: Settings) -> Iterator[Block]:
    arms = arms_among(summaries)
    summaries = without_arms(summaries)
    labels = run_labels(summaries)
    yield _table([row for run in summaries for row in _rows(run, labels[run.info.id], settings)])
    for run in summaries:
        state = [run.info.standing] if run.info.result != "ok" else []
        facts = [run.info.id, *filter(None, [run.model]), *state, *(["replayed"] if run.info.replayed else [])]
        yield Heading(f"{labels[run.info.id]} ({', '.join(facts)})")
        losses = (f"✗ {fault.sentence(len(run.outcomes))}" for fault in run.faults if fault.first.is_loss)
        coverage = (closing_line([run]), *unseen_lines([run])) if run.has_payloads else ()
        yield Lines((*losses, *coverage, *run_remarks(run, settings.prices, settings.currency)))
    for candidate in summaries[1:]:
        comparison = compare_runs(summaries[0], candidate)
        if comparison.test or len(summaries) == 2 or candidate.info.name == summaries[0].info.name:
            yield Heading(f"{labels[candidate.info.id]} against {labels[summaries[0].info.id]}")
            yield from comparison_blocks(comparison)
    for run in summaries:
        if run.info.id in arms:
            yield from ablation_blocks(run, verdicts_for(run, arms[run.info.id]))


def full_summary(results: Results, summaries: Sequence[RunSummary]) -> Iterator[Block]:
    """A lone run comes with what the experiments on it showed."""
    yield from summary_blocks(summaries, results.settings)
    if len(summaries) == 1 and (verdicts := results.verdicts(summaries[0])):
        yield from ablation_blocks(summaries[0], verdicts)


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


def _table(rows: Sequence[Row]) -> Table:
    """Without the columns that no row fills, such as the grades of runs that have none."""
    filled = [n for n in range(len(_HEADERS)) if n == 0 or any(row.cells[n] not in ("", "–") for row in rows)]
    kept = (Row(tuple(row.cells[n] for n in filled), row.nested) for row in rows)
    return Table(tuple(_HEADERS[n] for n in filled), tuple(kept))


def _rows(run: RunSummary, label: str, settings: Settings) -> Iterator[Row]:
    def spent(usage: Usage) -> str:
        """A step's tokens are not kept by model, so it has a cost only in a run of one model."""
        if not settings.prices or (usage is not run.usage and len(run.by_model) > 1):
            return ""
        by_model = run.usage_by_model if usage is run.usage else dict.fromkeys(run.usage_by_model, usage)
        return money(cost(by_model, settings.prices), settings.currency)

    def cells(fields: int | None, tasks: int | None, usage: Usage, latency: Latency) -> tuple[str, ...]:
        times = map(duration, (latency.total, latency.p50, latency.p95))
        accuracy = fraction(fields, run.fields_total), fraction(tasks, run.graded_traces)
        return *accuracy, number(usage.llm_calls), number(usage.tokens), spent(usage), *times

    losses = "–" if run.losses == 0 and not run.values else number(run.losses)
    yield Row((label, *cells(run.fields_correct, run.tasks_correct, run.usage, run.latency), losses))
    if [step.name for step in run.steps] != [run.info.pipeline]:
        for step in run.steps:
            yield Row((step.name, *cells(step.fields_correct, step.tasks_correct, step.usage, step.latency), ""), True)


def accuracy_line(run: RunSummary) -> str:
    interval = interval_of(run)
    if interval and run.fields_correct is not None and run.fields_total:
        share = percent(run.fields_correct / run.fields_total)
        return f"{share} of fields right (95% interval {interval.low:.0%} to {interval.high:.0%})."
    return f"{counted(len(run.outcomes), 'trace')}, not graded."


def run_remarks(run: RunSummary, prices: Mapping[str, Price], currency: str = "$") -> Iterator[str]:
    yield accuracy_line(run)
    if run.outcomes and not run.has_payloads:
        yield f"No payloads were recorded, so its losses are unknown. {run.payload_hint or ''}".strip()
    if run.failed:
        yield f"{run.failed:,} of {len(run.outcomes):,} failed; the first is {run.first_failure}"
    if unparsed := run.flagged("unparsed"):
        yield f"{counted(unparsed, 'field')} counted wrong because the reply could not be parsed."
    if echoes := run.flagged("echo"):
        yield f"{counted(echoes, 'answer')} copied the source, which keyword grading rewards."
    if flaky := flaky_tasks(run):
        yield f"Flaky across repeats: {', '.join(flaky)}."
    if load_ms := run.load_ms // 1000 * 1000:
        yield f"Times leave out about {duration(load_ms)} of model loading."
    yield from (f"{measure.name}: {_measure(measure)}" for measure in run.measures)
    if prices or len(run.usage_by_model) > 1 or run.usage.cached_tokens:
        for model, usage in run.usage_by_model.items():
            spent = f", cost {money(cost({model: usage}, prices), currency)}" if prices else ""
            calls = counted(usage.llm_calls, "call")
            cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
            yield f"{model or 'unknown model'}: {calls}, {number(usage.tokens)} tokens{cached}{spent}"


def _measure(measure: Measure) -> str:
    if measure.value is None or measure.unit == "ms":
        return duration(measure.value)
    return number(round(measure.value))
