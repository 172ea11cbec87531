"""What the spans of one run, and of one trace, share."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from handoff_trace.record.callers.stack import present_owner
from handoff_trace.record.callers.strands import Strands
from handoff_trace.record.ids import SpanIds, new_ids, new_run_id, new_trace_id
from handoff_trace.record.intervention import Intervention, in_force
from handoff_trace.record.recorder import Recorder
from handoff_trace.spans.score import Score

# Given a step's name and output, the scores to attach to that step.
StepGrader = Callable[[str, Any], Iterable[Score]]
# Past this many spans, the next one outside any task starts a new trace. A server's would otherwise grow for ever.
LOOSE_SPANS = 1000


@dataclass(slots=True)
class TraceState:
    id: int = field(default_factory=new_trace_id)
    grade: StepGrader | None = None
    spans: int = 0
    # How many of the run's acceptances this trace holds.
    accepted: int = 0
    # The latest span of each step name, and ids promised to steps that have not started: both for handoffs' links.
    steps: dict[str, SpanIds] = field(default_factory=dict)
    promised: dict[str, int] = field(default_factory=dict)


class Recording:
    """One run. `head` holds the ids of its own span."""

    def __init__(
        self,
        recorder: Recorder,
        run_id: str | None = None,
        intervention: Intervention | None = None,
        head: SpanIds | None = None,
    ) -> None:
        self.recorder, self.intervention = recorder, intervention or in_force()
        self.run_id = run_id or new_run_id()
        self.head = head or new_ids()
        # Findings accepted for the whole run. Analysis reads a trace at a time, so each trace gets a copy.
        self.accepted: list[dict[str, Any]] = []
        self.loose = TraceState(self.head.trace_id)
        self._strands = Strands(self._strand_trace, _is_full)
        self._taken: TraceState | None = None
        self._test: str | None = None

    def begin(self) -> None:
        """Called before a span starts directly under the run."""

    def start_afresh(self) -> None:
        """Put what follows in other traces than what came before."""
        self.loose, self._strands = TraceState(), Strands(self._strand_trace, _is_full)

    def strands(self) -> Strands[TraceState]:
        """The traces of the model calls that are in no task or step. Each test has its own."""
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
        if self.loose.spans and test != self._test:
            self.start_afresh()
        self._test = test
        return self._strands

    def loose_trace(self) -> TraceState:
        """The trace of a marked step that is in no task: that of its thread's model calls, or one that all share."""
        by_owner = self.strands().by_owner
        if by_owner and (strand := by_owner.get(present_owner())) and not _is_full(strand.trace):
            return strand.trace
        if _is_full(self.loose):
            self.loose = TraceState()
        return self.loose

    def _strand_trace(self) -> TraceState:
        """The first strand goes on from the marked steps before it."""
        taken, self._taken = self._taken, self.loose
        return TraceState() if taken is self.loose or _is_full(self.loose) else self.loose


def _is_full(trace: TraceState) -> bool:
    return trace.spans >= LOOSE_SPANS
