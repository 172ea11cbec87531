"""Why a handoff lost what it lost: its findings, its writers and the line of code."""

from collections.abc import Iterable, Iterator

from handoff_trace.analysis.facts import split_facts
from handoff_trace.model.findings import Finding
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Crossing
from handoff_trace.results.faults import RunFault
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.spans.payload import UNRECORDED, is_unknown
from handoff_tui.reports.faults import fault_weight
from handoff_tui.viewer.layout.lines import Line, joined
from handoff_tui.viewer.layout.stacking import Beside, Fixed, Layout, Stack, spaced
from handoff_tui.viewer.layout.wrapping import hanging, paragraph
from handoff_tui.viewer.pages.code import Code
from handoff_tui.viewer.pages.handoff import HandoffInTrace, is_whole
from handoff_tui.viewer.pages.marks import severity_mark
from handoff_tui.viewer.pages.values import labelled, sentence
from handoff_tui.wording import short_source

# From this width the code stands beside the reason.
_ROOMY = 120


def reasons(shown: HandoffInTrace, width: int, effect: str = "") -> Layout:
    """`effect` is what undoing its fault did."""
    findings, code = shown.findings, shown.code
    half = (width - 3) // 2
    beside = code.layout(half, around=3) if code and width >= _ROOMY else Fixed()
    room = half if beside.height else width
    first, *others = [_finding(finding, room) for finding in findings] or [_intact(shown, room)]
    facts = labelled(_facts(shown, effect), room)
    if beside.height:
        return Beside(Stack([first, facts, *others]), beside, half)
    return Stack([first, code.layout(width, around=1) if code else Fixed(), facts, *others])


def fault_code(fault: RunFault, run: RunSummary) -> Code | None:
    first = fault.first
    return Code(first.source, run.info.start_ns, first.code, first.expression) if first.source else None


def fault_layout(fault: RunFault, run: RunSummary, width: int) -> Layout:
    first, code, weight = fault.first, fault_code(fault, run), fault_weight(fault, run)
    said = Stack([_finding(first, width), paragraph(weight, width, "note") if weight else Fixed()])
    where = Stack([paragraph(short_source(code.source), width, "accent"), code.layout(width, 2)]) if code else Fixed()
    return spaced([said, where, labelled([("Fix", sentence(first.fix) if first.fix else [])], width)])


def lost_facts(findings: Iterable[Finding]) -> list[str]:
    """What `why` can follow of them."""
    return list(dict.fromkeys(fact for finding in findings for fact in split_facts(finding.lost or "")))


def _finding(finding: Finding, width: int) -> Layout:
    accepted = "" if finding.accepted is None else f" Accepted: {finding.accepted}"
    return hanging([severity_mark(finding.is_loss)], [*sentence(finding.message, "bold"), (accepted, "note")], width)


def _intact(shown: HandoffInTrace, width: int) -> Layout:
    if shown.handoff.facts:
        return paragraph("✓ Reworded, with every fact kept.", width, "good")
    arrived, values = shown.handoff.arrived, [write.value for write in shown.handoff.writes]
    if not values or any(map(is_unknown, (arrived, *values))):
        return paragraph("? One side was not recorded, so what was lost is unknown.", width, "muted")
    if all(is_whole(value, arrived) for value in values):
        return paragraph("✓ Arrived whole.", width, "good")
    part = "Not all of it arrived unchanged" if arrived else "None of it arrived"
    return paragraph(f"{part}. This run alone does not show that more was meant to.", width, "muted")


def _facts(shown: HandoffInTrace, effect: str) -> Iterator[tuple[str, Line]]:
    handoff = shown.handoff
    if fixes := dict.fromkeys(finding.fix for finding in shown.findings if finding.fix):
        yield "Fix", sentence("\n".join(fixes))
    if effect:
        yield "Effect", [(effect, "note")]
    if lost := shown.lost_answers():
        answers: list[Line] = [[(words[0], "keyword"), (f" for {field}", "muted")] for field, words in lost.items()]
        yield "Needed", joined(answers, (", ", "muted"))
    if len(handoff.writes) > 1:
        yield "Writers", joined([shown.fate(write) for write in handoff.writes], ("\n", ""))
    crossing = shown.analysis.trace.by_id.get(handoff.id)
    if isinstance(crossing, Crossing) and crossing.reference is not UNRECORDED:
        yield "Reference", [(as_text(crossing.reference), "accent"), (" crossed, and was followed", "muted")]
    if handoff.boundary and not shown.code:
        yield "Through", [(handoff.boundary, "")]
