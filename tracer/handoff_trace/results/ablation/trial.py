"""One arm beside what it is compared with, task by task."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from handoff_trace.phrases import some_of
from handoff_trace.results.ablation.arm import arm_of
from handoff_trace.results.ablation.conduct import WORDING, is_deed
from handoff_trace.results.ablation.pairing import Pairing, Repetition, pairing_of
from handoff_trace.results.ablation.sentences import Aspect, Tally
from handoff_trace.results.comparison import Comparison, compare_runs, flaky_tasks
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.run_summary import RunSummary

_MOST_NAMED = 12


@dataclass(frozen=True, slots=True)
class _Pair:
    before: Outcome
    after: Outcome
    # The aspects in which the two differ, and those that differ when the same calls are only sent again.
    changed: frozenset[str] = frozenset()
    changed_by_chance: frozenset[str] = frozenset()
    # The two sides as their runs keep them, if they do.
    sides: tuple[Repetition, ...] = ()

    @property
    def is_stopped(self) -> bool:
        return any(side.stopped for side in self.sides)


class Trial:
    def __init__(self, parent: RunSummary, run: RunSummary, again: RunSummary | None) -> None:
        """`again` is the finished run that sent the arm's calls again unchanged, if there is one."""
        self.parent, self.run, self.arm = parent, run, arm_of(run.info)
        self._pairing = pairing_of(run.info)
        self._awaits_baseline = bool(self._pairing and self._pairing.sampled and not again)
        self.baseline = again if again and self._pairing and self._pairing.sampled else parent
        self._pairs = list(self._as_stored(self._pairing) if self._pairing else self._by_task())

    @cached_property
    def comparison(self) -> Comparison:
        """On the shared tasks alone, so that costs are compared like for like too."""
        before, after = [pair.before for pair in self._finished], [pair.after for pair in self._finished]
        return compare_runs(RunSummary(self.baseline.info, before), RunSummary(self.run.info, after))

    def tasks_that(self, sign: int) -> tuple[str, ...]:
        """Those with more fields right than before (1), or with fewer (-1), over all their repeats."""
        gains: dict[str, int] = {}
        for pair in self._graded:
            gain = pair.after.fields_correct - pair.before.fields_correct
            gains[pair.after.label] = gains.get(pair.after.label, 0) + gain
        return tuple(task for task, gain in gains.items() if gain * sign > 0)

    @cached_property
    def aspects(self) -> tuple[Aspect, ...]:
        """What changed, with the aspect that is furthest beyond chance first and the wording last.

        Where a steady aspect changed, those that chance alone changes on most tasks are left out.
        """
        changed = Counter(name for _, name in {(p.after.label, name) for p in self._pairs for name in p.changed})
        chance = Counter(name for _, name in {(p.after.label, n) for p in self._pairs for n in p.changed_by_chance})
        is_sampled, tasks = self.baseline is not self.parent, len({pair.after.label for pair in self._pairs})
        names = sorted(
            changed, key=lambda name: (name == WORDING, chance[name] - changed[name], not is_deed(name), name)
        )
        steady = [name for name in names if 2 * chance[name] <= tasks and not (name == WORDING and chance[name])]
        return tuple(Aspect(name, changed[name], chance[name] if is_sampled else None) for name in steady or names)

    @property
    def changes(self) -> dict[str, tuple[Repetition, ...]]:
        """By task, the baseline's side and the arm's, where they differ in one of the `aspects`."""
        names = {aspect.name for aspect in self.aspects}
        return {pair.after.label: pair.sides for pair in self._pairs if pair.changed & names}

    @cached_property
    def stopped(self) -> dict[str, str]:
        """By task, the action that it was not allowed to take."""
        return {pair.after.label: pair.sides[1].stopped for pair in self._pairs if pair.sides and pair.sides[1].stopped}

    @property
    def may_be_stale(self) -> tuple[str, ...]:
        """The tools that were held back, if a finished task left out a call: that may have been a write."""
        differs = any(aspect.startswith("the calls to ") for pair in self._finished for aspect in pair.changed)
        return self._pairing.held if self._pairing and differs else ()

    @property
    def is_complete(self) -> bool:
        """Whether the grades show all that the change does, as they must for it to be called harmless."""
        return len(self._finished) == len(self._pairs) and not self.may_be_stale

    @property
    def fields(self) -> tuple[int | None, int | None]:
        """How many are right, and of how many. A stopped task has no grade."""
        if len(self._finished) == len(self._pairs):
            return self.run.fields_correct, self.run.fields_total
        return self.comparison.candidate.fields_correct, self.comparison.candidate.fields_total

    @property
    def tally(self) -> Tally:
        names = {aspect.name for aspect in self.aspects}
        by_chance = {p.after.label for p in self._pairs if p.changed_by_chance & (names or p.changed_by_chance)}
        counted = [*self._graded, *(pair for pair in self._pairs if pair.is_stopped)] if self._graded else self._pairs
        return Tally(
            tasks=len({pair.after.label for pair in counted}),
            changed=len(self.changes) if self._pairing else None,
            by_chance=None if self.baseline is self.parent else len(by_chance),
            aspects=self.aspects,
            stopped=len(self.stopped),
            better=len(self.tasks_that(1)) if self._graded else None,
            worse=len(self.tasks_that(-1)) if self._graded else None,
            several_fields=any(len(pair.after.scores) > 1 for pair in self._graded),
            tokens=self.comparison.ratios["tokens"] if self._finished else None,
        )

    @cached_property
    def left_out(self) -> dict[str, str]:
        """By task, why it is not compared."""
        reasons = self._pairing.left_out if self._pairing else {}
        return (
            {_label(o): reasons[o.trace_id] for o in self.parent.outcomes if o.trace_id in reasons} if reasons else {}
        )

    @cached_property
    def flaky(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*flaky_tasks(self.comparison.baseline), *flaky_tasks(self.comparison.candidate)]))

    @cached_property
    def obstacle(self) -> str | None:
        """Why the arm's figures settle nothing, whatever they are."""
        if self.run.info.status == "running":
            return "the experiment is still running"
        if self.run.info.status != "ok" or self._awaits_baseline:
            return "the experiment did not finish; `ablate` resumes it"
        if not self._pairs or (self._graded and not self.comparison.differences):
            return "the experiment has no task in common with the run"
        if 2 * len(self._crashes) > len(self._pairs):
            failed = f"{len(self._crashes)} of {len(self._pairs)} tasks failed"
            return f"the program cannot run so: {failed}, the first with {self._crashes[0].error}"
        return None

    def warnings(self) -> Iterator[str]:
        shared = self.comparison
        tasks = {_label(outcome) for outcome in (self.parent.graded if self._graded else self.parent.outcomes)}
        if (compared := self.tally.tasks) < len(tasks):
            yield f"Compared on only {compared} of {len(tasks)} tasks."
        reasons: dict[str, list[str]] = {}
        for task, reason in self.left_out.items():
            reasons.setdefault(reason, []).append(task)
        yield from (f"Left out, because {reason}: {named(labels)}." for reason, labels in reasons.items())
        yield from shared.warnings
        if self.baseline is not self.parent:
            yield "The model samples, so the comparison is with the same calls sent again, not with the first replies."
        if crashes := self._crashes:
            yield f"Tasks that failed only here count as wrong: {len(crashes)}, the first with {crashes[0].error}"
        if self.may_be_stale:
            yield (
                f"It calls its tools otherwise, so the recorded results of {named(self.may_be_stale)} may be out of "
                "date. --allow NAME runs a tool."
            )
        if self.flaky:
            yield f"Flaky across repeats, so averaged: {named(self.flaky)}."
        if (echoes := shared.candidate.flagged("echo")) > shared.baseline.flagged("echo"):
            yield f"Answers that copy the source, which keyword grading rewards: {echoes}."

    @cached_property
    def _finished(self) -> list[_Pair]:
        return [pair for pair in self._pairs if not pair.is_stopped]

    @cached_property
    def _graded(self) -> list[_Pair]:
        return [pair for pair in self._finished if pair.before.scores and pair.after.scores]

    @cached_property
    def _crashes(self) -> list[Outcome]:
        return [pair.after for pair in self._finished if pair.after.status == "failed" != pair.before.status]

    def _by_task(self) -> Iterator[_Pair]:
        before = {(outcome.task, outcome.repeat): outcome for outcome in self.parent.graded}
        return (_Pair(before[o.task, o.repeat], o) for o in self.run.graded if o.task and (o.task, o.repeat) in before)

    def _as_stored(self, pairing: Pairing) -> Iterator[_Pair]:
        outcomes = {o.trace_id: o for run in (self.parent, self.baseline, self.run) for o in run.outcomes}
        again = None if self.baseline is self.parent else (pairing_of(self.baseline.info) or Pairing()).pairs
        for first, ours in pairing.pairs.items():
            theirs = Repetition(first, {}) if again is None else again.get(first)
            if theirs and outcomes.keys() >= {first, ours.trace_id, theirs.trace_id}:
                name = _label(outcomes[first])
                before, after = (replace(outcomes[each.trace_id], task=name, label=name) for each in (theirs, ours))
                differing = frozenset(aspect for aspect, _ in ours.changes.items() ^ theirs.changes.items())
                yield _Pair(before, after, differing, frozenset(theirs.changes), (theirs, ours))


def _label(outcome: Outcome) -> str:
    return outcome.task or outcome.trace_id[:8]


def named(tasks: Sequence[str]) -> str:
    """Such as "T01, T02 and 9 more"."""
    return some_of(list(dict.fromkeys(tasks)), _MOST_NAMED)
