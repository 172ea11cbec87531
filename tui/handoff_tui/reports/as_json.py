"""The `--json` objects. Programs depend on these fields, so none may be renamed or removed."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from handoff_trace.analysis.statistics import Interval
from handoff_trace.model.findings import Finding
from handoff_trace.results.comparison import Comparison, compare_runs, flaky_tasks, interval_of
from handoff_trace.results.outcome import Usage
from handoff_trace.results.prices import Price, cost
from handoff_trace.results.summary import Latency, RunSummary

_FINDING_FIELDS = (
    *("kind", "severity", "key", "producer", "consumer", "task", "trace_id", "produced_chars", "seen_chars", "message"),
    *("fix", "hop", "source", "accepted", "run_id"),
)
_FLIP_FIELDS = ("task", "field", "change", "step", "handoff", "keyword_produced", "keyword_crossed")


def finding_json(finding: Finding) -> dict[str, Any]:
    return {name: getattr(finding, name) for name in _FINDING_FIELDS}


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
        "status": info.status,
        "open_step": info.open_step,
        "replayed": info.replayed,
        "parent": info.parent,
        "traces": info.traces,
        "spans": info.spans,
        **_usage(run.usage),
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
    }


def _usage(usage: Usage) -> dict[str, int | None]:
    return {"llm_calls": usage.llm_calls, "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}


def _latency(latency: Latency) -> dict[str, float | None]:
    return {"total": latency.total, "p50": latency.p50, "p95": latency.p95}


def _interval(interval: Interval | None) -> list[float] | None:
    return [interval.low, interval.high] if interval else None
