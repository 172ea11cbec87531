"""A handoff at each of its hops."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from handoff_trace.model.findings import Analysis, Fact, Finding, Handoff, Write
from handoff_trace.model.ledger import Hop
from handoff_trace.model.payloads import holds, size
from handoff_trace.model.trace import Call, Step
from handoff_trace.phrases import counted
from handoff_trace.results.keywords import lost_keywords
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown
from handoff_tui.viewer.layout.lines import Line, label
from handoff_tui.viewer.layout.stacking import GAP, Layout, Margin, Stack, heading, spaced
from handoff_tui.viewer.layout.wrapping import Wrapped, paragraph
from handoff_tui.viewer.pages.code import Code
from handoff_tui.viewer.pages.marks import producers_of
from handoff_tui.viewer.pages.payload_diff import nothing_arrived, payload_diff
from handoff_tui.viewer.pages.prompt import call_layout, call_text
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.pages.values import INDENT, keyword_pattern, picked_out, spelled, value_layout
from handoff_tui.wording import fraction, number

# After these the value that was seen is another step's, and no edit of the one that was produced.
_REPLACING = ("merge_lost", "overwritten")


@dataclass(frozen=True, slots=True)
class HandoffInTrace:
    """A handoff in its trace."""

    analysis: Analysis
    handoff: Handoff

    @property
    def call(self) -> Call | None:
        """The LLM call that the value was meant for."""
        trace = self.analysis.trace
        if isinstance(call := trace.by_id.get(self.handoff.call_id or ""), Call):
            return call
        step = trace.by_id.get(self.handoff.consumer_id or "")
        return next(iter(trace.calls_of(step)), None) if isinstance(step, Step) else None

    @property
    def held_back(self) -> bool:
        broken = any(finding.kind == "contract_violation" for finding in self.handoff.findings)
        return broken and self.handoff.seen is UNRECORDED

    @property
    def findings(self) -> list[Finding]:
        """Losses first."""
        return sorted(self.handoff.findings, key=lambda finding: not finding.is_loss)

    @property
    def code(self) -> Code | None:
        ran_ns = self.analysis.trace.root.start_ns
        found = (Code(f.source, ran_ns, f.code, f.expression) for f in self.findings if f.source)
        return next(found, Code(self.handoff.source, ran_ns) if self.handoff.source else None)

    @property
    def hops(self) -> list[Hop]:
        """Those with something to show. Two equal sides are compared only where nothing changed at any hop."""
        handoff, hops = self.handoff, list[Hop]()
        is_cut_in_prompt = handoff.prompted is not UNRECORDED and handoff.prompted != handoff.seen
        if not is_cut_in_prompt or handoff.facts or handoff.produced != handoff.seen:
            hops.append("received")
        if is_cut_in_prompt and not handoff.facts:
            hops.append("prompted")
        return [*hops, "model"] if self.call and not self.held_back else hops

    def hop_of(self, finding: Finding) -> Hop:
        """The hop whose diff shows it."""
        return finding.hop if finding.hop in self.hops else self.hops[0]

    @property
    def first_hop(self) -> Hop:
        return self.hop_of(self.findings[0]) if self.findings else self.hops[0]

    def lost_answers(self) -> dict[str, list[str]]:
        return lost_keywords(self.analysis.trace.expected, self.handoff.produced, self.handoff.arrived)

    def fate(self, write: Write) -> Line:
        """What became of one writer's value."""
        own = [finding for finding in self.handoff.findings if finding.producer == write.producer]
        if own:
            mark, role = ("✗ ", "loss") if any(finding.is_loss for finding in own) else ("· ", "note")
            return [(mark, role), label(write.producer or "input", "bold"), label(f" {own[0].headline}", role)]
        name = label(write.producer or "input", "bold")
        if is_unknown(write.value) or is_unknown(self.handoff.seen):
            return [("? ", "muted"), name, (" not recorded", "muted")]
        if is_whole(write.value, self.handoff.seen):
            return [("✓ ", "good"), name, (" survived", "good")]
        return [("· ", "muted"), name, (" changed", "muted")]

    def sides(self, hop: Hop) -> tuple[Payload, Payload]:
        handoff = self.handoff
        return (handoff.seen, handoff.prompted) if hop == "prompted" else (handoff.produced, handoff.seen)

    def text(self, hop: Hop) -> str:
        if hop == "model" and self.call:
            return call_text(self.call)
        before, after = map(spelled, self.sides(hop))
        return f"--- {'received' if hop == 'prompted' else 'produced'}\n{before}\n\n+++ {hop}\n{after}\n"


