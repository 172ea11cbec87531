"""Going from loss to loss, through the handoffs of a trace, the traces of a run and the runs of a store."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from handoff_trace.model.findings import Analysis, Handoff
from handoff_trace.results.run_info import RunInfo
from handoff_tui.viewer.session import ViewerSession

if TYPE_CHECKING:
    from handoff_trace.results.run_summary import RunSummary


@dataclass(frozen=True, slots=True)
class Position:
    """A handoff; or, where the later fields are None, the start of a trace or of a run."""

    run_id: str
    trace_id: str | None = None
    handoff_id: str | None = None


@dataclass(frozen=True, slots=True)
class Loss:
    analysis: Analysis
    handoff: Handoff
    # The search passed the last run and began again.
    wrapped: bool = False


def has_loss(handoff: Handoff) -> bool:
    return any(finding.is_loss for finding in handoff.findings)


class LossFinder:
    """Reads a run only as far as it must."""

    def __init__(self, session: ViewerSession) -> None:
        self._session = session

    def step(self, start: Position, direction: int, run_ids: Sequence[str]) -> Loss | None:
        """The next loss (direction 1) or the previous (-1), with the runs in the given order and as a ring."""
        if start.trace_id:
            analysis = self._session.analysis(start.run_id, start.trace_id)
            ids = [handoff.id for handoff in analysis.handoffs]
            if start.handoff_id in ids:
                place = ids.index(start.handoff_id)
                rest = analysis.handoffs[place + 1 :] if direction > 0 else analysis.handoffs[:place]
            else:
                rest = analysis.handoffs if direction > 0 else ()
            if handoff := next(filter(has_loss, rest[::direction]), None):
                return Loss(analysis, handoff)
        if loss := self._in_run(start.run_id, direction, start.trace_id):
            return Loss(*loss)
        ring = list(run_ids if start.run_id in run_ids else [start.run_id, *run_ids])[::direction]
        here = ring.index(start.run_id)
        for place in (*range(here + 1, len(ring)), *range(here + 1)):
            if loss := self._in_run(ring[place], direction, None):
                return Loss(*loss, wrapped=direction > 0 and place <= here and start.handoff_id is not None)
        return None

    def _in_run(self, run_id: str, direction: int, beyond: str | None) -> tuple[Analysis, Handoff] | None:
        if (run := self._session.find(run_id)) is None:
            return None
        summary = self._session.current_summary(run)
        candidates = self._known(summary, direction, beyond) if summary else self._scanned(run, direction, beyond)
        for analysis in candidates:
            if handoff := next(filter(has_loss, analysis.handoffs[::direction]), None):
                return analysis, handoff
        return None

    def _known(self, run: RunSummary, direction: int, beyond: str | None) -> Iterator[Analysis]:
        """The traces that the run's summary says have a loss."""
        places, here = run.lossy, run.place_of(beyond) if beyond else None
        if here is not None:
            places = places[bisect_right(places, here) :] if direction > 0 else places[: bisect_left(places, here)]
        return (self._session.analysis(run.info.id, run.trace_ids[place]) for place in places[::direction])

    def _scanned(self, run: RunInfo, direction: int, beyond: str | None) -> Iterator[Analysis]:
        """Every trace, for a run that has no summary yet."""
        for analysis in self._session.results.scan(run, beyond=beyond, backwards=direction < 0):
            self._session.end_if_closed()
            self._session.user_is_waiting()
            yield analysis
