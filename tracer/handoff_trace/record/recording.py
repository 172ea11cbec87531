"""What the spans of one run, and of one trace, share."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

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
    # The ids of its latest tool calls.
    tool_calls: deque[object] = field(default_factory=lambda: deque(maxlen=64))

    @property
    def is_full(self) -> bool:
        return self.spans >= LOOSE_SPANS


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
        # By process, what gives the trace of the present thread's or task's unmarked calls, once there is such a call.
        self.strands: dict[int, Callable[[object], TraceState | None]] = {}
        self._test: str | None = None

    def begin(self) -> None:
        """Called before a span starts directly under the run."""

    def start_afresh(self) -> None:
        """Put what follows in other traces than what came before."""
        self.loose, self.strands = TraceState(), {}

    def shared_trace(self) -> TraceState:
        """The trace that marked steps in no task share, so that their handoffs can be seen. Each test has its own."""
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
        if self.loose.spans and test != self._test:
            self.start_afresh()
        elif self.loose.is_full:
            self.loose = TraceState()
        self._test = test
        return self.loose

    def loose_trace(self, tool_call: object = None) -> TraceState:
        """The trace of a marked step that is in no task: that of its thread's unmarked calls, or the shared one."""
        shared = self.shared_trace()
        strands = self.strands.get(os.getpid())
        return (strands(tool_call) if strands else None) or shared
