"""A run in short: its flow, and its accuracy, tokens and time per step."""

from collections.abc import Iterator, Mapping, Sequence

from handoff_trace.results.ablation import ArmVerdict
from handoff_trace.results.flow import Flow
from handoff_trace.results.prices import Price
from handoff_trace.results.summary import RunSummary, StepSummary
from handoff_tui.reports.summary import run_remarks
from handoff_tui.viewer.layout.columns import Column, table
from handoff_tui.viewer.layout.lines import Line, bar, joined, label
from handoff_tui.viewer.layout.stacking import Layout, Stack, heading, spaced
from handoff_tui.viewer.layout.wrapping import Wrapped, hanging, paragraph
from handoff_tui.viewer.pages.flow import flow_layout
from handoff_tui.viewer.pages.handoff import HandoffInTrace, hop_layout
from handoff_tui.viewer.pages.marks import severity_mark
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.pages.verdicts import verdict_mark, verdicts_layout
from handoff_tui.viewer.session import RunFigures
from handoff_tui.wording import UNKNOWN, counted, duration, fraction, number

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
    parts: list[Line] = []
    if run.losses is None:
        parts.append([("losses unknown", "note")])
    else:
        parts.append(
            [(f"✗ {counted(run.losses, 'loss', 'losses')}", "loss bold") if run.losses else ("✓ no losses", "good")]
        )
    if run.fields_total:
        parts.append([(fraction(run.fields_correct, run.fields_total), "bold"), (" fields right", "muted")])
    if run.failed:
        parts.append([(f"! {run.failed:,} failed", "loss")])
    if run.usage.llm_calls:
        parts.append([("tokens ", "muted"), (number(run.usage.tokens), "bold")])
    parts.append([("p50 ", "muted"), (duration(run.latency.p50), "bold")])
    return joined([*parts, [label(run.model, "muted")] if run.model else []])


def no_payloads(hint: str | None) -> str:
    return f"No payloads were recorded, so what this run lost is unknown. {hint or ''}".rstrip()


def no_losses(flow: Flow, width: int) -> Layout:
    if flow.routes:
        return paragraph("✓ No losses.", width, "good")
    return paragraph("No handoff between steps was found, so there was nothing to check.", width, "muted")


def overview(
    run: RunSummary, flow: Flow, verdicts: Sequence[ArmVerdict], prices: Mapping[str, Price], width: int
) -> Layout:
    remarks = list(run_remarks(run, prices))
    if run.losses and run.graded and not verdicts and not run.info.parent:
        remarks.append(f"`handoff-trace ablate {run.info.id}` measures whether the losses mattered.")
    steps = table(_STEP_COLUMNS, list(_steps(run, verdicts, width)), width)
    said = Stack(hanging([("· ", "muted")], [(text, "")], width) for text in remarks)
    return spaced([flow_layout(flow, width), steps, verdicts_layout(verdicts, width), said])


def preview(figures: RunFigures, first_loss: HandoffInTrace | None, width: int) -> Layout:
    groups, flow = figures.digest.groups, figures.digest.flow
    findings = [
        hanging([severity_mark(is_loss)], [(group.sentence(figures.traces), "bold" if is_loss else "muted")], width)
        for group in groups
        for is_loss in [group.first.is_loss]
    ]
    if figures.losses is None:
        verdict = paragraph(no_payloads(figures.payload_hint), width, "note")
    elif figures.losses:
        verdict = Wrapped([("  Press ", "muted"), ("n", "accent bold"), (" to see what was lost.", "muted")], width)
    else:
        verdict = no_losses(flow, width)
    findings.insert(sum(group.first.is_loss for group in groups), verdict)
    parts = [Stack(findings), flow_layout(flow, width)]
    if first_loss:
        trace = first_loss.analysis.trace
        parts.append(
            heading([("The first loss", "bold"), label(f" · {trace.task or trace.root.name}", "muted")], width)
        )
        parts.append(hop_layout(first_loss, first_loss.first_hop, Sides(width)))
    return spaced(parts)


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
