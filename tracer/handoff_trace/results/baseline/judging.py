"""Runs against a baseline."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from handoff_trace.phrases import some_of
from handoff_trace.results.baseline.falls import SLACK, Fall, TwoRuns, is_less
from handoff_trace.results.baseline.known import Baseline, KnownLoss, KnownRun
from handoff_trace.results.settings import Tolerances

# "reached": a longer reply met a limit that the baseline's run had too.
# "unobserved": not found, and not seen to be gone.
Standing = Literal["new", "worse", "reached", "known", "accepted", "fixed", "unobserved"]
_CUTS = ("truncated", "dropped")
# An agent that takes another route makes more or fewer traces, so only a great fall in a fair number of them counts.
_FAIR_NUMBER = 8
_MOST_NAMED = 5


@dataclass(frozen=True, slots=True)
class LossStanding:
    standing: Standing
    # As it is now, if it is still found.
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
    falls: tuple[Fall, ...]
    accuracy: SharedAccuracy | None


@dataclass(frozen=True, slots=True)
class BaselineVerdict:
    runs: tuple[RunStanding, ...]
    # Why the runs cannot stand in for the baseline's, and so cannot pass.
    unchecked: tuple[str, ...]
    # What else could not be compared.
    warnings: tuple[str, ...]

    @property
    def is_worse(self) -> bool:
        is_behind = any(loss.standing in ("new", "worse") for run in self.runs for loss in run.losses)
        return is_behind or any(run.falls or (run.accuracy and run.accuracy.fell) for run in self.runs)


def judge_against(
    baseline: Baseline, now: Baseline, limits: Tolerances, kinds: Collection[str] = ()
) -> BaselineVerdict:
    """Runs are matched by name; a lone run is matched with a lone run whatever they are called."""
    known = _by_present_name(baseline, now)
    runs, unchecked = [], list[str]()
    warnings = [f"The baseline's run {name} is not among those checked." for name in known if name not in now.runs]
    if known and known.keys().isdisjoint(now.runs):
        unchecked, warnings = warnings, []
    for name, run in now.runs.items():
        before = known.get(name, KnownRun())
        both = TwoRuns(before, run, limits)
        losses = (each for each in _losses(both) if not kinds or each.loss.kind in kinds)
        fallen = both.falls() if not kinds or set(kinds) & set(_CUTS) else ()
        runs.append(RunStanding(name, tuple(losses), tuple(fallen), _accuracy(before, run, limits)))
        if name not in known:
            warnings.append(f"The baseline has no run called {name}, so all of its losses are new.")
        elif shortfall := _shortfall(before, run):
            unchecked.append(f"{name} {shortfall}.")
        elif missing := before.tasks.keys() - run.tasks.keys():
            warnings.append(f"{len(missing):,} of the baseline's {len(before.tasks):,} tasks are not graded in {name}.")
        if idle := [step for step, was in before.steps.items() if was.calls and not run.step(step).calls]:
            warnings.append(f"Not compared, since they asked no model this time: {some_of(idle, _MOST_NAMED)}.")
    if not all(run.has_flow for run in known.values()):
        warnings.append(
            "The baseline holds no flow, and was saved by a version that found fewer losses. "
            "Save it again from a run that you trust."
        )
    return BaselineVerdict(tuple(runs), tuple(unchecked), tuple(warnings))


def left_out(baseline: Baseline, now: Baseline) -> Iterator[str]:
    """What the baseline covers, and would no longer if `now` were saved in its place."""
    for name, before in _by_present_name(baseline, now).items():
        if name not in now.runs:
            yield f"its run {name} is not among these"
        elif shortfall := _shortfall(before, now.runs[name]):
            yield f"{name} {shortfall}"


def _by_present_name(baseline: Baseline, now: Baseline) -> dict[str, KnownRun]:
    is_lone = len(now.runs) == len(baseline.runs) == 1
    return dict(zip(now.runs, baseline.runs.values(), strict=True)) if is_lone else baseline.runs


def _shortfall(before: KnownRun, now: KnownRun) -> str | None:
    """How the run did too little of what the baseline's did, if it did."""
    shared, traces = len(before.tasks.keys() & now.tasks.keys()), now.traces or 0
    ending = {"ok": "ended", "failed": "failed", "running": "is still running"}.get(now.ended, "was interrupted")
    if shared < len(before.tasks) and (
        now.ended != "ok" or not shared or is_less(len(now.tasks), len(before.tasks), 20)
    ):
        return f"{ending} with {shared:,} of the baseline's {len(before.tasks):,} tasks graded"
    if before.tasks:
        return None
    if now.ended not in ("ok", before.ended):
        return f"{ending} after {traces:,} trace{'s' * (traces != 1)}, and the baseline's run did not"
    if (before.traces or 0) >= (_FAIR_NUMBER if now.ended == "ok" else 0) and traces <= (before.traces or 0) / 2:
        return f"{ending} with {traces:,} trace{'s' * (traces != 1)}, where the baseline has {before.traces:,}"
    if before.traces and now.failed_traces / max(traces, 1) > before.failed_traces / before.traces + 0.2:
        return f"failed on {now.failed_traces:,} of {traces:,} traces, and the baseline on {before.failed_traces:,}"
    if any(step.calls for step in before.steps.values()) and not any(step.calls for step in now.steps.values()):
        return "has no model call, and the baseline's run has"
    return None


