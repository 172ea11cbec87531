"""Findings grouped by boundary, so that one fault on many tasks is said once."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from handoff_trace.model.findings import Finding

_NUMBER = re.compile(r"\d[\d,]*")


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
    def key(self) -> str | None:
        keys = {finding.key for finding in self.findings}
        return self.first.key if len(keys) == 1 else _without_positions(self.first.key)

    @property
    def headline(self) -> str:
        """The findings' shared headline; where its numbers differ, their range: "cut to 41–60 characters"."""
        columns = iter(zip(*(_NUMBER.findall(finding.headline) for finding in self.findings), strict=True))

        def spread(_: re.Match[str]) -> str:
            numbers = sorted(set(next(columns)), key=lambda number: int(number.replace(",", "")))
            return numbers[0] if len(numbers) == 1 else f"{numbers[0]}–{numbers[-1]}"

        return _NUMBER.sub(spread, self.first.headline)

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
    return sorted((Fault(tuple(group)) for group in groups.values()), key=lambda g: not g.first.is_loss)


def fault_key(f: Finding) -> Hashable:
    """Equal for the findings of one group."""
    shape = _without_positions(f.key), _NUMBER.sub("#", f.headline)
    return f.run_id, f.severity, f.accepted, f.kind, f.producer, f.consumer, shape


def _without_positions(key: str | None) -> str | None:
    return key and re.sub(r"\[\d+\]", "[]", key)
