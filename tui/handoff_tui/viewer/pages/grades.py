"""Answers against what was expected of them."""

from collections.abc import Mapping, Sequence

from handoff_trace.model.faults import Fault, faults_of
from handoff_trace.results.outcome import Outcome
from handoff_trace.spans.score import Score
from handoff_tui.viewer.layout.lines import Line
from handoff_tui.viewer.layout.stacking import Layout, Stack, spaced
from handoff_tui.viewer.layout.wrapping import hanging, paragraph
from handoff_tui.viewer.pages.marks import grade_mark, severity_mark
from handoff_tui.viewer.pages.values import labelled, sentence


def grades_layout(scores: Sequence[Score], expected: Mapping[str, Sequence[str]], width: int) -> Layout:
    return Stack(_grade(score, expected.get(score.name, ()), width) for score in scores)


def outcome_layout(outcome: Outcome, width: int) -> Layout:
    """A task in short: its error, its answers and its findings."""
    answer: Line = [(outcome.answer, "")] if outcome.answer and not any(s.answer for s in outcome.scores) else []
    parts = [
        labelled([("input", [(outcome.input, "")] * bool(outcome.input)), ("answer", answer)], width),
        Stack([hanging([("! ", "loss bold")], [(outcome.error, "loss")], width)] if outcome.error else []),
        grades_layout(outcome.scores, outcome.expected, width),
        Stack(_fault(fault, width) for fault in faults_of(outcome.findings)),
    ]
    why = " w follows the expected values."
    return spaced([*parts, paragraph("Enter opens the trace." + why * bool(outcome.expected), width, "muted")])


def _fault(fault: Fault, width: int) -> Layout:
    first, others = fault.first, len(fault.findings) - 1
    said = sentence(first.message, "" if first.is_loss else "muted")
    said.append((f" And {others:,} more like it." * bool(others), "muted"))
    return hanging([severity_mark(first.is_loss)], said, width)


def _grade(score: Score, keywords: Sequence[str], width: int) -> Layout:
    answer = score.answer or ("–" if score.value in (0, 1) else f"{score.value:g}")
    line: Line = [(f"{score.name}: ", "accent"), (answer, ""), *((f"  [{flag}]", "note") for flag in score.flags)]
    if not score.correct and (why := score.explanation or (keywords and f"expected {' or '.join(keywords)}")):
        line.append((f"\n{why}", "muted"))
    return hanging([grade_mark(score.correct), (" ", "")], line, width)
