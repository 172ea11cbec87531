"""The two tables of a run: its faults, and its tasks by field."""

from collections.abc import Sequence
from typing import overload

from rich.cells import cell_len

from handoff_trace.results.faults import RunFault
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.faults import fault_weight
from handoff_tui.viewer.layout.columns import Column, fitted, widest
from handoff_tui.viewer.layout.lines import Line, joined, label
from handoff_tui.viewer.pages.marks import grade_mark, losses_mark, severity_mark, status_mark
from handoff_tui.wording import duration, fraction, moment, number

_FAULT_COLUMNS = Column("", 0), Column("", 0, least=80), Column("", 0, least=60, optional=1)
# The first rows set the width of the columns.
_MEASURED = 50


def fault_columns(faults: Sequence[RunFault], run: RunSummary) -> list[Column]:
    return fitted(_FAULT_COLUMNS, [fault_cells(fault, run) for fault in faults])


def fault_cells(fault: RunFault, run: RunSummary) -> list[Line]:
    first = fault.first
    sentence = fault.sentence(len(run.outcomes)) + ("" if first.accepted is None else " (accepted)")
    if fault.totals.findings > fault.traces:
        sentence += f", {fault.totals.findings:,} times"
    return [
        _effect(fault),
        [severity_mark(first.is_loss), label(sentence, "bold" if first.is_loss or fault.is_harmful else "muted")],
        [label(weight, "muted")] if (weight := fault_weight(fault, run)) else [],
    ]


def _effect(fault: RunFault) -> Line:
    """In points of accuracy, or else in answers that change."""
    if fault.cost is None or (fault.cost.gain is None and fault.cost.changed is None):
        return []
    if not fault.is_harmful:
        return [("no effect" if fault.cost.changed == 0 else "no gain seen", "muted")]
    gain = fault.cost.gain
    return [(f"changes {number(fault.cost.changed)}" if gain is None else f"−{100 * gain:.0f} points", "note bold")]


def _field_column(place: int, title: str) -> Column:
    """The first three always stay in view."""
    return Column(title, min(cell_len(title), 18), least=10 if place < 3 else 4, optional=int(place > 2))


class TaskGrid:
    """The turns of a conversation stand together, in order."""

    def __init__(self, run: RunSummary) -> None:
        self._live = run.info.status == "running"
        self._fields, self._repeated = list(run.field_names), run.with_repeat > 0
        self._turns: dict[str, int] = {}
        self.order = self._by_conversation(run) if run.with_conversation else range(len(run.outcomes))
        if max(self._turns.values(), default=0) == 1:
            self._turns.clear()
        self.noun = "task" if run.with_task else "turn" if self._turns else "trace"
        self.columns = self._columns(run)

    def _columns(self, run: RunSummary) -> list[Column]:
        sample = [run.outcomes[place] for place in self.order[:_MEASURED]]
        is_named = run.with_task or len(run.label_lengths) > 1 or len({outcome.label for outcome in sample}) > 1
        ended_well = set(run.statuses) <= {"ok"}
        has_input = any(outcome.input for outcome in sample) and (ended_well or not run.with_task)
        longest = min(max([*run.label_lengths, 5]) + 4 * self._repeated, 40)
        return [
            Column("conversation", min(widest("conversation", list(map(self._turn, sample))), 24) * bool(self._turns)),
            Column("task" if run.with_task else "trace", longest if is_named or not has_input else 0, least=18),
            Column("input", 24 * has_input, least=16, optional=5 * bool(run.with_task), grows=True),
            *(_field_column(place, label(field)[0]) for place, field in enumerate(self._fields)),
            Column("right", 5 if len(self._fields) > 3 else 0, True),
            Column("losses", 7, True),
            Column(
                "tokens",
                7 if run.usage.tokens or any(outcome.usage.tokens for outcome in sample) else 0,
                True,
                optional=2,
            ),
            Column("time", 7, True, optional=3),
            Column("started", 16 if self.noun == "trace" and not has_input else 0, optional=4),
            Column("status", 0 if ended_well else 60, least=28),
        ]

    def cells(self, outcome: Outcome) -> list[Line]:
        scores = {score.name: score for score in outcome.scores}
        losses = sum(finding.is_loss for finding in outcome.findings)
        return [
            self._turn(outcome),
            [label(outcome.label), (f" #{outcome.repeat + 1}" if self._repeated else "", "muted")],
            [label(" ".join(outcome.input.split()), "muted" if outcome.task else "")],
            *([grade_mark(scores[name].correct) if name in scores else ("·", "faint")] for name in self._fields),
            [(fraction(outcome.fields_correct, len(scores)), "")],
            losses_mark(losses if losses or outcome.coverage.values else None),
            [(number(outcome.usage.tokens), "muted")],
            [(duration(outcome.latency_ms), "muted")],
            [(moment(outcome.start_ns), "muted")],
            self._status(outcome),
        ]

    def _by_conversation(self, run: RunSummary) -> Sequence[int]:
        groups: dict[str | int, list[int]] = {}
        for place, outcome in enumerate(run.outcomes):
            groups.setdefault(outcome.conversation or place, []).append(place)
            if outcome.conversation:
                self._turns[outcome.trace_id] = len(groups[outcome.conversation])
        return [place for group in groups.values() for place in group]

    def _turn(self, outcome: Outcome) -> Line:
        if (turn := self._turns.get(outcome.trace_id)) is None:
            return []
        return [label(outcome.conversation or "", "bold" if turn == 1 else "muted", 16), (f" · {turn}", "muted")]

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