def _losses(both: TwoRuns) -> Iterator[LossStanding]:
    before, now, limits = both.before, both.now, both.limits
    known, sites = {loss.site: loss for loss in before.losses}, {loss.site for loss in now.losses}
    gone = [loss for loss in before.losses if loss.site not in sites]
    came = [loss for loss in now.losses if loss.site not in known]
    # A baseline without the flow is from a version that named steps, keys and causes otherwise.
    renamed = _renamed([loss for loss in gone if loss.site not in now.accepted], came, now, 4 if before.has_flow else 2)
    for loss in now.losses:
        if old := known.get(loss.site):
            is_worse = _is_worse(old, loss, both)
        elif old := renamed.get(loss.site):
            # Without the flow, what a trace is may have changed too, so only the share that it keeps is compared.
            keeps_less = is_less(loss.keeps or 0, old.keeps or 0, limits.keeps_less)
            is_worse = _is_worse(old, loss, both) if before.has_flow else keeps_less
        else:
            is_reached = both.had_limit(loss) and both.may_be_chance(loss)
            yield LossStanding("reached" if is_reached else "new", loss, None)
            continue
        yield LossStanding("worse" if is_worse else "known", loss, old)
    for loss in gone:
        if loss.site in now.accepted:
            yield LossStanding("accepted", loss, loss)
        elif loss not in renamed.values():
            yield LossStanding("fixed" if both.is_mended(loss) else "unobserved", loss, loss)


def _renamed(
    gone: Sequence[KnownLoss], came: Sequence[KnownLoss], now: KnownRun, least: int
) -> dict[object, KnownLoss]:
    """A cut may be moved, or its step renamed. Each loss that is not found is taken for the most similar new one, if
    their `_likeness` is at least `least`. Returns them by the new one's site.
    """
    ranked = sorted(((_likeness(old, new, now), n, m) for n, old in enumerate(gone) for m, new in enumerate(came)))
    renamed: dict[object, KnownLoss] = {}
    for likeness, n, m in reversed(ranked):
        if likeness >= least and came[m].site not in renamed and gone[n] not in renamed.values():
            renamed[came[m].site] = gone[n]
    return renamed


def _likeness(old: KnownLoss, new: KnownLoss, now: KnownRun) -> float:
    """2 for keeping about as much, and 1 for each end that has the same name or whose name is no longer in use."""
    if old.kind != new.kind and not (old.kind in _CUTS and new.kind in _CUTS):
        return 0
    gap = abs((old.keeps or 0) - (new.keeps or 0))
    is_close = gap <= 0.1 * (old.keeps or 0)
    same_consumer = old.consumer in (new.consumer, new.step) or not now.has(old.consumer)
    same_producer = old.producer in (new.producer, new.step) or not now.has(old.producer)
    same_producer = same_producer or (old.key is not None and old.key == new.key)
    # Of several values that one line drops, the latest names the producer, and which that is may be chance.
    is_same_line = old.site._replace(producer=new.producer) == new.site and not (old.keeps or new.keeps)
    return 3 * is_same_line + 2 * (is_close and bool(old.keeps)) + same_consumer + same_producer + (1 - gap) / 2


def _is_worse(old: KnownLoss, new: KnownLoss, both: TwoRuns) -> bool:
    before, now, limits = both.before, both.now, both.limits
    if old.limit and new.limit and is_less(new.limit, old.limit, limits.keeps_less):
        return True
    if both.may_be_chance(new):
        # The same cut keeps less of longer replies, and strikes more of them.
        is_as_wide = new.limit and old.limit and new.limit >= old.limit
        if is_as_wide or (old.arrives and not is_less(new.arrives or 0, old.arrives, limits.keeps_less)):
            return False
    if new.keeps is not None and is_less(new.keeps, old.keeps or 0, limits.keeps_less):
        return True
    if 100 * (new.strikes - old.strikes) <= max(limits.strikes_more - SLACK, 0):
        return False
    # A step that more traces are routed to strikes more of them, with no more losses for each of its calls.
    calls_before, calls_now = before.step(old.consumer).calls, now.step(new.consumer).calls
    if both.is_steady or not (calls_before and calls_now and before.traces and now.traces):
        return True
    rates = old.strikes * before.traces / calls_before, new.strikes * now.traces / calls_now
    return is_less(*rates, limits.strikes_more / 2)


def _accuracy(before: KnownRun, now: KnownRun, limits: Tolerances) -> SharedAccuracy | None:
    if not (shared := [task for task in now.tasks if task in before.tasks]):
        return None
    old, new = (fmean(run.tasks[task] for task in shared) for run in (before, now))
    worse = tuple(task for task in shared if now.tasks[task] < before.tasks[task])
    return SharedAccuracy(len(shared), old, new, 100 * (old - new) > limits.accuracy_falls + SLACK, worse)
