"""Runs against a baseline."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from handoff_trace.results.baseline.known import Baseline, KnownLoss, KnownRun, baseline_of
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.results.settings import Tolerances

# Shares are rounded in the file, and a figure that lies on a limit must not fall to either side by that.
_SLACK = 0.01


@dataclass(frozen=True, slots=True)
class LossStanding:
    standing: Literal["new", "worse", "known", "fixed"]
    # As it is now, unless it is fixed.
    loss: KnownLoss
    before: KnownLoss | None


@dataclass(frozen=True, slots=True)
class SharedAccuracy:
    """The share of fields right on the tasks that both graded."""

    tasks: int
    before: float
    after: float
    fell: bool
    worse_tasks: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class RunStanding:
    name: str
    losses: tuple[LossStanding, ...]
    accuracy: SharedAccuracy | None


@dataclass(frozen=True, slots=True)
class BaselineVerdict:
    runs: tuple[RunStanding, ...]
    # What could not be compared.
    warnings: tuple[str, ...]

    @property
    def failed(self) -> bool:
        is_behind = any(loss.standing in ("new", "worse") for run in self.runs for loss in run.losses)
        return is_behind or any(run.accuracy and run.accuracy.fell for run in self.runs)


def judge_against(
    baseline: Baseline, summaries: Sequence[RunSummary], limits: Tolerances, kinds: Collection[str] = ()
) -> BaselineVerdict:
    """Runs are matched by name; a lone run is matched with a lone run whatever they are called."""
    now, known = baseline_of(summaries).runs, baseline.runs
    if len(now) == len(known) == 1:
        known = dict(zip(now, known.values(), strict=True))
    runs, warnings = [], [f"The baseline's run {name} is not among those checked." for name in known if name not in now]
    for name, run in now.items():
        before = known.get(name, KnownRun())
        losses = (each for each in _losses(before, run, limits) if not kinds or each.loss.kind in kinds)
        runs.append(RunStanding(name, tuple(losses), _accuracy(before, run, limits)))
        if name not in known:
            warnings.append(f"The baseline has no run called {name}, so all of its losses are new.")
        if missing := before.tasks.keys() - run.tasks.keys():
            warnings.append(f"{len(missing):,} of the baseline's {len(before.tasks):,} tasks are not graded in {name}.")
    return BaselineVerdict(tuple(runs), tuple(warnings))


def _losses(before: KnownRun, now: KnownRun, limits: Tolerances) -> Iterator[LossStanding]:
    known = {loss.site: loss for loss in before.losses}
    for loss in now.losses:
        old = known.pop(loss.site, None)
        yield LossStanding("new" if old is None else "worse" if _is_worse(old, loss, limits) else "known", loss, old)
    yield from (LossStanding("fixed", loss, loss) for loss in known.values())


def _is_worse(old: KnownLoss, new: KnownLoss, limits: Tolerances) -> bool:
    less = 100 * (1 - new.keeps / old.keeps) if old.keeps and new.keeps is not None else 0
    more = 100 * (new.strikes - old.strikes)
    return (less > 0 and less > limits.keeps_less - _SLACK) or (more > 0 and more > limits.strikes_more - _SLACK)


def _accuracy(before: KnownRun, now: KnownRun, limits: Tolerances) -> SharedAccuracy | None:
    if not (shared := [task for task in now.tasks if task in before.tasks]):
        return None
    old, new = (fmean(run.tasks[task] for task in shared) for run in (before, now))
    worse = tuple(task for task in shared if now.tasks[task] < before.tasks[task])
    return SharedAccuracy(len(shared), old, new, 100 * (old - new) > limits.accuracy_falls + _SLACK, worse)
