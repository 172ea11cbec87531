"""A run in short: its flow, and its accuracy, tokens and time per step."""

from collections.abc import Iterator, Mapping, Sequence

from handoff_trace.results.ablation import ArmVerdict
from handoff_trace.results.flow import run_flow
from handoff_trace.results.prices import Price
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.results.totals import StepSummary
from handoff_tui.reports.faults import closing_line, unseen_lines
from handoff_tui.reports.summary import run_remarks
from handoff_tui.viewer.layout.columns import Column, table
from handoff_tui.viewer.layout.lines import Line, bar, joined, label
from handoff_tui.viewer.layout.stacking import Layout, Stack, spaced
from handoff_tui.viewer.layout.wrapping import hanging, paragraph
from handoff_tui.viewer.pages.flow import flow_layout
from handoff_tui.viewer.pages.marks import known_losses
from handoff_tui.viewer.pages.report import sentence
from handoff_tui.viewer.pages.verdicts import verdict_mark, verdicts_layout
from handoff_tui.wording import UNKNOWN, counted, duration, fraction, number

# In lines.
TALLEST_FLOW = 9
_STEP_COLUMNS = (
    Column("step", 0, least=10),
    Column("fields right", 0),
    Column("tokens", 0),
    Column("time, p50", 0),
    Column("p95", 0, right=True, optional=3),
    Column("runs", 0, right=True, optional=2),
    Column("verdict", 0, optional=1),
)


def totals(run: RunSummary) -> Line:
    if (losses := known_losses(run)) is None:
        parts: list[Line] = [[("nothing compared", "note")]]
    else:
        parts = [[(f"✗ {counted(losses, 'loss', 'losses')}", "loss bold") if losses else ("✓ no losses", "good")]]
    if run.fields_total:
        parts.append([(fraction(run.fields_correct, run.fields_total), "bold"), (" fields right", "muted")])
    if run.failed:
        parts.append([(f"! {run.failed:,} failed", "loss")])
    if run.usage.llm_calls:
        parts.append([("tokens ", "muted"), (number(run.usage.tokens), "bold")])
    parts.append([("p50 ", "muted"), (duration(run.latency.p50), "bold")])
    return joined([*parts, [label(run.model, "muted")] if run.model else []])


def coverage(run: RunSummary, width: int) -> Layout:
    """How much was compared, and what was not seen."""
    if not run.outcomes:
        return paragraph("It has no traces yet.", width, "muted")
    if not run.has_payloads:
        unknown = f"No payloads were recorded, so what this run lost is unknown. {run.payload_hint or ''}"
        return paragraph(unknown.rstrip(), width, "note")
    closing = paragraph(closing_line([run]), width, "good" if known_losses(run) == 0 else "muted")
    return Stack(
        [closing, *(hanging([("? ", "note")], sentence(line, "muted"), width) for line in unseen_lines([run]))]
    )


def overview(run: RunSummary, verdicts: Sequence[ArmVerdict], prices: Mapping[str, Price], width: int) -> Layout:
    remarks = list(run_remarks(run, prices))
    if run.faults and not verdicts and not run.info.parent:
        remarks.append(f"`handoff-trace ablate {run.info.id}` measures whether the faults mattered.")
    steps = table(_STEP_COLUMNS, list(_steps(run, verdicts, width)), width)
    said = Stack(hanging([("· ", "muted")], sentence(text), width) for text in remarks)
    flow = flow_layout(run_flow(run), width, TALLEST_FLOW)
    return spaced([flow, steps, verdicts_layout(verdicts, width), Stack([coverage(run, width), said])])


def _steps(run: RunSummary, verdicts: Sequence[ArmVerdict], width: int) -> Iterator[list[Line]]:
    gauge = max(min((width - 58) // 3, 16), 4)
    most_tokens = max((step.usage.tokens or 0 for step in run.steps), default=0)
    slowest = max((step.latency.p50 or 0 for step in run.steps), default=0)

    def accuracy(step: StepSummary) -> Line:
        if step.fields_correct is None or not run.fields_total:
            return [("–", "muted")] if run.fields_total else []
        score = fraction(step.fields_correct, run.fields_total)
        return [*bar(step.fields_correct / run.fields_total, gauge, "good"), (f" {score}", "")]

    def amount(value: float | None, most: float, text: str, role: str) -> Line:
        return [(UNKNOWN, "muted")] if value is None else [*bar(value / (most or 1), gauge, role), (f" {text}", "")]

    for step in run.steps:
        tokens = amount(step.usage.tokens, most_tokens, number(step.usage.tokens), "model")
        yield [
            [label(step.name, "bold")],
            accuracy(step),
            tokens if step.usage.llm_calls else [("–", "muted")] if run.usage.llm_calls else [],
            amount(step.latency.p50, slowest, duration(step.latency.p50), "accent"),
            [(duration(step.latency.p95), "muted")],
            [(number(step.runs), "muted")],
            verdict_mark(next((v for v in verdicts if v.change == "skip" and v.step == step.name), None)),
        ]
