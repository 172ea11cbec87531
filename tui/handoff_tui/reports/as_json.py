"""The `--json` objects. Programs depend on these fields, so none may be renamed or removed."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from handoff_trace.model.findings import Finding
from handoff_trace.results.comparison import Comparison, FaultChange, compare_runs, flaky_tasks, interval_of
from handoff_trace.results.faults import RunFault
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.results.statistics import Interval
from handoff_trace.results.totals import Latency
from handoff_trace.results.usage import Price, Usage, cost
from handoff_tui.reports.faults import blind_spots

_FINDING_FIELDS = (
    *("kind", "severity", "key", "producer", "consumer", "task", "trace_id", "produced_chars", "seen_chars", "message"),
    *("fix", "hop", "source", "accepted", "run_id", "step", "lost", "basis", "code", "instructions"),
)
_FAULT_FIELDS = (
    *("kind", "severity", "producer", "step", "consumer", "source", "fix", "accepted", "run_id", "basis", "code"),
)
_FLIP_FIELDS = ("task", "field", "change", "step", "handoff", "keyword_produced", "keyword_crossed")


def finding_json(finding: Finding) -> dict[str, Any]:
    return {name: getattr(finding, name) for name in _FINDING_FIELDS}


def fault_json(fault: RunFault, run: RunSummary) -> dict[str, Any]:
    first, measured = fault.first, fault.cost
    return {
        **{name: getattr(first, name) for name in _FAULT_FIELDS},
        "key": fault.key,
        "sentence": fault.sentence(len(run.outcomes)),
        "findings": fault.totals.findings,
        "traces": fault.traces,
        "kept": fault.kept,
        "wrong_with": fault.wrong_with,
        "wrong_without": fault.wrong_without,
        "cost": measured and asdict(measured),
        "example": {name: getattr(first, name) for name in ("task", "trace_id", "message", "lost")},
    }


def coverage_json(summaries: Sequence[RunSummary]) -> dict[str, Any]:
    return {
        "traces": sum(len(run.outcomes) for run in summaries),
        "values": sum(run.values for run in summaries),
        "unaccounted": sum(run.unaccounted for run in summaries),
        "not_seen": [asdict(spot) for spot in blind_spots(summaries)],
    }


def limits_json(summaries: Sequence[RunSummary]) -> list[dict[str, Any]]:
    return [asdict(limit) | {"run_id": run.info.id} for run in summaries for limit in run.limits]


def summary_json(summaries: Sequence[RunSummary], prices: Mapping[str, Price]) -> dict[str, Any]:
    return {
        "runs": [_run(run, prices) for run in summaries],
        "comparisons": [_comparison(compare_runs(summaries[0], run)) for run in summaries[1:]],
    }


def _run(run: RunSummary, prices: Mapping[str, Price]) -> dict[str, Any]:
    info = run.info
    return {
        "id": info.id,
        "name": info.name,
        "pipeline": info.pipeline,
        "model": run.model,
        "status": info.result,
        "open_step": info.open_step,
        "replayed": info.replayed,
        "parent": info.parent,
        "traces": info.traces,
        "spans": info.spans,
        **_usage(run.usage),
        "cached_tokens": run.usage.cached_tokens,
        "cost": cost(run.usage_by_model, prices),
        "latency_ms": _latency(run.latency),
        "fields_correct": run.fields_correct,
        "fields_total": run.fields_total,
        "accuracy_interval": _interval(interval_of(run)),
        "tasks_correct": run.tasks_correct,
        "tasks_failed": run.failed,
        "flaky_tasks": flaky_tasks(run),
        "fields_unparsed": run.flagged("unparsed"),
        "fields_echoed": run.flagged("echo"),
        "losses": run.losses,
        "coverage": coverage_json([run]),
        "steps": [
            {
                "name": step.name,
                **_usage(step.usage),
                "latency_ms": _latency(step.latency),
                "fields_correct": step.fields_correct,
                "tasks_correct": step.tasks_correct,
            }
            for step in run.steps
        ],
        "models": [
            {"name": model, **_usage(usage), "cost": cost({model: usage}, prices)}
            for model, usage in run.usage_by_model.items()
        ],
        "measures": [asdict(measure) for measure in run.measures],
    }


def _comparison(comparison: Comparison) -> dict[str, Any]:
    test = comparison.test
    return {
        "baseline": comparison.baseline.info.id,
        "candidate": comparison.candidate.info.id,
        "p_value": test.p_value if test else None,
        "tasks_better": test.better if test else None,
        "tasks_worse": test.worse if test else None,
        "gain": comparison.gain,
        "gain_interval": _interval(comparison.interval),
        "ratios": comparison.ratios,
        "flips": [{name: getattr(flip, name) for name in _FLIP_FIELDS} for flip in comparison.flips],
        "warnings": comparison.warnings,
        "paired_traces": len(comparison.places),
        "faults": list(map(_change, comparison.faults)),
        "flow": list(map(asdict, comparison.falls)),
    }


def _change(change: FaultChange) -> dict[str, Any]:
    fault = change.fault
    return {
        "change": change.change,
        **{name: getattr(fault.first, name) for name in ("kind", "severity", "producer", "step", "consumer")},
        "key": fault.key,
        "traces_before": change.before.traces if change.before else 0,
        "traces_after": change.after.traces if change.after else 0,
    }


def _usage(usage: Usage) -> dict[str, int | None]:
    return {"llm_calls": usage.llm_calls, "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}


def _latency(latency: Latency) -> dict[str, float | None]:
    return {"total": latency.total, "p50": latency.p50, "p95": latency.p95}


def _interval(interval: Interval | None) -> list[float] | None:
    return [interval.low, interval.high] if interval else None
