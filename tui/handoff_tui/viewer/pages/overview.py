"""A run in short: its totals, what was not seen, and its accuracy, tokens and time per step."""

from collections.abc import Iterator, Sequence

from handoff_trace.phrases import counted
from handoff_trace.results.ablation import ArmVerdict
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.results.settings import Settings
from handoff_trace.results.totals import StepSummary
from handoff_trace.results.usage import cost
from handoff_tui.reports.faults import closing_line, unseen_lines
from handoff_tui.reports.summary import run_remarks
from handoff_tui.viewer.layout.columns import Column, table
from handoff_tui.viewer.layout.lines import Line, Styled, bar, joined, label
from handoff_tui.viewer.layout.stacking import Fixed, Layout, Stack, heading, spaced
from handoff_tui.viewer.layout.wrapping import hanging, paragraph
from handoff_tui.viewer.pages.marks import known_losses
from handoff_tui.viewer.pages.values import sentence
from handoff_tui.wording import UNKNOWN, duration, fraction, money, number

_KINDS: dict[str, Styled] = {
    "matters": ("▲ matters", "note bold"),
    "harmless": ("✓ harmless", "good"),
    "inconclusive": ("? inconclusive", "muted"),
}

_STEP_COLUMNS = (
    Column("step", 0, least=10),
    Column("fields right", 0),
    Column("tokens", 0),
    Column("median time", 0),
    Column("p95", 0, right=True, optional=3),
    Column("runs", 0, right=True, optional=2),
    Column("verdict", 0, optional=1),
)


def totals(run: RunSummary, settings: Settings) -> Line:
    if (losses := known_losses(run)) is None:
        parts: list[Line] = [[("nothing compared", "note")]]
    elif losses:
        parts = [[(f"✗ {counted(losses, 'loss', 'losses')}", "loss bold")]]
    else:
        parts = [[("✓ no losses", "good") if run.is_all_seen else ("no loss found", "note")]]
    if run.fields_total:
        parts.append([(fraction(run.fields_correct, run.fields_total), "bold"), (" fields right", "muted")])
    if run.failed:
        parts.append([(f"! {run.failed:,} failed", "loss")])
    if run.usage.llm_calls:
        parts.append([("tokens ", "muted"), (number(run.usage.tokens), "bold")])
    if run.usage.llm_calls and settings.prices:
        parts.append(
            [("cost ", "muted"), label(money(cost(run.usage_by_model, settings.prices), settings.currency), "bold")]
        )
    parts.append([("median time " if len(run.outcomes) > 1 else "time ", "muted"), (duration(run.latency.p50), "bold")])
    return joined([*parts, [label(run.model, "muted")] if run.model else []])


def coverage(run: RunSummary, width: int) -> Layout:
    """How much was compared, and what was not seen."""
    if not run.outcomes:
        return paragraph("It has no traces yet.", width, "muted")
    if not run.has_payloads:
        unknown = f"No payloads were recorded, so what this run lost is unknown. {run.payload_hint or ''}"
        return paragraph(unknown.rstrip(), width, "note")
    is_clean = known_losses(run) == 0 and run.is_all_seen
    closing = Fixed() if run.losses else paragraph(closing_line([run]), width, "good" if is_clean else "muted")
    return Stack(
        [closing, *(hanging([("? ", "note")], sentence(each, "muted"), width) for each in unseen_lines([run]))]
    )


def overview(run: RunSummary, verdicts: Sequence[ArmVerdict], settings: Settings, width: int) -> Layout:
    remarks = list(run_remarks(run, settings.prices, settings.currency))
    # Only what `exec` or `run` started can be run again.
    if run.faults and not verdicts and not run.info.parent and (run.info.command or "grader" in run.info.settings):
        remarks.append(f"`handoff-trace ablate {run.info.id}` measures whether what was lost mattered.")
    steps = table(_STEP_COLUMNS, list(_steps(run, verdicts, width)), width)
    said = Stack(hanging([("· ", "muted")], sentence(text), width) for text in remarks)
    return spaced([steps, _verdicts_layout(verdicts, width), Stack([coverage(run, width), said])])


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
            [(duration(step.latency.p95), "muted")] if step.runs > 1 else [],
            [(number(step.runs), "muted")],
            _verdict_mark(next((v for v in verdicts if v.change == "skip" and v.step == step.name), None)),
        ]


def _verdict_mark(verdict: ArmVerdict | None) -> Line:
    return [_KINDS[verdict.kind]] if verdict else []


def _verdicts_layout(verdicts: Sequence[ArmVerdict], width: int) -> Layout:
    if not verdicts:
        return Fixed()
    return Stack([heading([("Did it matter?", "bold")], width), *(_verdict(verdict, width) for verdict in verdicts)])


def _verdict(verdict: ArmVerdict, width: int) -> Layout:
    figures: list[Line] = [[(verdict.title, "bold")], [(fraction(verdict.fields_correct, verdict.fields_total), "")]]
    if verdict.gain is not None and verdict.interval:
        low, high = 100 * verdict.interval.low, 100 * verdict.interval.high
        figures.append([(f"{100 * verdict.gain:+.0f} points ({low:+.0f} to {high:+.0f})", "")])
    for ratio, what in ((verdict.tokens, "tokens"), (verdict.time, "time")):
        figures.append([] if ratio is None else [(f"{ratio:.2f}× {what}", "muted")])
    mark, role = _KINDS[verdict.kind]
    said = " ".join([f"{verdict.effect[:1].upper()}{verdict.effect[1:]}.", *verdict.warnings])
    return hanging([(f"{mark:<16}", role)], [*joined(figures), (f"\n{said}", "muted")], width)
