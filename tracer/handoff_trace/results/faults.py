"""A run's faults: how many traces each strikes, how much it keeps, and whether it goes with wrong answers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from handoff_trace.model.faults import Fault, fault_key, without_positions
from handoff_trace.model.findings import Finding
from handoff_trace.results.outcome import Outcome


class FaultSite(NamedTuple):
    """What identifies a fault from one run to the next, wherever its code moves."""

    kind: str
    cause: str
    producer: str | None
    step: str | None
    consumer: str | None
    key: str | None

    @classmethod
    def of(cls, f: Finding) -> "FaultSite":
        return cls(f.kind, f.cause, f.producer, f.step, f.consumer, without_positions(f.key))


@dataclass(frozen=True, slots=True)
class FaultCost:
    """What an experiment showed when it undid a fault."""

    # Such as "undoing it fixes 10 of 40 tasks and breaks none".
    effect: str
    # The change in the share of fields right; None where nothing was graded.
    gain: float | None
    # How many tasks have another answer, and how many have one when the same calls are only sent again.
    changed: int | None
    changed_by_chance: int | None
    run_id: str

    @property
    def size(self) -> tuple[float, int]:
        return self.gain or 0, (self.changed or 0) - (self.changed_by_chance or 0)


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
    # The user's own instructions that it left out, each with the number of traces on which it did, and the first line.
    instructions: dict[str, tuple[int, str | None]]

    @property
    def _merit(self) -> tuple[bool, int]:
        """As an example. Of rewordings, the one that leaves out the most facts says the most."""
        return self.wrong > 0, (self.example.amount or 0) if self.example.kind == "omitted" else 0

    def __iadd__(self, other: "FaultTotals") -> "FaultTotals":
        if other._merit > self._merit:
            self.example = other.example
        self.samples |= other.samples
        for text, (traces, source) in other.instructions.items():
            before, first = self.instructions.get(text, (0, source))
            self.instructions[text] = before + traces, first
        for name in ("findings", "traces", "graded", "wrong", "produced_chars", "seen_chars"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        return self


def fault_totals(outcome: Outcome) -> Iterator[tuple[str, FaultTotals]]:
    groups: dict[str, list[Finding]] = {}
    for finding in outcome.findings:
        groups.setdefault(repr(fault_key(finding)), []).append(finding)
    for name, findings in groups.items():
        sized = [f for f in findings if f.produced_chars and f.seen_chars is not None]
        samples = {
            f"{f.key} {f.headline}": replace(f, lost=None, message="", fix="", instructions=()) for f in findings
        }
        sizes = (
            sum(f.produced_chars or 0 for f in sized),
            sum(min(f.seen_chars or 0, f.produced_chars or 0) for f in sized),
        )
        grades = int(bool(outcome.scores)), int(outcome.is_wrong)
        instructions = {text: (1, finding.source) for finding in findings for text in finding.instructions}
        yield name, FaultTotals(findings[0], samples, len(findings), 1, *grades, *sizes, instructions)


@dataclass(frozen=True, slots=True)
class RunFault(Fault):
    """Its `findings` are the example, which is `first`, and one for each wording. `totals` counts them all."""

    totals: FaultTotals
    # The share of wrong answers among the graded tasks that it strikes, and among the others.
    wrong_with: float | None
    wrong_without: float | None
    cost: FaultCost | None = None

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
    def is_harmful(self) -> bool:
        """Whether undoing it made the answers better or, where they are not graded, different."""
        return bool(self.cost and self.cost.size[self.cost.gain is None] > 0)

    @property
    def counts(self) -> bool:
        """A report gives it in full: it is a loss, or a note that proved harmful."""
        return self.first.is_loss or self.is_harmful

    @property
    def excess_wrong(self) -> float:
        """How many more of its tasks went wrong than would at the rate of the others."""
        if self.wrong_with is None or self.wrong_without is None:
            return 0.0
        return (self.wrong_with - self.wrong_without) * self.totals.graded


def ranked(faults: Iterable[RunFault]) -> list[RunFault]:
    """Those with a measured effect, the largest first. Then losses, then notes, by how they go with wrong answers,
    and by the characters lost."""

    def rank(fault: RunFault) -> tuple[float, ...]:
        if fault.cost and fault.is_harmful:
            return 0, *(-figure for figure in fault.cost.size)
        is_settled = fault.cost is not None or fault.first.accepted is not None
        lost = fault.totals.produced_chars - fault.totals.seen_chars
        return 1 if fault.first.is_loss else 2, is_settled, -fault.excess_wrong, -fault.totals.wrong, -lost

    return sorted(faults, key=rank)
