"""What a screen may ask of the app. The app imports the screens, so they know it only by this."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from handoff_trace.model.findings import Analysis, Handoff
from handoff_tui.viewer.layout.lines import Line
from handoff_tui.viewer.pages.code import Code

if TYPE_CHECKING:
    from handoff_trace.results.flow import FlowEdge


@dataclass(frozen=True, slots=True)
class Position:
    """A handoff; or, where the later fields are None, the start of a trace or of a run."""

    run_id: str
    trace_id: str | None = None
    handoff_id: str | None = None


class Navigator(Protocol):
    # The address at which spans are being received.
    listening: str | None
    # What stands in the way of reading the store just now.
    problem: str | None

    def activity(self) -> Line: ...

    def say(self, message: str) -> None: ...

    def open_run(self, run_id: str) -> None: ...

    def open_trace(
        self, run_id: str, trace_id: str, at: str | None = None, sought: re.Pattern[str] | None = None
    ) -> None: ...

    def open_history(self, run_id: str, trace_id: str, key: str | None = None) -> None: ...

    def open_why(self, run_id: str, trace_id: str, facts: Sequence[str] = ()) -> None: ...

    def open_timeline(self, run_id: str, trace_id: str) -> None: ...

    def open_prompt(self, run_id: str, trace_id: str, call_id: str) -> None: ...

    def open_edge(self, run_id: str, edge: "FlowEdge") -> None: ...

    def open_diff(self, at: Position) -> None: ...

    def show_diff(self, analysis: Analysis, handoff: Handoff) -> None: ...

    def edit(self, code: Code | None) -> None: ...
