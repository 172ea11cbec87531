"""The report of faults: each once, with its cost, its reason, its fix and the diff of one example."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Literal

from handoff_trace.model.faults import fault_key
from handoff_trace.model.findings import Analysis, Finding, Handoff
from handoff_trace.results.faults import RunFault
from handoff_trace.results.reader import Results
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.blocks import Block, Heading, Lines
from handoff_tui.reports.diffs import diff_block
from handoff_tui.reports.faults import MOST_NOTES, closing_line, fault_sentence, fault_weight, run_labels, unseen_lines
from handoff_tui.wording import short_source

# "brief": the losses, with no diffs. "examples": a diff for each, and a line for each of the first notes.
# "page": every diff of a loss, whole, and a line for every note. "all": every diff of every fault, whole.
Detail = Literal["brief", "examples", "page", "all"]
Listed = Sequence[tuple[RunSummary, RunFault]]
Example = tuple[Finding, Handoff | None]
# Past this many, a fault gets only a line.
_MOST_IN_FULL = 20
# Past this many traces, a page shows one diff for each of a run's faults.
_EVERY_DIFF_UP_TO = 500


def listed_faults(results: Results, summaries: Sequence[RunSummary], kinds: Collection[str] = ()) -> Listed:
    """Run by run, each run's in order. No `kinds` means all."""
    return [(run, f) for run in summaries for f in results.faults(run) if not kinds or f.first.kind in kinds]


def findings_blocks(
    results: Results, summaries: Sequence[RunSummary], detail: Detail = "examples", kinds: Collection[str] = ()
) -> Iterator[Block]:
    listed = listed_faults(results, summaries, kinds)
    yield from fault_blocks(results, summaries, listed, detail)
    has_loss = any(fault.first.is_loss for _, fault in listed)
    yield Lines((closing_line(summaries, kinds),), "loss" if has_loss else "plain")
    if unseen := unseen_lines(summaries):
        yield Lines(tuple(unseen), "quiet")


def fault_blocks(results: Results, summaries: Sequence[RunSummary], listed: Listed, detail: Detail) -> Iterator[Block]:
    labels = {run: f"[{label}] " if len(summaries) > 1 else "" for run, label in run_labels(summaries).items()}
    examples, losses, notes = _Examples(results), list[str](), list[str]()
    room = len(listed) if detail == "all" else _MOST_IN_FULL
    for run, fault in listed:
        title, weight = fault_sentence(fault, run, labels[run.info.id]), fault_weight(fault, run)
        if room and (fault.counts or detail == "all"):
            room -= 1
            yield Heading(title, "loss" if fault.first.is_loss else "note")
            every = detail == "all" or (detail == "page" and len(run.outcomes) <= _EVERY_DIFF_UP_TO)
            shown = [(fault.first, None)] if detail == "brief" else examples.of(run, fault, every=every)
            yield from _explained(shown, weight, whole=detail != "examples")
        else:
            (losses if fault.counts else notes).append(f"{title}. {weight}" if weight else title)
    if losses:
        yield Lines(_listed(losses, detail), "loss")
    if notes and detail != "brief":
        yield Lines(_listed(notes, detail), "note")


def _explained(shown: Sequence[Example], weight: str, *, whole: bool) -> Iterator[Block]:
    for place, (finding, handoff) in enumerate(shown):
        yield Lines((*([weight] if weight and not place else []), *explanation(finding, handoff)))
        if handoff and (diff := diff_block(finding, handoff, whole=whole)):
            yield diff


def _listed(lines: list[str], detail: Detail) -> tuple[str, ...]:
    if detail == "page" or len(lines) <= MOST_NOTES + 1:
        return tuple(lines)
    return *lines[:MOST_NOTES], f"… and {len(lines) - MOST_NOTES:,} more; `check --all` shows them"


class _Examples:
    """Findings with their handoffs, read from the store as a report comes to them."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._run_id = ""
        self._by_fault: dict[Hashable, list[Example]] = {}
        self._latest: Analysis | None = None

    def of(self, run: RunSummary, fault: RunFault, *, every: bool) -> Sequence[Example]:
        """The fault's own example comes first."""
        first = fault.first
        if every:
            found = self._all(run).get(fault_key(first), [(first, None)])
            return sorted(found, key=lambda pair: pair[0].trace_id != first.trace_id)
        if not self._latest or (self._latest.trace.run_id, self._latest.trace.id) != (first.run_id, first.trace_id):
            self._latest = self._results.analysis(run.info, first.trace_id)
        return [(first, self._latest.handoff(first.handoff_id) if self._latest else None)]

    def _all(self, run: RunSummary) -> dict[Hashable, list[Example]]:
        if self._run_id != run.info.id:
            self._run_id, self._by_fault = run.info.id, {}
            for analysis in self._results.scan(run.info, only={finding.trace_id for finding in run.each_finding()}):
                for handoff in analysis.handoffs:
                    for finding in handoff.findings:
                        self._by_fault.setdefault(fault_key(finding), []).append((finding, handoff))
        return self._by_fault


def explanation(finding: Finding, handoff: Handoff | None) -> Iterator[str]:
    inferred = " (The handoff is inferred from the data.)" if handoff and handoff.inferred else ""
    yield f"{f'{finding.task}: ' if finding.task else ''}{finding.message}{inferred}"
    if finding.fix:
        yield f"Fix: {finding.fix}"
    if finding.source:
        yield f"At: {short_source(finding.source)}"
