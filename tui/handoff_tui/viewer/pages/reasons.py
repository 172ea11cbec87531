"""Why a handoff lost what it lost: its findings, its writers and the line of code."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from handoff_trace.analysis.facts import split_facts
from handoff_trace.analysis.match import survival
from handoff_trace.model.findings import Finding
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Crossing, Trace
from handoff_trace.results.faults import RunFault
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.spans.payload import UNRECORDED
from handoff_tui.reports.faults import fault_weight
from handoff_tui.viewer.layout.lines import Line, joined
from handoff_tui.viewer.layout.stacking import Fixed, Layout, Stack, spaced
from handoff_tui.viewer.layout.wrapping import Wrapped, hanging, paragraph
from handoff_tui.viewer.pages.handoff import HandoffInTrace
from handoff_tui.viewer.pages.marks import severity_mark
from handoff_tui.viewer.pages.report import sentence
from handoff_tui.viewer.pages.values import labelled
from handoff_tui.wording import percent, short_source

_LARGEST_SOURCE = 2**21
_ROOMY = 70


def reasons(shown: HandoffInTrace, width: int, cost: str = "") -> Layout:
    """A narrow pane is a tall one, so there the parts are set apart. `cost` is what undoing its fault did."""
    handoff = shown.handoff
    findings = sorted(handoff.findings, key=lambda finding: not finding.is_loss)
    parts = [_finding(finding, width) for finding in findings] or [_intact(shown, width)]
    facts = list(_facts(shown, findings, ", " if width >= _ROOMY else "\n", cost))
    if width >= _ROOMY:
        return Stack([parts[0], labelled(facts, width), *parts[1:]])
    titled = (Stack([paragraph(title, width, "muted"), hanging([], line, width)]) for title, line in facts)
    return spaced([parts[0], *titled, *parts[1:]])


def fault_layout(fault: RunFault, run: RunSummary, width: int) -> Layout:
    first = fault.first
    rows: list[tuple[str, Line]] = [
        ("Fix", sentence(first.fix) if first.fix else []),
        ("Source", [(short_source(first.source), "accent")] if first.source else []),
        ("Example", [(first.task, "")] if first.task else []),
    ]
    weight = fault_weight(fault, run)
    said = Stack([_finding(first, width), paragraph(weight, width, "note") if weight else Fixed()])
    return spaced(
        [said, labelled(rows, width), paragraph("Enter opens its diff. w follows what it lost.", width, "muted")]
    )


def lost_facts(findings: Iterable[Finding]) -> list[str]:
    """What `why` can follow of them."""
    return list(dict.fromkeys(fact for finding in findings for fact in split_facts(finding.lost or "")))


def source_place(source: str) -> tuple[Path, int] | None:
    """The file and line of a "file:line", if the file is Python source on this machine."""
    name, _, line = source.rpartition(":")
    path = Path(name)
    try:
        # An imported trace can name any path, and asking about a network share would contact its host.
        if line.isdecimal() and path.suffix == ".py" and not name.startswith(("//", "\\\\")) and path.is_file():
            return path, int(line)
    except (OSError, ValueError):
        pass
    return None


def _finding(finding: Finding, width: int) -> Layout:
    role = "loss" if finding.is_loss else "note"
    title: Line = [
        (f"{finding.key} " if finding.key else "", "bold"),
        (finding.headline, f"{role} bold"),
        (f"  {finding.kind}", "muted"),
    ]
    layouts = [hanging([severity_mark(finding.is_loss)], title, width), Wrapped(sentence(finding.message), width)]
    if finding.accepted is not None:
        layouts.append(paragraph(f"Accepted: {finding.accepted}", width, "note"))
    return Stack(layouts)


def _intact(shown: HandoffInTrace, width: int) -> Layout:
    if shown.handoff.facts:
        return paragraph("✓ Reworded, with every fact kept.", width, "good")
    shares = [survival(write.value, shown.handoff.arrived) for write in shown.handoff.writes]
    if not shares or None in shares:
        return paragraph("? A side of this handoff was not recorded, so what it lost is unknown.", width, "muted")
    least = min(share for share in shares if share is not None)
    verdict = "Arrived whole." if least == 1 else f"No finding; {percent(least)} arrived unchanged."
    return paragraph(f"✓ {verdict}", width, "good")


def _facts(shown: HandoffInTrace, findings: list[Finding], between: str, cost: str) -> Iterator[tuple[str, Line]]:
    handoff, trace = shown.handoff, shown.analysis.trace
    if fixes := dict.fromkeys(finding.fix for finding in findings if finding.fix):
        yield "Fix", sentence("\n".join(fixes))
    if cost:
        yield "Cost", [(cost, "note")]
    if lost := shown.lost_answers():
        answers: list[Line] = [[(f"{field} ", ""), (words[0], "keyword")] for field, words in lost.items()]
        yield "Keywords lost", joined(answers, (between, "muted"))
    if len(handoff.writes) > 1:
        yield "Writers", joined([shown.fate(write) for write in handoff.writes], ("\n", ""))
    crossing = trace.by_id.get(handoff.id)
    if isinstance(crossing, Crossing) and crossing.reference is not UNRECORDED:
        yield "Reference", [(as_text(crossing.reference), "accent"), (" crossed, and was followed", "muted")]
    sources = dict.fromkeys(finding.source for finding in findings if finding.source) or [handoff.source]
    for source in filter(None, sources):
        boundary = f" · {handoff.boundary}" if handoff.boundary and source == handoff.source else ""
        yield "Source", [(short_source(source), "accent"), (boundary, "muted"), *_code(source, trace)]
    if handoff.boundary and not any(sources):
        yield "Boundary", [(handoff.boundary, "")]
    if handoff.inferred:
        yield "Inferred", [("from the steps' data; the program did not declare this handoff", "muted")]


def _code(source: str, trace: Trace) -> Line:
    if (place := source_place(source)) is None:
        return []
    path, line = place
    try:
        status = path.stat()
        if status.st_mtime_ns > trace.root.start_ns:
            return [(" (edited since this run)", "muted")]
        if status.st_size > _LARGEST_SOURCE or line < 1:
            return []
        with path.open(encoding="utf-8", errors="replace") as file:
            code = next(islice(file, min(line, _LARGEST_SOURCE) - 1, None), "").strip()
    except OSError:
        return []
    return [(f"\n{code}", "model")] if code else []
