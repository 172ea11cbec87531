"""Two runs on the tasks that they share: which fields flipped, at which step, and whether it could be chance."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

from handoff_trace.analysis.statistics import Interval, SignFlip, accuracy_interval, difference_interval, sign_flip
from handoff_trace.results.changes import FaultChange, fault_changes, paired_places
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.run_summary import RunSummary


@dataclass(frozen=True, slots=True)
class Flip:
    task: str
    field: str
    change: Literal["fixed", "broken"]
    # The candidate's step from which the field stayed as it ended.
    step: str | None
    # The handoff on the way to that step (the lossy one, if any), and whether an expected keyword was in what it
    # produced and in what crossed it.
    handoff: str | None
    keyword_produced: bool | None
    keyword_crossed: bool | None
    baseline_trace: str
    candidate_trace: str


@dataclass(frozen=True)
class Comparison:
    baseline: RunSummary
    candidate: RunSummary
    flips: tuple[Flip, ...]
    # Per shared task, the candidate's share of fields right less the baseline's, with repeats averaged.
    differences: tuple[float, ...]
    # None when the runs share no graded task.
    test: SignFlip | None
    warnings: tuple[str, ...]
    tasks: frozenset[str]

    @cached_property
    def places(self) -> list[tuple[int, int]]:
        """Each pair of traces with the same task or input, as places among the two runs' outcomes."""
        return paired_places(self.baseline, self.candidate)

    @property
    def pairs(self) -> list[tuple[Outcome, Outcome]]:
        before, after = list(self.baseline.outcomes), list(self.candidate.outcomes)
        return [(before[left], after[right]) for left, right in self.places]

    @cached_property
    def faults(self) -> list[FaultChange]:
        return fault_changes(self.baseline, self.candidate, self.places)

    @property
    def gain(self) -> float | None:
        return fmean(self.differences) if self.differences else None

    @property
    def interval(self) -> Interval | None:
        return difference_interval(self.differences, 0.95) if self.differences else None

    @property
    def ratios(self) -> dict[str, float | None]:
        """The candidate's calls, tokens and time over the baseline's: per trace, and on the shared tasks if any."""
        before, after = _used(self.baseline, self.tasks), _used(self.candidate, self.tasks)
        return {
            name: used / base if (base := before[name]) and used is not None else None for name, used in after.items()
        }

    @property
    def sentence(self) -> str:
        if self.test is None:
            return "no graded task in common"
        p = self.test.p_value
        reading = "unlikely to be chance" if p < 0.05 else "could be chance"
        if not self.test.better and not self.test.worse:
            reading = "no task differs"
        chance = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
        return f"{self.test.better} better, {self.test.worse} worse, {chance}: {reading}"


def compare_runs(baseline: RunSummary, candidate: RunSummary) -> Comparison:
    before, after = _by_field(baseline), _by_field(candidate)
    shared = [label for label in after if label in before]
    changes: dict[str, list[float]] = {}
    flips = []
    for label in shared:
        task, field, _ = label
        change = fmean(right for _, right in after[label]) - fmean(right for _, right in before[label])
        changes.setdefault(task, []).append(change)
        if change:
            flips.append(_flip(task, field, change > 0, before[label], after[label]))
    differences = tuple(fmean(values) for values in changes.values())
    warnings = []
    if shared and (left_out := len(before) + len(after) - 2 * len(shared)):
        warnings.append(
            f"The runs differ in their tasks or labels. They are compared on the {len(shared)} fields of "
            f"{len(changes)} tasks that they share; {left_out} other fields are left out."
        )
    test = sign_flip(differences) if differences else None
    return Comparison(baseline, candidate, tuple(flips), differences, test, tuple(warnings), frozenset(changes))


def interval_of(run: RunSummary) -> Interval | None:
    """A 95% interval on the share of fields right. Each task counts once, however many fields and repeats it has."""
    tasks = _by_task(run).values()
    if not tasks:
        return None
    correct = [fmean(outcome.fields_correct for outcome in repeats) for repeats in tasks]
    return accuracy_interval(correct, [fmean(len(outcome.scores) for outcome in repeats) for repeats in tasks])


def flaky_tasks(run: RunSummary) -> list[str]:
    """The tasks whose repeats were not all graded alike."""
    return [
        task
        for task, repeats in _by_task(run).items()
        if len({frozenset((score.name, score.correct) for score in outcome.scores) for outcome in repeats}) > 1
    ]


def _used(run: RunSummary, tasks: frozenset[str]) -> dict[str, float | None]:
    if tasks:
        run = RunSummary(run.info, tuple(outcome for outcome in run.graded if outcome.task in tasks))
    totals = {"llm_calls": run.usage.llm_calls, "tokens": run.usage.tokens, "latency": run.latency.total}
    return {
        name: total / len(run.outcomes) if total is not None and run.outcomes else None
        for name, total in totals.items()
    }


def _by_task(run: RunSummary) -> dict[str, list[Outcome]]:
    tasks: dict[str, list[Outcome]] = {}
    for outcome in run.graded:
        tasks.setdefault(outcome.task or outcome.trace_id, []).append(outcome)
    return tasks


Graded = list[tuple[Outcome, bool]]


def _by_field(run: RunSummary) -> dict[tuple[str, str, frozenset[str]], Graded]:
    """Each field's grades over the repeats. A field with other labels is another field."""
    fields: dict[tuple[str, str, frozenset[str]], Graded] = {}
    for outcome in run.graded:
        for score in outcome.scores if outcome.task else ():
            labels = frozenset(outcome.expected.get(score.name, ()))
            fields.setdefault((outcome.label, score.name, labels), []).append((outcome, score.correct))
    return fields


def _flip(task: str, field: str, fixed: bool, before: Graded, after: Graded) -> Flip:
    outcome = next(outcome for outcome, right in after if right == fixed)
    step = _responsible(outcome, field, fixed)
    names = [s.name for s in outcome.steps]
    upstream = names[: len(names) - names[::-1].index(step)] if step else []
    edges = [edge for edge in outcome.edges if edge.consumer in upstream and edge.producer]
    edge = next((edge for edge in edges if edge.lossy), None) or next((e for e in edges if e.consumer == step), None)
    return Flip(
        task,
        field,
        "fixed" if fixed else "broken",
        step,
        f"{edge.producer} → {edge.consumer}" if edge else None,
        field in edge.fields_produced if edge else None,
        field in edge.fields_arrived if edge else None,
        next(other for other, right in before if right != fixed).trace_id,
        outcome.trace_id,
    )


def _responsible(outcome: Outcome, field: str, final: bool) -> str | None:
    if outcome.status == "failed":
        return next((step.name for step in reversed(outcome.steps) if step.status == "failed"), None)
    responsible = None
    for step in reversed(outcome.steps):
        for score in step.scores:
            if score.name == field:
                if score.correct != final:
                    return responsible
                responsible = step.name
    return responsible
