"""Two runs: their totals, and their tasks paired, those with a flipped field first."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from handoff_trace.results.comparison import Comparison, Flip
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.summary import RunSummary
from handoff_tui.reports.summary import comparison_lines, keyword_crossed, run_labels
from handoff_tui.viewer.layout.columns import Column, fitted, table
from handoff_tui.viewer.layout.lines import Line, bar, label
from handoff_tui.viewer.layout.stacking import Layout, spaced
from handoff_tui.viewer.layout.wrapping import paragraph
from handoff_tui.viewer.pages.marks import losses_mark, run_status
from handoff_tui.wording import duration, fraction, number

_TOTALS = (
    Column("run", 0, least=10),
    Column("fields right", 0),
    Column("calls", 0, True, optional=2),
    Column("tokens", 0, True),
    Column("p50", 0, True),
    Column("losses", 0, True),
    Column("status", 0, least=8),
    Column("model", 0, optional=1),
)
_PAIRS = (
    Column("task", 0, least=20),
    Column("change", 0),
    Column("field", 0, least=12),
    Column("by step", 0, least=10),
    Column("keyword crossed?", 0, least=16, optional=1),
    Column("handoff", 0, optional=3),
    Column("fields right", 0, optional=2),
)


@dataclass(frozen=True, slots=True)
class PairRow:
    baseline: Outcome
    candidate: Outcome
    flip: Flip | None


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
            losses_mark(run.losses),
            run_status(run.info),
            [label(run.model, "muted")] if run.model else [],
        ]

    return spaced(
        [table(_TOTALS, list(map(cells, runs)), width), paragraph(" ".join(comparison_lines(comparison)), width)]
    )


def pair_rows(comparison: Comparison) -> list[PairRow]:
    """Traces without a task are paired by name, in order."""
    before, after = _by_occurrence(comparison.baseline), _by_occurrence(comparison.candidate)
    traces = {outcome.trace_id: outcome for outcome in (*before.values(), *after.values())}
    rows = [PairRow(traces[flip.baseline_trace], traces[flip.candidate_trace], flip) for flip in comparison.flips]
    flipped = {row.candidate.trace_id for row in rows}
    rest = (PairRow(before[key], outcome, None) for key, outcome in after.items() if key in before)
    return [*rows, *(row for row in rest if row.candidate.trace_id not in flipped)]


def pair_columns(rows: list[PairRow]) -> list[Column]:
    return fitted(_PAIRS, list(map(pair_cells, rows[:1000])))


def pair_cells(row: PairRow) -> list[Line]:
    graded = row.baseline.scores and row.candidate.scores
    scores = " → ".join(fraction(side.fields_correct, len(side.scores)) for side in (row.baseline, row.candidate))
    right: Line = [(scores, "muted")] if graded else []
    if (flip := row.flip) is None:
        return [[label(row.candidate.label)], [("= same", "muted")] if graded else [], [], [], [], [], right]
    return [
        [label(flip.task, "bold")],
        [("▲ fixed", "good") if flip.change == "fixed" else ("▼ broken", "loss")],
        [label(flip.field)],
        [label(flip.step or "–")],
        [(keyword_crossed(flip), "muted")],
        [label(flip.handoff or "–", "muted")],
        right,
    ]


def _by_occurrence(run: RunSummary) -> dict[Hashable, Outcome]:
    seen: Counter[str] = Counter()
    outcomes: dict[Hashable, Outcome] = {}
    for outcome in run.outcomes:
        seen[outcome.label] += 1
        outcomes[outcome.label, seen[outcome.label]] = outcome
    return outcomes
