"""Before and after: pairing two runs' traces, and saying which faults went, came and stayed."""

from collections import deque
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

from handoff_trace.results.faults import FaultSite, RunFault
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.run_summary import RunSummary

# "unpaired": one run has it, but only on traces that the other run lacks.
ChangeKind = Literal["came", "went", "stayed", "unpaired"]
_ORDER = ("came", "went", "stayed", "unpaired")


@dataclass(frozen=True, slots=True)
class FaultChange:
    change: ChangeKind
    # As it is in the later run, if it is there.
    fault: RunFault
    before: RunFault | None
    after: RunFault | None


def paired_places(baseline: RunSummary, candidate: RunSummary) -> list[tuple[int, int]]:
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


def fault_changes(baseline: RunSummary, candidate: RunSummary, pairs: Sequence[tuple[int, int]]) -> list[FaultChange]:
    """Losses first. Where a site has both a loss and a note, the loss stands for it."""
    before, after = ({FaultSite.of(f.first): f for f in reversed(run.faults)} for run in (baseline, candidate))
    paired = _sites(baseline, {left for left, _ in pairs}) | _sites(candidate, {right for _, right in pairs})
    changes = []
    for site in dict.fromkeys([*reversed(after), *reversed(before)]):
        old, new = before.get(site), after.get(site)
        change: ChangeKind = (
            "stayed" if old and new else "unpaired" if site not in paired else "came" if new else "went"
        )
        changes.append(FaultChange(change, new or before[site], old, new))
    return sorted(changes, key=lambda each: (not each.fault.first.is_loss, _ORDER.index(each.change)))


def _sites(run: RunSummary, places: Collection[int]) -> set[FaultSite]:
    """Of the faults on those traces; with none, on all."""
    if len(places) in (0, len(run.outcomes)):
        return {FaultSite.of(fault.first) for fault in run.faults}
    return {FaultSite.of(f) for place, outcome in enumerate(run.outcomes) if place in places for f in outcome.findings}
