"""Going from loss to loss, through the handoffs of a trace, the traces of a run and the runs of a store."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

from handoff_trace.model.findings import Analysis, Handoff
from handoff_trace.results.run_info import RunInfo
from handoff_tui.viewer.background import Background
from handoff_tui.viewer.navigator import Position
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.screens.runs import RunsScreen
from handoff_tui.viewer.session import ViewerSession, is_small

if TYPE_CHECKING:
    from handoff_trace.results.run_summary import RunSummary


@dataclass(frozen=True, slots=True)
class Loss:
    analysis: Analysis
    handoff: Handoff
    # The search passed the last run and began again.
    wrapped: bool = False

    @property
    def position(self) -> Position:
        return Position(self.analysis.trace.run_id, self.analysis.trace.id, self.handoff.id)


def has_loss(handoff: Handoff) -> bool:
    return any(finding.is_loss for finding in handoff.findings)


class LossFinder:
    """In a run it goes to an example of each fault, the worst first, and then to the other losses in order of time.

    A run that is slow to read and has not been read yet is gone through in order of time, only as far as it must be.
    """

    def __init__(self, session: ViewerSession) -> None:
        self._session = session

    def step(self, start: Position, direction: int, run_ids: Sequence[str]) -> Loss | None:
        """The next loss (direction 1) or the previous (-1), with the runs in the given order and as a ring."""
        if loss := next(self._in_run(start, direction), None):
            return loss
        ring = list(run_ids if start.run_id in run_ids else [start.run_id, *run_ids])[::direction]
        here = ring.index(start.run_id)
        for place in (*range(here + 1, len(ring)), *range(here + 1)):
            if loss := next(self._in_run(Position(ring[place]), direction), None):
                return replace(loss, wrapped=direction > 0 and place <= here and start.handoff_id is not None)
        return None

    def _in_run(self, start: Position, direction: int) -> Iterator[Loss]:
        if (run := self._session.find(start.run_id)) is None:
            return
        summary = self._session.summary(run) if is_small(run) else self._session.current_summary(run)
        firsts = [fault.first for fault in self._session.results.faults(summary)] if summary else []
        examples = list(dict.fromkeys(Position(run.id, f.trace_id, f.handoff_id) for f in firsts if f.is_loss))
        if start in examples:
            place = examples.index(start)
            ahead, start = examples[place + 1 :] if direction > 0 else examples[:place], Position(run.id)
            rest = self._by_time(run, summary, start, direction) if direction > 0 else iter(())
        else:
            ahead = [] if start.trace_id and direction > 0 else examples
            rest = self._by_time(run, summary, start, direction)
        # From a task, the next loss is that task's own, whether or not it is an example.
        chosen = start.trace_id if start.handoff_id is None else None
        others = (loss for loss in rest if loss.position not in examples or loss.analysis.trace.id == chosen)
        shown = filter(None, map(self._at, ahead[::direction]))
        yield from chain(shown, others) if direction > 0 else chain(others, shown)

    def _at(self, at: Position) -> Loss | None:
        analysis = self._session.analysis(at.run_id, at.trace_id or "")
        return Loss(analysis, handoff) if (handoff := analysis.handoff(at.handoff_id or "")) else None

    def _by_time(self, run: RunInfo, summary: RunSummary | None, start: Position, direction: int) -> Iterator[Loss]:
        if start.trace_id:
            analysis = self._session.analysis(run.id, start.trace_id)
            ids = [handoff.id for handoff in analysis.handoffs]
            if start.handoff_id in ids:
                place = ids.index(start.handoff_id)
                rest = analysis.handoffs[place + 1 :] if direction > 0 else analysis.handoffs[:place]
            else:
                rest = analysis.handoffs if direction > 0 else ()
            yield from (Loss(analysis, handoff) for handoff in rest[::direction] if has_loss(handoff))
        beyond = start.trace_id
        for each in self._known(summary, direction, beyond) if summary else self._scanned(run, direction, beyond):
            yield from (Loss(each, handoff) for handoff in each.handoffs[::direction] if has_loss(handoff))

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
            yield analysis


class LossKeys:
    """The `n` and `N` keys. Presses during a search are counted, so that each of them moves one loss."""

    def __init__(self, home: RunsScreen, front: Callable[[], ViewerScreen]) -> None:
        self.is_looking = False
        self._home, self._front = home, front
        self._finder = LossFinder(home.session)
        self._searches = Background(home, self._stop)
        self._steps = 0

    def move(self, start: Position, direction: int) -> None:
        self._steps += direction
        if not self.is_looking:
            self._search(start)

    def _search(self, start: Position) -> None:
        direction, origin = 1 if self._steps > 0 else -1, self._home.app.screen
        self._steps -= direction
        run_ids = [row.run.id for row in self._home.runs.items]
        self.is_looking = True
        self._front().repaint_bars()
        self._searches.run(lambda: self._finder.step(start, direction, run_ids), lambda loss: self._found(loss, origin))

    def _found(self, loss: Loss | None, origin: object) -> None:
        if loss is None:
            self._stop("No loss was found in the listed runs.")
        elif self._home.app.screen is not origin:
            # The user has gone elsewhere meanwhile, and is not pulled back.
            self._stop()
        else:
            self._home.viewer.show_diff(loss.analysis, loss.handoff)
            if self._steps:
                self._search(loss.position)
            else:
                self._stop("That was the last loss, so the search began again." if loss.wrapped else "")

    def _stop(self, message: str = "") -> None:
        self._steps, self.is_looking = 0, False
        self._front().repaint_bars()
        if message:
            self._home.viewer.say(message)
