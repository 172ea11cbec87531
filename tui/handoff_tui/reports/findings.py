"""The report of findings: each fault once, with its reason, its fix and one diff."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from handoff_trace.model.faults import Fault, fault_key, faults_of
from handoff_trace.model.findings import Analysis, Finding, Handoff
from handoff_tui.reports.blocks import Block, Heading, Lines
from handoff_tui.reports.diffs import diff_block
from handoff_tui.reports.terminal import as_plain_text, print_blocks
from handoff_tui.wording import counted, short_source


@dataclass
class FindingsReport:
    """Gathers findings trace by trace. It keeps one handoff per fault, unless `every` finding is to be shown."""

    every: bool = False
    findings: list[Finding] = field(default_factory=list)
    _traces: Counter[str] = field(default_factory=Counter)
    _handoffs: int = 0
    _examples: dict[Hashable, list[tuple[Finding, Handoff]]] = field(default_factory=dict)

    @classmethod
    def of(cls, analyses: Iterable[Analysis], *, every: bool = False) -> "FindingsReport":
        report = cls(every)
        for analysis in analyses:
            report._traces[analysis.trace.run_id] += 1
            report._handoffs += len(analysis.handoffs)
            for handoff in analysis.handoffs:
                for finding in handoff.findings:
                    report.findings.append(finding)
                    examples = report._examples.setdefault(fault_key(finding), [])
                    if every or not examples:
                        examples.append((finding, handoff))
        return report

    @property
    def losses(self) -> int:
        return sum(finding.is_loss for finding in self.findings)

    def blocks(
        self, run_names: Mapping[str, str] | None = None, *, brief: bool = False, whole: bool = False
    ) -> Iterator[Block]:
        """`brief` leaves out the diffs and the notes; `whole` folds nothing in a diff."""
        groups = faults_of(self.findings)
        shown = [group for group in groups if group.first.is_loss or self.every]
        for group in shown:
            yield Heading(self._title(group, run_names), "loss" if group.first.is_loss else "note")
            for finding, handoff in self._examples[fault_key(group.first)]:
                yield Lines(tuple(_explanation(finding, handoff)))
                if not brief and (diff := diff_block(finding, handoff, whole=whole)):
                    yield diff
        if (notes := groups[len(shown) :]) and not brief:
            yield Lines(tuple(self._title(group, run_names) for group in notes), "note")
        yield Lines((self._total(),), "loss" if self.losses else "plain")

    def _title(self, group: Fault, run_names: Mapping[str, str] | None) -> str:
        first = group.first
        run = f"[{run_names[first.run_id]}] " if run_names and len(run_names) > 1 else ""
        accepted = f" (accepted: {first.accepted})" if first.accepted else ""
        mark = "✗ loss" if first.is_loss else "· note"
        return f"{mark} ({first.kind}) {run}{group.sentence(self._traces[first.run_id])}{accepted}"

    def _total(self) -> str:
        notes = len(self.findings) - self.losses
        losses = counted(self.losses, "loss", "losses") if self.losses else "No losses"
        checked = f"{counted(self._handoffs, 'handoff')} of {counted(self._traces.total(), 'trace')}"
        return f"{losses} and {counted(notes, 'note')} in {checked}." if notes else f"{losses} in {checked}."


def print_findings(analyses: Iterable[Analysis], *, stderr: bool = False, brief: bool = False) -> None:
    print_blocks(FindingsReport.of(analyses).blocks(brief=brief), stderr=stderr)


def findings_text(analyses: Iterable[Analysis]) -> str:
    return as_plain_text(FindingsReport.of(analyses).blocks())


def _explanation(finding: Finding, handoff: Handoff) -> Iterator[str]:
    inferred = " (The handoff is inferred from the data.)" if handoff.inferred else ""
    yield f"{f'{finding.task}: ' if finding.task else ''}{finding.message}{inferred}"
    if finding.fix:
        yield f"Fix: {finding.fix}"
    if finding.source:
        yield f"At: {short_source(finding.source)}"
