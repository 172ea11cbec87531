"""The report of faults: each once, with its effect, its reason, its fix and the diff of one example."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Literal

from handoff_trace.model.faults import fault_key
from handoff_trace.model.findings import Analysis, Finding, Handoff
from handoff_trace.phrases import counted, some_of
from handoff_trace.results.faults import RunFault
from handoff_trace.results.reader import Results
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.blocks import Block, Heading, Lines
from handoff_tui.reports.diffs import diff_block
from handoff_tui.reports.faults import (
    MOST_NOTES,
    closing_line,
    fault_sentence,
    fault_weight,
    limit_sentence,
    place_lines,
    run_labels,
    unseen_lines,
)
from handoff_tui.wording import short_source

# "brief": the losses, with no diffs, and a few notes. "examples": a diff for each loss, and more of the notes.
# "page": every diff of a loss, whole, and a line for every note. "all": every diff of every fault, whole.
Detail = Literal["brief", "examples", "page", "all"]
Listed = Sequence[tuple[RunSummary, RunFault]]
Example = tuple[Finding, Handoff | None]
# Past this many, a fault gets only a line.
_MOST_IN_FULL = 20
# The lines of notes in a closing report.
_MOST_BRIEFLY = 5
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
    limits = [limit_sentence(limit) for run in summaries for limit in run.limits]
    if limits and detail != "brief" and (not kinds or "truncated" in kinds):
        yield Heading("Limits on the way to a prompt, not reached yet")
        yield Lines(_listed(list(dict.fromkeys(limits)), detail))
    has_loss = any(fault.first.is_loss for _, fault in listed)
    yield Lines((closing_line(summaries, kinds),), "loss" if has_loss else "plain")
    if unseen := unseen_lines(summaries, _MOST_BRIEFLY - 1 if detail == "brief" else MOST_NOTES):
        yield Lines(tuple(unseen), "quiet")


def fault_blocks(results: Results, summaries: Sequence[RunSummary], listed: Listed, detail: Detail) -> Iterator[Block]:
    labels = {run: f"[{label}] " if len(summaries) > 1 else "" for run, label in run_labels(summaries).items()}
    examples, losses = _Examples(results), list[str]()
    room = len(listed) if detail == "all" else _MOST_IN_FULL
    for (run, fault), *alike in _by_origin(listed, apart=detail in ("page", "all")):
        if room and (fault.counts or detail == "all"):
            room -= 1
            yield Heading(fault_sentence(fault, run, labels[run.info.id]), "loss" if fault.first.is_loss else "note")
            every = detail == "all" or (detail == "page" and len(run.outcomes) <= _EVERY_DIFF_UP_TO)
            shown = [(fault.first, None)] if detail == "brief" else examples.of(run, fault, every=every)
            also = _listed([f"Also there: {each.sentence(len(run.outcomes))}" for _, each in alike], "brief")
            yield from _explained(shown, fault_weight(fault, run), also, whole=detail != "examples")
        elif fault.counts:
            losses += (_fault_line(*each, labels) for each in ((run, fault), *alike))
    if losses:
        yield Lines(_listed(losses, detail), "loss")
    notes = [(run, fault) for run, fault in listed if not fault.counts]
    if detail != "all" and (lines := _note_lines(notes, labels, detail)):
        yield Lines(lines, "note")


def _by_origin(listed: Listed, *, apart: bool) -> Iterable[Listed]:
    """One slice in a helper may cut for several steps, and has one fix. A fault that was measured stands alone."""
    groups: dict[Hashable, list[tuple[RunSummary, RunFault]]] = {}
    for place, (run, fault) in enumerate(listed):
        groups.setdefault(place if apart or fault.cost else fault.origin, []).append((run, fault))
    return groups.values()


def _fault_line(run: RunSummary, fault: RunFault, labels: Mapping[str, str]) -> str:
    first, weight = fault.first, fault_weight(fault, run)
    place = f", at {short_source(first.source)}" if first.source and first.basis == "observed" else ""
    return f"{fault_sentence(fault, run, labels[run.info.id])}{place}{f'. {weight}' if weight else ''}"


def _note_lines(notes: Listed, labels: Mapping[str, str], detail: Detail) -> tuple[str, ...]:
    """The user's instructions that a summary left out come first. All that else was left out shares the last line."""
    quoted, others, omissions = list[str](), list[str](), []
    for run, fault in notes:
        if fault.first.accepted is not None:
            others += [_fault_line(run, fault, labels)] * (detail != "brief")
        elif fault.first.kind != "omitted" or fault.cost:
            others.append(_fault_line(run, fault, labels))
        elif len(fault.first.instructions) != fault.first.amount:
            omissions.append((run, fault))
        if fault.first.accepted is None:
            quoted += _instruction_lines(run, fault, labels[run.info.id])
    last = [_omissions_line(omissions, labels)] if omissions else []
    return *_listed([*quoted, *others], detail, spare=len(last)), *last


def _instruction_lines(run: RunSummary, fault: RunFault, label: str) -> Iterator[str]:
    for text, (traces, source) in sorted(fault.totals.instructions.items(), key=lambda pair: -pair[1][0]):
        where = f" on {counted(traces, 'task' if fault.first.task else 'trace')}" if len(run.outcomes) > 1 else ""
        where += f", at {short_source(source)}" if source else ""
        yield f'· note (omitted) {label}{fault.boundary}: the instruction "{text}" is left out{where}'


def _omissions_line(omissions: Listed, labels: Mapping[str, str]) -> str:
    """Every summary leaves something out, so a line for each would bury the other notes."""
    if len(omissions) == 1:
        return _fault_line(*omissions[0], labels)
    steps = list(dict.fromkeys(fault.first.step or fault.boundary for _, fault in omissions))
    count = counted(sum(fault.totals.findings for _, fault in omissions), "rewording")
    return f"· note (omitted) {count} by {some_of(steps, 4)} left out facts; `check --all` shows them"


def _explained(shown: Sequence[Example], weight: str, also: Sequence[str], *, whole: bool) -> Iterator[Block]:
    for place, (finding, handoff) in enumerate(shown):
        yield Lines((*([weight] if weight and not place else []), *explanation(finding), *also))
        if handoff and (diff := diff_block(finding, handoff, whole=whole)):
            yield diff


def _listed(lines: list[str], detail: Detail, spare: int = 0) -> tuple[str, ...]:
    most = (_MOST_BRIEFLY if detail == "brief" else MOST_NOTES + 1) - spare
    if detail in ("page", "all") or len(lines) <= most:
        return tuple(lines)
    return *lines[: most - 1], f"… and {len(lines) - most + 1:,} more; `check --all` shows them"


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


def explanation(finding: Finding) -> Iterator[str]:
    yield f"{f'{finding.task}: ' if finding.task else ''}{finding.message}"
    yield from (f'Instruction left out: "{text}"' for text in finding.instructions if text not in finding.message)
    if finding.fix:
        yield f"Fix: {finding.fix}"
    yield from place_lines(finding.source, finding.code)
