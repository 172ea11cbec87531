"""Sums over outcomes. Those of a run's parts add up to the run's, so no part is read twice."""

import copy
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self, TypeVar

from handoff_trace.model.findings import Limit
from handoff_trace.results.faults import FaultTotals, fault_totals
from handoff_trace.results.measure import Measure
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.routes import Flow
from handoff_trace.results.statistics.percentiles import percentile
from handoff_trace.results.usage import Usage

K = TypeVar("K")


@dataclass(frozen=True, slots=True)
class Latency:
    """Milliseconds; all None if any part is unknown."""

    total: float | None
    p50: float | None
    p95: float | None

    @classmethod
    def of(cls, times: Sequence[float | None]) -> "Latency":
        known = sorted(ms for ms in times if ms is not None)
        if not known or len(known) < len(times):
            return cls(None, None, None)
        return cls(math.fsum(known), percentile(known, 50), percentile(known, 95))


class _Sums:
    """`+=` adds field by field: numbers are summed, lists joined and dicts merged. Texts and flags stay."""

    def __iadd__(self, other: Any) -> Self:
        for name in (each.name for each in fields(other)):
            ours, theirs = getattr(self, name), getattr(other, name)
            if isinstance(ours, dict):
                for key, value in theirs.items():
                    _put(ours, key, copy.deepcopy(value) if key not in ours else value)
            elif ours is None:
                setattr(self, name, theirs)
            elif theirs is not None and not isinstance(ours, str | bool):
                ours += theirs
                setattr(self, name, ours)
        return self


def _put(sums: dict[K, Any], key: K, value: Any) -> None:
    if key in sums:
        sums[key] += value
    else:
        sums[key] = value


@dataclass
class _Work(_Sums):
    """What a run and a step have in common."""

    usage: Usage = field(default_factory=Usage)
    # Of those that have ended.
    times: list[float | None] = field(default_factory=list)
    # None where no answer was graded.
    fields_correct: int | None = None
    tasks_correct: int | None = None

    @property
    def latency(self) -> Latency:
        return Latency.of(self.times)

    def _grade(self, right: Sequence[bool]) -> None:
        self.fields_correct = (self.fields_correct or 0) + sum(right)
        self.tasks_correct = (self.tasks_correct or 0) + (bool(right) and all(right))


@dataclass
class StepSummary(_Work):
    name: str = ""
    runs: int = 0


@dataclass
class Unseen(_Sums):
    """A blind spot, the number of traces that have it, and how often they do."""

    what: str
    advice: str
    traces: int
    times: int = 1


@dataclass(frozen=True, slots=True)
class LimitMet:
    """A limit, with the longest value that it has met."""

    limit: Limit

    def __add__(self, other: "LimitMet") -> "LimitMet":
        return LimitMet(replace(self.limit, longest=max(self.limit.longest, other.limit.longest)))


@dataclass
class Totals(_Work):
    trace_ids: list[str] = field(default_factory=list)
    # For each trace: whether it has a loss; whether it has a wrong field or, if ungraded, a failure or a loss.
    is_lossy: list[bool] = field(default_factory=list)
    is_wrong: list[bool] = field(default_factory=list)
    graded_traces: int = 0
    fields_total: int | None = None
    # How often each occurs: the traces' statuses, and the final answers' field names and flags.
    statuses: dict[str, int] = field(default_factory=dict)
    field_names: dict[str, int] = field(default_factory=dict)
    flags: dict[str, int] = field(default_factory=dict)
    # Traces that have a task, that repeat one, that belong to a conversation, and that have payloads.
    with_task: int = 0
    with_repeat: int = 0
    with_conversation: int = 0
    with_payloads: int = 0
    payload_hint: str | None = None
    # Such as "T3: ValueError: no".
    first_failure: str | None = None
    label_lengths: dict[int, int] = field(default_factory=dict)
    load_ms: float = 0.0
    values: int = 0
    unaccounted: int = 0
    flow: Flow = field(default_factory=Flow)
    # Each by a name that is the same in every part of the run.
    by_model: dict[str, Usage] = field(default_factory=dict)
    by_step: dict[str, StepSummary] = field(default_factory=dict)
    by_fault: dict[str, FaultTotals] = field(default_factory=dict)
    by_measure: dict[str, Measure] = field(default_factory=dict)
    by_limit: dict[str, LimitMet] = field(default_factory=dict)
    by_rule: dict[str, int] = field(default_factory=dict)
    by_blind_spot: dict[str, Unseen] = field(default_factory=dict)

    def count(self, outcomes: Iterable[Outcome]) -> Self:
        for outcome in outcomes:
            self._count_trace(outcome)
            self._count_answer(outcome)
            self._count_steps(outcome)
            self._count_handoffs(outcome)
        return self

    def _count_trace(self, outcome: Outcome) -> None:
        self.trace_ids.append(outcome.trace_id)
        _put(self.statuses, outcome.status, 1)
        _put(self.label_lengths, len(outcome.label), 1)
        self.with_task += outcome.task is not None
        self.with_repeat += outcome.repeat > 0
        self.with_conversation += outcome.conversation is not None
        self.with_payloads += outcome.has_payloads
        self.payload_hint = self.payload_hint or outcome.payload_hint
        if outcome.status == "failed":
            self.first_failure = self.first_failure or f"{outcome.label}: {outcome.error}"
        if outcome.status != "open":
            self.times.append(outcome.latency_ms)
        self.usage += outcome.usage
        self.load_ms += outcome.load_ms
        for model, usage in outcome.usage_by_model:
            _put(self.by_model, model or "", usage)
        for measure in outcome.measures:
            _put(self.by_measure, measure.name, measure)

    def _count_answer(self, outcome: Outcome) -> None:
        self.is_lossy.append(has_loss := outcome.has_loss)
        self.is_wrong.append(outcome.is_wrong if outcome.scores else has_loss or outcome.status != "ok")
        if outcome.scores:
            self.graded_traces += 1
            self.fields_total = (self.fields_total or 0) + len(outcome.scores)
            self._grade([score.correct for score in outcome.scores])
        for score in outcome.scores:
            _put(self.field_names, score.name, 1)
            for flag in score.flags:
                _put(self.flags, str(flag), 1)

    def _count_steps(self, outcome: Outcome) -> None:
        for step in outcome.steps:
            if (sums := self.by_step.get(step.name)) is None:
                sums = self.by_step[step.name] = StepSummary(name=step.name)
            sums.runs += 1
            sums.usage += step.usage
            if step.status != "open":
                sums.times.append(step.latency_ms)
        # A step that ran twice on a task is judged by its last answer.
        for name, scores in {step.name: step.scores for step in outcome.steps if step.scores}.items():
            self.by_step[name]._grade([score.correct for score in scores if outcome.scores])

    def _count_handoffs(self, outcome: Outcome) -> None:
        for rule in outcome.matched:
            _put(self.by_rule, repr(rule), 1)
        self.values += outcome.coverage.values
        self.unaccounted += outcome.coverage.unaccounted
        self.flow += outcome.flow
        for limit in outcome.limits:
            _put(self.by_limit, f"{limit.source} {limit.expression} {limit.limit}", LimitMet(limit))
        for spot, times in Counter(outcome.coverage.blind_spots).items() if outcome.coverage.blind_spots else ():
            _put(self.by_blind_spot, f"{spot.what} {spot.advice}", Unseen(spot.what, spot.advice, 1, times))
        for name, totals in fault_totals(outcome) if outcome.findings else ():
            _put(self.by_fault, name, totals)
