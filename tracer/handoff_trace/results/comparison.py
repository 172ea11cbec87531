"""Two runs on the tasks that they share: which faults went and came, which fields flipped, and whether by chance."""

from collections import deque
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal, get_args

from handoff_trace.results.baseline.falls import Fall, TwoRuns
from handoff_trace.results.baseline.known import known_run
from handoff_trace.results.faults import FaultSite, RunFault
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.results.settings import Tolerances
from handoff_trace.results.statistics import Interval, SignFlip, accuracy_interval, difference_interval, sign_flip

# "unpaired": one run has it, but only on traces that the other run lacks.
# "unobserved": the later run does not have the loss, and does not show that it is gone.
ChangeKind = Literal["came", "unobserved", "went", "stayed", "unpaired"]
_ORDER = get_args(ChangeKind)


@dataclass(frozen=True, slots=True)
class FaultChange:
    change: ChangeKind
    # As it is in the later run, if it is there.
    fault: RunFault
    before: RunFault | None
    after: RunFault | None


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
        return _paired_places(self.baseline, self.candidate)

    @property
    def pairs(self) -> list[tuple[Outcome, Outcome]]:
        before, after = list(self.baseline.outcomes), list(self.candidate.outcomes)
        return [(before[left], after[right]) for left, right in self.places]

    @cached_property
    def faults(self) -> list[FaultChange]:
        unmended = {loss.site for loss in self._both.before.losses if not self._both.is_mended(loss)}
        return _fault_changes(self.baseline, self.candidate, self.places, unmended)

    @cached_property
    def falls(self) -> list[Fall]:
        """Where the flow fell as far as fails a baseline's check by default."""
        return self._both.falls()

    @cached_property
    def _both(self) -> TwoRuns:
        return TwoRuns(known_run([self.baseline]), known_run([self.candidate]), Tolerances())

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
    edges = [edge for edge in outcome.keywords if edge.consumer in upstream]
    edge = next((edge for edge in edges if edge.lossy), None) or next((e for e in edges if e.consumer == step), None)
    return Flip(
        task,
        field,
        "fixed" if fixed else "broken",
        step,
        f"{edge.producer} → {edge.consumer}" if edge else None,
        field in edge.produced if edge else None,
        field in edge.arrived if edge else None,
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


def _paired_places(baseline: RunSummary, candidate: RunSummary) -> list[tuple[int, int]]:
    """By task; then by input; then, where the input is unknown, by name. Equals are paired in order."""
    before, after = (dict(enumerate(map(_marks, run.outcomes))) for run in (baseline, candidate))
    pairs = []
    for way in range(2):
        waiting: dict[Hashable, deque[int]] = {}
        for place, marks in before.items():
            waiting.setdefault(marks[way], deque()).append(place)
        for place, marks in list(after.items()):
            if marks[way] is not None and waiting.get(marks[way]):
                pairs.append((waiting[marks[way]].popleft(), place))
                del before[pairs[-1][0]], after[place]
    return sorted(pairs, key=lambda pair: pair[1])


def _marks(outcome: Outcome) -> tuple[Hashable, Hashable]:
    return outcome.task, outcome.input_digest or outcome.label


def _fault_changes(
    baseline: RunSummary, candidate: RunSummary, pairs: Sequence[tuple[int, int]], unmended: Collection[FaultSite]
) -> list[FaultChange]:
    """Losses first. Where a site has both a loss and a note, the loss stands for it."""
    before, after = ({FaultSite.of(f.first): f for f in reversed(run.faults)} for run in (baseline, candidate))
    paired = _sites(baseline, {left for left, _ in pairs}) | _sites(candidate, {right for _, right in pairs})
    changes = []
    for site in dict.fromkeys([*reversed(after), *reversed(before)]):
        old, new = before.get(site), after.get(site)
        gone: ChangeKind = "unobserved" if site in unmended else "went"
        change: ChangeKind = "stayed" if old and new else "unpaired" if site not in paired else "came" if new else gone
        changes.append(FaultChange(change, new or before[site], old, new))
    return sorted(changes, key=lambda each: (not each.fault.first.is_loss, _ORDER.index(each.change)))


def _sites(run: RunSummary, places: Collection[int]) -> set[FaultSite]:
    """Of the faults on those traces; with none, on all."""
    if len(places) in (0, len(run.outcomes)):
        return {FaultSite.of(fault.first) for fault in run.faults}
    return {FaultSite.of(f) for place, outcome in enumerate(run.outcomes) if place in places for f in outcome.findings}
