"""A run's faults: how many traces each strikes, how much it keeps, and whether it goes with wrong answers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from handoff_trace.model.faults import Fault, fault_key
from handoff_trace.model.findings import Finding
from handoff_trace.results.outcome import Outcome


@dataclass(slots=True)
class FaultTotals:
    # From a task that went wrong, if any did.
    example: Finding
    # A finding for each wording, without its long texts.
    samples: dict[str, Finding]
    findings: int
    traces: int
    # Of those traces.
    graded: int
    wrong: int
    produced_chars: int
    seen_chars: int

    def __iadd__(self, other: "FaultTotals") -> "FaultTotals":
        if other.wrong and not self.wrong:
            self.example = other.example
        self.samples |= other.samples
        for name in ("findings", "traces", "graded", "wrong", "produced_chars", "seen_chars"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        return self


def fault_totals(outcome: Outcome) -> Iterator[tuple[str, FaultTotals]]:
    groups: dict[str, list[Finding]] = {}
    for finding in outcome.findings:
        groups.setdefault(repr(fault_key(finding)), []).append(finding)
    for name, findings in groups.items():
        sized = [f for f in findings if f.produced_chars and f.seen_chars is not None]
        samples = {f"{f.key} {f.headline}": replace(f, lost=None, message="", fix="") for f in findings}
        sizes = sum(f.produced_chars or 0 for f in sized), sum(f.seen_chars or 0 for f in sized)
        grades = int(bool(outcome.scores)), int(outcome.is_wrong)
        yield name, FaultTotals(findings[0], samples, len(findings), 1, *grades, *sizes)


@dataclass(frozen=True, slots=True)
class RunFault(Fault):
    """Its `findings` are the example, which is `first`, and one for each wording. `totals` counts them all."""

    totals: FaultTotals
    # The share of wrong answers among the graded tasks that it strikes, and among the others.
    wrong_with: float | None
    wrong_without: float | None

    @classmethod
    def of(cls, totals: FaultTotals, graded: int, wrong: int) -> "RunFault":
        others = graded - totals.graded
        return cls(
            (totals.example, *totals.samples.values()),
            totals,
            totals.wrong / totals.graded if totals.graded else None,
            (wrong - totals.wrong) / others if others else None,
        )

    @property
    def traces(self) -> int:
        return self.totals.traces

    @property
    def kept(self) -> float | None:
        """The share of the characters that arrived."""
        return self.totals.seen_chars / self.totals.produced_chars if self.totals.produced_chars else None

    @property
    def excess_wrong(self) -> float:
        """How many more of its tasks went wrong than would at the rate of the others."""
        if self.wrong_with is None or self.wrong_without is None:
            return 0.0
        return (self.wrong_with - self.wrong_without) * self.totals.graded


def ranked(faults: Iterable[RunFault]) -> list[RunFault]:
    """Losses first, and of each severity those that go most with wrong answers."""
    return sorted(faults, key=lambda fault: (not fault.first.is_loss, -fault.excess_wrong))
