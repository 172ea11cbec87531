"""Two runs: their totals, their faults, and their tasks paired, those that changed first."""

from dataclasses import dataclass

from handoff_trace.results.comparison import Comparison, Flip
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.comparison import change_lines, comparison_lines, keyword_crossed
from handoff_tui.reports.faults import run_labels
from handoff_tui.viewer.layout.columns import Column, fitted, table
from handoff_tui.viewer.layout.lines import Line, bar, label
from handoff_tui.viewer.layout.stacking import Layout, Stack, spaced
from handoff_tui.viewer.layout.wrapping import hanging, paragraph
from handoff_tui.viewer.pages.marks import known_losses, losses_mark, run_status
from handoff_tui.wording import duration, fraction, number

_TOTALS = (
    Column("run", 0, least=10),
    Column("fields right", 0),
    Column("calls", 0, True, optional=2),
    Column("tokens", 0, True),
    Column("time", 0, True),
    Column("losses", 0, True),
    Column("status", 0, least=8),
    Column("model", 0, optional=1),
)
_CHANGE_ROLES = {"✗": "loss", "✓": "good", "=": "muted", "?": "muted"}
_PAIRS = (
    Column("task", 0, least=20),
    Column("change", 0),
    Column("field", 0, least=12),
    Column("by step", 0, least=10),
    Column("keyword crossed?", 0, least=16, optional=1),
    Column("between", 0, optional=3),
    Column("fields right", 0, optional=2),
    Column("losses", 0, optional=2),
)


@dataclass(frozen=True, slots=True)
class PairRow:
    baseline: Outcome
    candidate: Outcome
    flip: Flip | None

    @property
    def name(self) -> str:
        return self.candidate.task or " ".join(self.candidate.input.split()) or self.candidate.label


def totals_layout(comparison: Comparison, width: int) -> Layout:
    runs = comparison.baseline, comparison.candidate
    names = run_labels(runs)

    def cells(run: RunSummary) -> list[Line]:
        share = (run.fields_correct or 0) / run.fields_total if run.fields_total else None
        return [
            [label(names[run.info.id], "bold")],
            []
            if share is None
            else [
                *bar(share, 8 if width < 100 else 20, "good"),
                (f" {fraction(run.fields_correct, run.fields_total)}", ""),
            ],
            [(number(run.usage.llm_calls), "")],
            [(number(run.usage.tokens), "")],
            [(duration(run.latency.p50), "")],
            losses_mark(known_losses(run)),
            run_status(run.info),
            [label(run.model, "muted")] if run.model else [],
        ]

    changes = Stack(_change(line, width) for line in change_lines(comparison))
    said = paragraph(" ".join(comparison_lines(comparison)), width)
    return spaced([table(_TOTALS, list(map(cells, runs)), width), changes, said])


def _change(line: str, width: int) -> Layout:
    if role := _CHANGE_ROLES.get(line[0]):
        return hanging([(line[:2], f"{role} bold")], [(line[2:], role)], width)
    return paragraph(line, width, "muted")


def pair_rows(comparison: Comparison) -> list[PairRow]:
    traces = {
        outcome.trace_id: outcome for run in (comparison.baseline, comparison.candidate) for outcome in run.graded
    }
    rows = [PairRow(traces[flip.baseline_trace], traces[flip.candidate_trace], flip) for flip in comparison.flips]
    flipped = {row.candidate.trace_id for row in rows}
    rest = (PairRow(before, after, None) for before, after in comparison.pairs if after.trace_id not in flipped)
    return [*rows, *sorted(rest, key=lambda row: row.baseline.answer == row.candidate.answer)]


def pair_columns(rows: list[PairRow]) -> list[Column]:
    return fitted(_PAIRS, list(map(pair_cells, rows[:1000])))


def pair_cells(row: PairRow) -> list[Line]:
    graded = row.baseline.scores and row.candidate.scores
    scores = " → ".join(fraction(side.fields_correct, len(side.scores)) for side in (row.baseline, row.candidate))
    right: Line = [(scores, "muted")] if graded else []
    counts = (sum(finding.is_loss for finding in side.findings) for side in (row.baseline, row.candidate))
    losses: Line = [(" → ".join(map(number, counts)), "muted")]
    if (flip := row.flip) is None:
        is_same = graded or row.baseline.answer == row.candidate.answer
        change: Line = [("= same", "muted") if is_same else ("≠ other answer", "note")]
        return [[label(row.name)], change, [], [], [], [], right, losses]
    return [
        [label(flip.task, "bold")],
        [("▲ fixed", "good") if flip.change == "fixed" else ("▼ broken", "loss")],
        [label(flip.field)],
        [label(flip.step or "–")],
        [(keyword_crossed(flip), "muted")],
        [label(flip.handoff or "–", "muted")],
        right,
        losses,
    ]
