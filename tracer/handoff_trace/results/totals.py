"""Sums over outcomes. Those of a run's parts add up to the run's, so no part is read twice."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from handoff_trace.analysis.statistics import percentile
from handoff_trace.results.measures import Measure
from handoff_trace.results.outcome import Outcome, StepOutcome, Usage


@dataclass(frozen=True, slots=True)
class Latency:
    """Milliseconds; all None if any part is unknown."""

    total: float | None
    p50: float | None
    p95: float | None

    @classmethod
    def of(cls, packed: bytes) -> "Latency":
        values = array("d", packed)
        if not values or math.isnan(total := math.fsum(values)):
            return cls(None, None, None)
        return cls(total, percentile(values, 50), percentile(values, 95))


@dataclass(frozen=True, slots=True)
class StepTotals:
    name: str
    runs: int
    usage: Usage
    latencies: bytes
    answers: bool
    fields_correct: int
    tasks_correct: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Totals:
    traces: int
    graded: int
    failed: int
    fields_total: int
    fields_correct: int
    tasks_correct: int
    # How many final answers carry each flag.
    flags: Mapping[str, int]
    usage: Usage
    usage_by_model: tuple[tuple[str | None, Usage], ...]
    # Packed doubles, NaN where unknown: as Python floats, a large run's would take tens of megabytes.
    latencies: bytes
    load_ms: float
    losses: int
    has_payloads: bool
    payload_hint: str | None
    measures: tuple[Measure, ...]
    steps: tuple[StepTotals, ...]

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Totals":
        graded = [outcome for outcome in outcomes if outcome.scores]
        return cls(
            traces=len(outcomes),
            graded=len(graded),
            failed=sum(outcome.status == "failed" for outcome in outcomes),
            fields_total=sum(len(outcome.scores) for outcome in graded),
            fields_correct=sum(outcome.fields_correct for outcome in graded),
            tasks_correct=sum(outcome.fields_correct == len(outcome.scores) for outcome in graded),
            flags=Counter(str(flag) for outcome in graded for score in outcome.scores for flag in score.flags),
            usage=Usage.total([outcome.usage for outcome in outcomes]),
            usage_by_model=_by_model(pair for outcome in outcomes for pair in outcome.usage_by_model),
            latencies=_latencies(outcomes),
            load_ms=sum(outcome.load_ms for outcome in outcomes),
            losses=sum(finding.is_loss for outcome in outcomes for finding in outcome.findings),
            has_payloads=any(outcome.has_payloads for outcome in outcomes),
            payload_hint=next((outcome.payload_hint for outcome in outcomes if outcome.payload_hint), None),
            measures=_by_name(measure for outcome in outcomes for measure in outcome.measures),
            steps=_steps_of(outcomes),
        )

    @classmethod
    def total(cls, parts: Sequence["Totals"]) -> "Totals":
        return cls(
            traces=sum(part.traces for part in parts),
            graded=sum(part.graded for part in parts),
            failed=sum(part.failed for part in parts),
            fields_total=sum(part.fields_total for part in parts),
            fields_correct=sum(part.fields_correct for part in parts),
            tasks_correct=sum(part.tasks_correct for part in parts),
            flags=sum((Counter(part.flags) for part in parts), Counter()),
            usage=Usage.total([part.usage for part in parts]),
            usage_by_model=_by_model(pair for part in parts for pair in part.usage_by_model),
            latencies=b"".join(part.latencies for part in parts),
            load_ms=sum(part.load_ms for part in parts),
            losses=sum(part.losses for part in parts),
            has_payloads=any(part.has_payloads for part in parts),
            payload_hint=next((part.payload_hint for part in parts if part.payload_hint), None),
            measures=_by_name(measure for part in parts for measure in part.measures),
            steps=_steps_total(step for part in parts for step in part.steps),
        )


def _latencies(timed: Iterable[Outcome | StepOutcome]) -> bytes:
    values = (each.latency_ms for each in timed if each.status != "open")
    return array("d", (math.nan if value is None else value for value in values)).tobytes()


def _by_model(pairs: Iterable[tuple[str | None, Usage]]) -> tuple[tuple[str | None, Usage], ...]:
    parts: dict[str | None, list[Usage]] = {}
    for model, usage in pairs:
        parts.setdefault(model, []).append(usage)
    return tuple((model, Usage.total(usages)) for model, usages in parts.items())


def _by_name(measures: Iterable[Measure]) -> tuple[Measure, ...]:
    totals: dict[str, Measure] = {}
    for measure in measures:
        so_far = totals[measure.name].value if measure.name in totals else 0
        total = None if so_far is None or measure.value is None else so_far + measure.value
        totals[measure.name] = replace(measure, value=total)
    return tuple(totals.values())


def _steps_of(outcomes: Sequence[Outcome]) -> tuple[StepTotals, ...]:
    runs: dict[str, list[StepOutcome]] = {}
    fields: Counter[str] = Counter()
    tasks: Counter[str] = Counter()
    for outcome in outcomes:
        for step in outcome.steps:
            runs.setdefault(step.name, []).append(step)
        # A step that ran twice on a task is judged by its last answer.
        last = {step.name: step.scores for step in outcome.steps if step.scores} if outcome.scores else {}
        for name, scores in last.items():
            fields[name] += sum(score.correct for score in scores)
            tasks[name] += all(score.correct for score in scores)
    return tuple(
        StepTotals(
            name,
            len(steps),
            Usage.total([step.usage for step in steps]),
            _latencies(steps),
            any(step.scores for step in steps),
            fields[name],
            tasks[name],
        )
        for name, steps in runs.items()
    )


def _steps_total(steps: Iterable[StepTotals]) -> tuple[StepTotals, ...]:
    by_name: dict[str, list[StepTotals]] = {}
    for step in steps:
        by_name.setdefault(step.name, []).append(step)
    return tuple(
        StepTotals(
            name,
            sum(part.runs for part in parts),
            Usage.total([part.usage for part in parts]),
            b"".join(part.latencies for part in parts),
            any(part.answers for part in parts),
            sum(part.fields_correct for part in parts),
            sum(part.tasks_correct for part in parts),
        )
        for name, parts in by_name.items()
    )
