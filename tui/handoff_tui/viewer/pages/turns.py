"""A turn of a conversation: what was asked, what left the context, and what was answered."""

from collections.abc import Sequence
from dataclasses import dataclass

from handoff_trace.model.answer import answer_of, input_of
from handoff_trace.model.findings import Analysis
from handoff_trace.model.trace import Message
from handoff_trace.results.prompts import PromptMakeup, prompts_over_time
from handoff_tui.viewer.layout.columns import Column
from handoff_tui.viewer.layout.lines import Line, label
from handoff_tui.viewer.layout.stacking import Layout, Stack, spaced
from handoff_tui.viewer.layout.wrapping import hanging
from handoff_tui.viewer.pages.conversation import message_layout
from handoff_tui.viewer.pages.marks import losses_mark, severity_mark
from handoff_tui.viewer.pages.prompts import context_mark, departures
from handoff_tui.viewer.pages.report import sentence
from handoff_tui.viewer.pages.values import spelled

TURN_COLUMNS = Column("turn", 0, True), Column("input", 0, least=20), Column("context", 0), Column("losses", 0, True)


@dataclass(frozen=True, slots=True)
class TurnRow:
    number: int
    analysis: Analysis
    asked: str
    prompts: list[PromptMakeup]


def turn_rows(analyses: Sequence[Analysis]) -> list[TurnRow]:
    rows = {a.trace.id: TurnRow(n, a, spelled(input_of(a.trace)), []) for n, a in enumerate(analyses, 1)}
    for prompt in prompts_over_time(analyses):
        rows[prompt.trace_id].prompts.append(prompt)
    return list(rows.values())


def turn_cells(turn: TurnRow) -> list[Line]:
    losses = sum(finding.is_loss for finding in turn.analysis.findings)
    asked = label(" ".join(turn.asked.split()))
    return [[(str(turn.number), "muted")], [asked], context_mark(turn.prompts), losses_mark(losses) if losses else []]


def turn_layout(turn: TurnRow, width: int) -> Layout:
    answer = answer_of(turn.analysis.trace)
    said = [Message("user", turn.asked), *([Message("assistant", spelled(answer.value))] if answer else [])]
    findings = Stack(hanging([severity_mark(f.is_loss)], sentence(f.message), width) for f in turn.analysis.findings)
    gone = (departures(prompt, width) for prompt in turn.prompts)
    return spaced([*(message_layout(message, width) for message in said), *gone, findings])