def is_whole(value: Payload, seen: Payload) -> bool:
    """Also where a merge set its items or fields among others."""
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return holds(seen, value) or (bool(members) and all(is_whole(member, seen) for member in members))


def hop_layout(shown: HandoffInTrace, hop: Hop, sides: Sides) -> Layout:
    handoff, width = shown.handoff, sides.width
    if hop == "model" and (call := shown.call):
        return spaced(
            [
                paragraph(_reading(call), width, "loss" if call.overflow else "muted"),
                call_layout(shown.analysis, call, width),
            ]
        )
    words = (word for words in shown.lost_answers().values() for word in words)
    sides = replace(sides, keywords=keyword_pattern(words))
    if handoff.facts:
        return _rewording_layout(handoff, sides)
    consumer = handoff.consumer or "the output"
    if hop == "prompted":
        had = ("received by", consumer) if "received" in shown.hops else ("produced by", producers_of(handoff))
        titles = _titles((*had, handoff.seen), ("in the prompt of", consumer, handoff.prompted), sides)
        return Stack([titles, payload_diff(handoff.seen, handoff.prompted, sides)])
    return spaced(list(_writes(shown, consumer, sides)))


def _writes(shown: HandoffInTrace, consumer: str, sides: Sides) -> Iterator[Layout]:
    """Of several writers, those with a finding come first. One whose value survived needs no diff."""
    handoff, width = shown.handoff, sides.width
    if len(handoff.writes) == 1:
        yield _write(shown, handoff.writes[0], consumer, sides)
        return
    faulty, compared = {finding.producer for finding in handoff.findings}, False
    for write in sorted(handoff.writes, key=lambda write: write.producer not in faulty):
        survived = write.producer not in faulty and is_whole(write.value, handoff.seen)
        body = (
            Margin(value_layout(write.value, width - 2), INDENT) if survived else _write(shown, write, consumer, sides)
        )
        compared |= not survived
        yield Stack([heading(shown.fate(write), width), body])
    if not compared:
        title = heading([("seen by ", "muted"), label(consumer, "bold")], width)
        yield Stack([title, Margin(value_layout(handoff.seen, width - 2), INDENT)])


def _write(shown: HandoffInTrace, write: Write, consumer: str, sides: Sides) -> Layout:
    handoff = shown.handoff
    titles = _titles(
        ("produced by", write.producer or "the input", write.value), ("seen by", consumer, handoff.seen), sides
    )
    if shown.held_back:
        return Stack([titles, nothing_arrived(write.value, f"held back by the contract {handoff.boundary}", sides)])
    replaced = any(f.kind in _REPLACING and f.producer == write.producer for f in handoff.findings)
    return Stack([titles, payload_diff(write.value, handoff.seen, sides, unrelated=replaced)])


def _titles(before: tuple[str, str, Payload], after: tuple[str, str, Payload], sides: Sides) -> Layout:
    def title(sign: str, verb: str, who: str, value: Payload, width: int) -> Layout:
        line: Line = [(f"{sign if sides.unified else ' '} {verb} ", "muted"), (who, "accent bold")]
        if value is not None and (chars := size(value)) is not None:
            amount = f" · {counted(chars, 'character')}"
            line.append((amount if len(verb + who + amount) + 3 <= width else f" · {chars:,} chars", "muted"))
        return Wrapped(line, width)

    return sides.differing(lambda width: title("−", *before, width), lambda width: title("+", *after, width))


def _reading(call: Call) -> str:
    window = f" in a window of {call.context_window:,}" if call.context_window else ""
    tokens = "" if call.input_tokens is None else f": {number(call.input_tokens)} tokens{window}"
    overflow = " ✗ It did not fit, so the model read only a part." if call.overflow else ""
    return f"The whole prompt, as sent to {call.model or 'the model'}{tokens}.{overflow}"


def _rewording_layout(handoff: Handoff, sides: Sides) -> Layout:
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
