"""A value after each step, with each change marked against the value before."""

from handoff_trace.results.history import Moment
from handoff_trace.spans.payload import UNRECORDED
from handoff_tui.viewer.layout.lines import Line
from handoff_tui.viewer.layout.stacking import Layout, Margin, Stack
from handoff_tui.viewer.layout.wrapping import hanging, paragraph
from handoff_tui.viewer.pages.marks import grade_mark
from handoff_tui.viewer.pages.payload_diff import payload_diff
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.pages.values import value_layout

_RAIL: Line = [("│ ", "faint")]


def history_layout(moments: list[Moment], width: int) -> Layout:
    if not moments:
        return paragraph("No step's payload holds this value.", width, "muted")
    return Stack(_moment(moment, width) for moment in moments)


def _moment(moment: Moment, width: int) -> Layout:
    who = moment.step or ("input" if moment.action == "given" else "result")
    title: Line = [
        (who, "bold" if moment.changed else "muted"),
        (f" {_deed(moment)}", "note" if moment.changed and moment.action == "received" else "muted"),
    ]
    if moment.correct is not None:
        mark, role = grade_mark(moment.correct)
        title.append((f"  {mark} {'right' if moment.correct else 'wrong'}", role))
    head = hanging([("● ", "accent") if moment.changed else ("○ ", "faint")], title, width)
    if not moment.changed:
        return head
    if moment.before is UNRECORDED:
        body = Margin(value_layout(moment.value, width - 4), [("  ", "")])
    else:
        body = Margin(payload_diff(moment.before, moment.value, Sides(width - 2, unified=True, collapsed=False)), [])
    return Stack([head, Margin(Stack([body, paragraph("", width)]), _RAIL, _RAIL)])


def _deed(moment: Moment) -> str:
    if moment.action == "untouched":
        return "left it alone"
    if moment.action == "given":
        return "held"
    if moment.action == "received":
        if moment.before is UNRECORDED:
            return "received"
        return f"received it changed by {moment.boundary}" if moment.boundary else "received it changed on the way"
    if moment.action == "returned":
        return "held" if moment.changed else "held the same"
    if not moment.changed:
        return f"{moment.action} the same" if moment.value is not UNRECORDED else "was graded"
    return (
        moment.action
        if moment.before is UNRECORDED
        else "changed its answer"
        if moment.action == "answered"
        else "wrote anew"
    )
