"""Going from loss to loss, through the handoffs of a trace, the traces of a run and the runs of a store."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice

from handoff_trace.model.findings import Analysis, Handoff
from handoff_trace.results.digest import Digest
from handoff_trace.results.entry import analyse_spans
from handoff_trace.store.traces import TraceEntry, TracePage
from handoff_tui.viewer.session import Run, ViewerSession

# In traces. The next loss is usually near, so a scan starts small.
_FIRST_BATCH, _LARGEST_BATCH = 4, 1024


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
    """Reads a run only as far as it must. For one thread at a time."""

    def __init__(self, session: ViewerSession) -> None:
        self._session = session
        self._index: tuple[Hashable, list[TracePage]] = None, []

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
        figures = self._session.current_figures(run)
        candidates = (
            self._known(run, figures.digest, direction, beyond) if figures else self._scanned(run, direction, beyond)
        )
        for analysis in candidates:
            if handoff := next(filter(has_loss, analysis.handoffs[::direction]), None):
                return analysis, handoff
        return None

    def _known(self, run: Run, digest: Digest, direction: int, beyond: str | None) -> Iterator[Analysis]:
        """The traces that the run's summary says have a loss."""
        places, here = digest.lossy, digest.place_of(beyond) if beyond else None
        if here is not None:
            places = places[bisect_right(places, here) :] if direction > 0 else places[: bisect_left(places, here)]
        for place in places[::direction]:
            for outcome in self._session.summary(run).outcomes[place : place + 1]:
                yield self._session.analysis(run.info.id, outcome.trace_id)

    def _scanned(self, run: Run, direction: int, beyond: str | None) -> Iterator[Analysis]:
        """Every trace, for a run that has no summary yet."""
        session, run_id = self._session, run.info.id
        if self._index[0] != (run_id, run.version):
            self._index = (run_id, run.version), session.store.index(run_id)
        pages = self._index[1][::direction]
        if beyond:
            pages = list(dropwhile(lambda page: beyond not in page.text, pages))
        entries: Iterator[TraceEntry] = (entry for page in pages for entry in page.entries()[::direction])
        if beyond:
            entries = islice(dropwhile(lambda entry: entry.id != beyond, entries), 1, None)
        rules, size = (*run.info.accepts, *session.config.accepted), _FIRST_BATCH
        while batch := list(islice(entries, size)):
            for spans in filter(None, session.store.fetch(run_id, batch)):
                session.end_if_closed()
                session.user_is_waiting()
                yield analyse_spans(spans, rules)
            size = min(size * 4, _LARGEST_BATCH)
