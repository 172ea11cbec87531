"""Going from loss to loss, through the handoffs of a trace, the traces of a run and the runs of a store."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from handoff_trace.analysis.findings import Analysis, Handoff
from handoff_trace.analysis.summary import analyses
from handoff_tui.viewer.session import Run, Session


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
    # The search passed the last run, or the first, and began again.
    wrapped: bool = False


def has_loss(handoff: Handoff) -> bool:
    return any(finding.is_loss for finding in handoff.findings)


class LossFinder:
    """Reads a run only as far as it must, and remembers what it has read. For one thread at a time."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._scans: dict[str, tuple[Hashable, list[tuple[str, bool]], Iterator[tuple[str, bool]]]] = {}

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
                return Loss(*loss, wrapped=place <= here and start.handoff_id is not None)
        return None

    def _in_run(self, run_id: str, direction: int, beyond: str | None) -> tuple[Analysis, Handoff] | None:
        if (run := self._session.find(run_id)) is None:
            return None
        glance = self._session.glances.get(run_id)
        if glance and glance.version == run.version and not glance.losses:
            return None
        found, passed = None, beyond is None
        for trace_id, lossy in self._traces(run):
            if trace_id == beyond:
                if direction < 0:
                    break
                passed = True
            elif lossy and (passed or direction < 0):
                found = trace_id
                if direction > 0:
                    break
        if found is None:
            return None
        analysis = self._session.analysis(run_id, found)
        handoff = next(filter(has_loss, analysis.handoffs[::direction]), None)
        return (analysis, handoff) if handoff else None

    def _traces(self, run: Run) -> Iterator[tuple[str, bool]]:
        """Each trace's id, and whether it has a loss."""
        session = self._session
        if summary := session.kept_summary(run):
            yield from ((o.trace_id, any(f.is_loss for f in o.findings)) for o in summary.outcomes)
            return
        if run.info.id not in self._scans or self._scans[run.info.id][0] != run.version:
            unread = analyses(session.store, run.stored, session.config.accepted)
            # A scan that is left half-way holds a batch of spans, so only the latest is kept.
            self._scans = {
                run.info.id: (run.version, [], ((a.trace.id, any(map(has_loss, a.handoffs))) for a in unread))
            }
        _, known, rest = self._scans[run.info.id]
        yield from known
        try:
            for trace in rest:
                session.give_way()
                known.append(trace)
                yield trace
        except Exception:
            # A generator that has raised is finished, and would pass for the end of the run.
            self._scans = {}
            raise
