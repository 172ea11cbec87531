"""A rewording: the facts of its source, each kept or lost, beside what the model wrote."""

import re

from handoff_trace.model.findings import Fact, Handoff
from handoff_tui.viewer.layout.lines import label
from handoff_tui.viewer.layout.stacking import GAP, Layout, Margin, Stack
from handoff_tui.viewer.layout.wrapping import Wrapped
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.pages.values import picked_out, value_layout
from handoff_tui.wording import fraction


def rewording_layout(handoff: Handoff, sides: Sides) -> Layout:
    writer, facts = handoff.writes[0].producer or "the model", handoff.facts
    kept = f"  {fraction(sum(fact.kept for fact in facts), len(facts))} facts kept by "

    def given(width: int) -> Layout:
        title = Wrapped([(kept, "muted"), label(writer, "bold")], width)
        return Stack([title, GAP, *(_fact(fact, width, sides.keywords) for fact in facts), GAP])

    def passed_on(width: int) -> Layout:
        title = Wrapped([("  its words, as seen by ", "muted"), label(handoff.consumer or "the output", "bold")], width)
        return Stack([title, GAP, Margin(value_layout(handoff.seen, width - 2), [("  ", "")])])

    return sides.differing(given, passed_on)


def _fact(fact: Fact, width: int, keywords: re.Pattern[str] | None) -> Layout:
    if fact.kept:
        return Margin(Wrapped([(fact.text, "")], width - 2), [("✓ ", "good")])
    return Margin(Wrapped(picked_out(fact.text, "removed", keywords), width - 2), [("✗ ", "loss bold")], stop=True)
