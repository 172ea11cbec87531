"""A run's accuracy, tokens, latency and findings, in total and per step."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from handoff_trace.analysis.detect import analyse
from handoff_trace.analysis.findings import Analysis, Finding
from handoff_trace.analysis.measures import Measure
from handoff_trace.analysis.model import Acceptance
from handoff_trace.analysis.outcome import Outcome, StepOutcome, Usage, outcome_of
from handoff_trace.analysis.statistics import percentile
from handoff_trace.dialects import read_trace
from handoff_trace.dialects.native import read_native
from handoff_trace.spans import keys
from handoff_trace.spans.payload import read_json
from handoff_trace.store.reader import Store, StoredRun

RunStatus = Literal["running", "ok", "failed", "interrupted"]


@dataclass(frozen=True, slots=True, kw_only=True)
class RunInfo:
    """What is known of a run without reading its traces."""

    id: str
    name: str
    pipeline: str
    model: str | None
    parent: str | None
    replayed: bool
    settings: Mapping[str, Any]
    status: RunStatus
    start_ns: int
    traces: int
    spans: int
    accepts: tuple[Acceptance, ...]


@dataclass(frozen=True, slots=True)
class Latency:
    """Milliseconds; all None if any part is unknown."""

    total: float | None
    p50: float | None
    p95: float | None

    @classmethod
    def of(cls, values: Sequence[float | None]) -> "Latency":
        known = [value for value in values if value is not None]
        if not known or len(known) < len(values):
            return cls(None, None, None)
        return cls(sum(known), percentile(known, 50), percentile(known, 95))


@dataclass(frozen=True, slots=True)
class StepSummary:
    name: str
    runs: int
    usage: Usage
    latency: Latency
    # None for a step that gives no answer.
    fields_correct: int | None
    tasks_correct: int | None


@dataclass(frozen=True)
class RunSummary:
    info: RunInfo
    outcomes: tuple[Outcome, ...]

    @cached_property
    def graded(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.scores]

    @property
    def fields_total(self) -> int | None:
        return sum(len(outcome.scores) for outcome in self.graded) if self.graded else None

    @property
    def fields_correct(self) -> int | None:
        return sum(outcome.fields_correct for outcome in self.graded) if self.graded else None

    @property
    def tasks_correct(self) -> int | None:
        return sum(o.fields_correct == len(o.scores) for o in self.graded) if self.graded else None

    @property
    def failed(self) -> int:
        return sum(outcome.status == "failed" for outcome in self.outcomes)

    def flagged(self, flag: str) -> int:
        """How many final answers carry the flag, "unparsed" or "echo"."""
        return sum(flag in score.flags for outcome in self.graded for score in outcome.scores)

    @cached_property
    def usage(self) -> Usage:
        return Usage.total([outcome.usage for outcome in self.outcomes])

    @cached_property
    def usage_by_model(self) -> dict[str | None, Usage]:
        parts: dict[str | None, list[Usage]] = {}
        for outcome in self.outcomes:
            for model, usage in outcome.usage_by_model:
                parts.setdefault(model, []).append(usage)
        return {model: Usage.total(usages) for model, usages in parts.items()}

    @property
    def model(self) -> str | None:
        return self.info.model or ", ".join(filter(None, self.usage_by_model)) or None

    @cached_property
    def latency(self) -> Latency:
        return Latency.of([outcome.latency_ms for outcome in self.outcomes if outcome.status != "open"])

    @cached_property
    def findings(self) -> list[Finding]:
        return [finding for outcome in self.outcomes for finding in outcome.findings]

    @cached_property
    def measures(self) -> list[Measure]:
        totals: dict[str, Measure] = {}
        for measure in (measure for outcome in self.outcomes for measure in outcome.measures):
            so_far = totals[measure.name].value if measure.name in totals else 0
            total = None if so_far is None or measure.value is None else so_far + measure.value
            totals[measure.name] = Measure(measure.name, total, measure.unit)
        return list(totals.values())

    @property
    def has_payloads(self) -> bool:
        return any(outcome.has_payloads for outcome in self.outcomes)

    @property
    def losses(self) -> int | None:
        """None where no payloads were recorded: such a run is not known to be free of loss."""
        return sum(finding.is_loss for finding in self.findings) if self.has_payloads else None

    @cached_property
    def steps(self) -> list[StepSummary]:
        runs: dict[str, list[StepOutcome]] = {}
        for outcome in self.outcomes:
            for step in outcome.steps:
                runs.setdefault(step.name, []).append(step)
        return [self._step(name, steps) for name, steps in runs.items()]

    def _step(self, name: str, steps: list[StepOutcome]) -> StepSummary:
        fields = tasks = None
        if any(step.scores for step in steps):
            # A step that ran twice on a task is judged by its last answer.
            last = [next((s for s in reversed(o.steps) if s.name == name and s.scores), None) for o in self.graded]
            answers = [[score.correct for score in step.scores] for step in last if step]
            fields, tasks = sum(map(sum, answers)), sum(map(all, answers))
        latency = Latency.of([step.latency_ms for step in steps if step.status != "open"])
        return StepSummary(name, len(steps), Usage.total([step.usage for step in steps]), latency, fields, tasks)


def describe(run: StoredRun) -> RunInfo:
    attributes, head = run.head.attributes, read_native(run.head)
    status: RunStatus = "ok"
    if attributes.get(keys.KIND) != "run":
        status = "running" if run.live else "ok"
    elif head.status == "open":
        status = "running" if run.live else "interrupted"
    elif head.status != "ok":
        status = "failed" if head.status == "failed" else "interrupted"
    return RunInfo(
        id=run.id,
        name=run.name,
        pipeline=attributes.get(keys.RUN_PIPELINE) or run.name,
        model=attributes.get(keys.RUN_MODEL),
        parent=attributes.get(keys.RUN_PARENT),
        replayed=bool(attributes.get(keys.RUN_REPLAYED)),
        settings=read_json(attributes.get(keys.RUN_SETTINGS, "{}")),
        status=status,
        start_ns=run.start_ns,
        traces=run.traces,
        spans=run.spans,
        accepts=head.accepts,
    )


def analyses(store: Store, run: StoredRun, accepted: Iterable[Acceptance] = ()) -> Iterator[Analysis]:
    """Every trace of the run with its handoffs, one at a time."""
    rules = (*describe(run).accepts, *accepted)
    return (analyse(read_trace(spans), rules) for spans in store.traces(run.id))


def load_analysis(store: Store, run: RunInfo, trace_id: str, accepted: Iterable[Acceptance] = ()) -> Analysis | None:
    spans = store.trace(run.id, trace_id)
    return analyse(read_trace(spans), (*run.accepts, *accepted)) if spans else None


def summarise(store: Store, run: StoredRun, accepted: Iterable[Acceptance] = ()) -> RunSummary:
    return RunSummary(describe(run), tuple(map(outcome_of, analyses(store, run, accepted))))
