"""What the ablations of a run showed."""

from collections.abc import Sequence

from handoff_trace.results.ablation import ArmVerdict
from handoff_tui.viewer.layout.lines import Line, Styled, joined
from handoff_tui.viewer.layout.stacking import Fixed, Layout, Stack, heading
from handoff_tui.viewer.layout.wrapping import hanging
from handoff_tui.wording import fraction

_KINDS: dict[str, Styled] = {
    "matters": ("▲ matters", "note bold"),
    "harmless": ("✓ harmless", "good"),
    "inconclusive": ("? inconclusive", "muted"),
}


def verdict_mark(verdict: ArmVerdict | None) -> Line:
    return [_KINDS[verdict.kind]] if verdict else []


def verdicts_layout(verdicts: Sequence[ArmVerdict], width: int) -> Layout:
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
