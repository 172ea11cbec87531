"""Faults: the same finding on many traces, said once."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from handoff_trace.model.findings import Finding


@dataclass(frozen=True, slots=True)
class Fault:
    findings: tuple[Finding, ...]

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def traces(self) -> int:
        return len({finding.trace_id for finding in self.findings})

    @property
    def boundary(self) -> str:
        producer, consumer = self.first.producer or "input", self.first.consumer or "output"
        return producer if producer == consumer else f"{producer} → {consumer}"

    @property
    def origin(self) -> Hashable:
        """Equal for the faults that one watched operation makes, between whichever steps."""
        f = self.first
        return (f.run_id, f.severity, f.accepted, f.kind, f.source, f.expression) if f.expression else fault_key(f)

    @property
    def key(self) -> str | None:
        keys = {finding.key for finding in self.findings}
        return self.first.key if len(keys) == 1 else without_positions(self.first.key)

    @property
    def headline(self) -> str:
        """The findings' headline, with the range of their amounts: "cut to 41–60 characters"."""
        amounts = [finding.amount for finding in self.findings if finding.amount is not None]
        if self.first.amount is None or min(amounts) == max(amounts):
            return self.first.headline
        largest = max(self.findings, key=lambda finding: finding.amount or 0)
        return largest.headline.replace(f"{max(amounts):,}", f"{min(amounts):,}–{max(amounts):,}", 1)

    def sentence(self, of_traces: int) -> str:
        """Such as "planner → executor: plan cut to 60 characters on 12 of 12 tasks"."""
        noun = "task" if self.first.task else "trace"
        share = f" on {self.traces:,} of {of_traces:,} {noun}s" if of_traces > 1 else ""
        return f"{self.boundary}: {f'{self.key} ' if self.key else ''}{self.headline}{share}"


def faults_of(findings: Iterable[Finding]) -> list[Fault]:
    """Losses first, then in order of first appearance."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(fault_key(finding), []).append(finding)
    return sorted((Fault(tuple(group)) for group in groups.values()), key=lambda fault: not fault.first.is_loss)


def fault_key(f: Finding) -> Hashable:
    """Equal for the findings of one fault. It holds no wording and no line number."""
    return f.run_id, f.severity, f.accepted, f.kind, f.cause, f.producer, f.step, f.consumer, without_positions(f.key)


def without_positions(key: str | None) -> str | None:
    return key and re.sub(r"\[\d+\]", "[]", key)
