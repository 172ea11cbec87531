"""The small marks and phrases that every screen spells alike. Each mark has a shape of its own, not only a colour."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from handoff_trace.model.findings import Handoff
from handoff_trace.model.trace import Node, Trace
from handoff_trace.results.run_info import RunInfo
from handoff_trace.spans.contract import ContractCheck, fields_unread
from handoff_tui.viewer.layout.lines import Line, Styled, joined, label
from handoff_tui.viewer.layout.stacking import Layout
from handoff_tui.viewer.layout.wrapping import hanging

if TYPE_CHECKING:
    from handoff_trace.results.run_summary import RunSummary

_SEQUELS = {"retried": "retried", "refused": "refused", "passed": "passed on"}
_STATUSES: dict[str, Styled] = {
    "running": ("● running", "accent"),
    "failed": ("! failed", "loss"),
    "interrupted": ("■ interrupted", "note"),
    "paused": ("‖ paused", "note"),
}


def status_mark(status: str, *, live: bool = False) -> Line:
    """Nothing for "ok". A span that is still open is running if its process is, and else was killed."""
    if status == "open":
        return [_STATUSES["running"] if live else ("■ never ended", "note")]
    return [_STATUSES[status]] if status in _STATUSES else []


def run_status(info: RunInfo) -> Line:
    status = status_mark(info.status)
    if status and info.open_step:
        status.append(label(f" in {info.open_step}", status[0][1], 24))
    elif info.status == "interrupted":
        status = [("■ stopped", "muted")]
    return joined([status, [("replayed", "model")] if info.replayed else []], (", ", "muted"))


def severity_mark(is_loss: bool) -> Styled:
    return ("✗ ", "loss bold") if is_loss else ("· ", "note bold")


def grade_mark(correct: bool) -> Styled:
    return ("✓", "good") if correct else ("✗", "loss")


def losses_mark(losses: int | None) -> Line:
    if losses is None:
        return [("unknown", "muted")]
    return [(f"✗ {losses:,}", "loss bold")] if losses else [("0", "muted")]


def known_losses(run: RunSummary) -> int | None:
    """None where nothing was compared, since that is not the same as no loss."""
    return run.losses if run.losses or run.values else None


def trace_name(trace: Trace) -> str:
    """Steps that were recorded outside any task have no one name."""
    return trace.task or (trace.root.name if len(trace.roots) == 1 else "trace")


def producers_of(handoff: Handoff) -> str:
    return ", ".join(dict.fromkeys(write.producer or "input" for write in handoff.writes)) or "input"


def value_name(handoff: Handoff) -> str:
    """Under which the list of a trace's values has it: its producer, or else its key."""
    return next((write.producer for write in handoff.writes if write.producer), None) or handoff.key or "(input)"


def route_of(handoff: Handoff) -> str:
    return f"{producers_of(handoff)} → {handoff.consumer or 'output'}"


def handoff_label(handoff: Handoff) -> Line:
    """Its ends, its key and its worst finding."""
    worst = min(handoff.findings, key=lambda finding: not finding.is_loss, default=None)
    role = "" if worst and worst.is_loss else "muted"
    line = [severity_mark(worst.is_loss) if worst else ("→ ", "faint"), label(route_of(handoff), role)]
    if handoff.key or worst:
        key = (worst and worst.key) or handoff.key
        line.append(label(f": {key}" if key else ":", role))
    if handoff.facts and not worst:
        line.append((" reworded, every fact kept", "muted"))
    if worst:
        line.append(label(f" {worst.headline}", "loss" if worst.is_loss else "note"))
    return line


def contract_mark(node: Node) -> Line:
    check = ContractCheck.read(node.span.attributes)
    if check is None:
        return []
    if check.result == "met":
        return [label(f"✓ met {check.contract}", "good")]
    role = "note" if check.result == "retried" else "loss"
    return [label(f"✗ broke {check.contract}, {_SEQUELS.get(check.result, check.result)}", role)]


def contract_lines(node: Node, width: int) -> Iterator[Layout]:
    """Each missing field and other problem, and the fields that the step was given and never read."""
    check = ContractCheck.read(node.span.attributes)
    for problem in check.problems if check else ():
        yield hanging([("missing  " if problem.missing else "invalid  ", "loss")], [(str(problem), "")], width)
    if unread := fields_unread(node.span.attributes):
        yield hanging([("unused   ", "note")], [(", ".join(unread), "")], width)
