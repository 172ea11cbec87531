"""The answers that an arm changed, whole."""

from collections.abc import Mapping
from dataclasses import dataclass

from handoff_trace.model.answer import answer_of, input_of
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Trace
from handoff_trace.results.ablation.verdicts import ArmVerdict


@dataclass(frozen=True, slots=True)
class AnswerPair:
    task: str
    input: str
    before: str
    after: str


def changed_answers(verdict: ArmVerdict, traces: Mapping[str, Trace]) -> list[AnswerPair]:
    """`traces` holds, by id, those that `verdict.changes` names."""

    def text(trace_id: str) -> str:
        return as_text(answer.value) if (answer := answer_of(traces[trace_id])) else ""

    return [
        AnswerPair(task, as_text(input_of(traces[before])), text(before), text(after))
        for task, (before, after) in verdict.changes.items()
    ]
