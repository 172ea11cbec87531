"""The two tables of a run: its findings by boundary, and its tasks by field."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

from rich.cells import cell_len

from handoff_trace.model.faults import Fault
from handoff_trace.results.ablation import ArmVerdict
from handoff_trace.results.digest import Digest
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.summary import RunSummary
from handoff_tui.viewer.layout.columns import Column, fitted
from handoff_tui.viewer.layout.lines import Line, joined, label
from handoff_tui.viewer.pages.marks import grade_mark, losses_mark, severity_mark, status_mark
from handoff_tui.viewer.pages.verdicts import verdict_mark
from handoff_tui.wording import duration, fraction, moment, number


@dataclass(frozen=True, slots=True)
class FindingRow:
    group: Fault
    cells: tuple[Line, ...]


def finding_rows(
    groups: Sequence[Fault], traces: int, verdicts: Sequence[ArmVerdict]
) -> tuple[list[FindingRow], list[Column]]:
    undone = {(v.producer, v.consumer): v for v in verdicts if v.change == "whole"}
    rows = []
    for group in groups:
        first = group.first
        sentence = group.sentence(traces) + ("" if first.accepted is None else " (accepted)")
        line = [severity_mark(first.is_loss), label(sentence, "bold" if first.is_loss else "muted")]
        verdict = verdict_mark(undone.get((first.producer, first.consumer))) if first.is_loss else []
        rows.append(FindingRow(group, (line, verdict, [(first.kind, "muted")])))
    columns = Column("", 0, least=110), Column("", 0, optional=1), Column("", 0, optional=2)
    return rows, fitted(columns, [row.cells for row in rows])


class TaskGrid:
    def __init__(self, run: RunSummary, digest: Digest) -> None:
        self._live = run.info.status == "running"
        self._fields, self._repeated = digest.fields, digest.has_repeats
        self._has_calls = bool(run.usage.llm_calls)
        self.noun = "task" if digest.has_tasks else "trace"
        longest = cell_len(digest.longest_label) + 4 * self._repeated
        self.columns = [
            Column(self.noun, min(max(longest, 5), 40), least=18),
            *(
                Column(
                    label(name)[0],
                    min(cell_len(label(name)[0]), 18),
                    least=10 if place < 3 else 4,
                    optional=int(place > 2),
                )
                for place, name in enumerate(self._fields)
            ),
            Column("right", 5 if len(self._fields) > 3 else 0, True),
            Column("losses", 6 if run.has_payloads else 7, True),
            Column("tokens", 7 if self._has_calls else 0, True, optional=2),
            Column("time", 7, True, optional=3),
            Column("started", 16 if self.noun == "trace" else 0, optional=4),
            Column("status", 0 if digest.all_ended_well else 60, least=28),
        ]

    def cells(self, outcome: Outcome) -> list[Line]:
        scores = {score.name: score for score in outcome.scores}
        return [
            [label(outcome.label), (f" #{outcome.repeat + 1}" if self._repeated else "", "muted")],
            *([grade_mark(scores[name].correct) if name in scores else ("·", "faint")] for name in self._fields),
            [(fraction(outcome.fields_correct, len(scores)), "")],
            losses_mark(sum(finding.is_loss for finding in outcome.findings) if outcome.has_payloads else None),
            [(number(outcome.usage.tokens), "muted")],
            [(duration(outcome.latency_ms), "muted")],
            [(moment(outcome.start_ns), "muted")],
            self._status(outcome),
        ]

    def _status(self, outcome: Outcome) -> Line:
        """With the step that it stopped in."""
        mark = status_mark(outcome.status, live=self._live)
        step = next((step.name for step in reversed(outcome.steps) if step.status == outcome.status), None)
        where: Line = [*mark, label(f" in {step}", mark[0][1])] if mark and step else mark
        return joined([where, [label(outcome.error, "muted")] if outcome.error else []], (": ", "muted"))


class Picked(Sequence[Outcome]):
    """Some of a run's outcomes, by place. A large run's stay packed until their rows are shown."""

    def __init__(self, outcomes: Sequence[Outcome], places: Sequence[int]) -> None:
        self._outcomes, self._places = outcomes, places

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, index: int) -> Outcome: ...
    @overload
    def __getitem__(self, index: slice) -> "Picked": ...
    def __getitem__(self, index: int | slice) -> "Outcome | Picked":
        if isinstance(index, slice):
            return Picked(self._outcomes, self._places[index])
        return self._outcomes[self._places[index]]
