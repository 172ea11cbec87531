"""Bringing a run's pages up to date by analysing only the traces that are new or have grown."""

import functools
import inspect
import threading
from collections import ChainMap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeGuard

from handoff_trace.results.analysing import Analyser, LatestTurns, Turn, next_turn
from handoff_trace.results.cache.disk import CODE, PageFiles, digest, source_digest
from handoff_trace.results.cache.pages import Page, pack
from handoff_trace.results.cache.sharing import Rest, shared_out
from handoff_trace.results.measure import Measurer
from handoff_trace.results.outcome import outcome_of
from handoff_trace.results.totals import Totals
from handoff_trace.store.traces import TracePage


class RunPages:
    """One run's pages, as last read. They spare a poll the files, and stand in for files that cannot be written."""

    def __init__(self, analyser: Analyser, measure: Measurer | None) -> None:
        self._analyser, self._measure = analyser, measure
        self._key = digest(f"{CODE} {analyser.accepted!a} {analyser.keep!a}".encode())
        self._measured_by = _digest_of(measure) if measure else ""
        self._files = PageFiles(analyser.store.folder, analyser.run_id)
        self._kept: dict[int, Page] = {}
        self._turn = threading.RLock()

    def current(self, progress: Callable[[], object], *, helped: bool = False, rest: Rest | None = None) -> list[Page]:
        """`helped` lets a process on each core take a share of the work; with `rest`, all of it. Threads take turns."""
        store, run_id = self._analyser.store, self._analyser.run_id
        with self._turn:
            index = dict(enumerate(store.index(run_id)))
            stale = {n: listed for n, listed in index.items() if not _lists(self._best(n, listed), listed)}
            if helped and len(stale) > 1 and self._files.can_save():
                job = store.folder, run_id, self._analyser.accepted, self._analyser.keep, self._measure
                with shared_out(stale, job, progress, rest) as share:
                    self.update(share, progress)
            # This also makes what a helper failed to, and joins the conversations that run from share to share.
            self.update(index.items(), progress)
            return [self._kept[number] for number in index]

    def update(self, listed_pages: Iterable[tuple[int, TracePage]], progress: Callable[[], object]) -> None:
        latest: LatestTurns = {}
        replaced: Page | None = None
        for number, listed in listed_pages:
            page = self._best(number, listed)
            if not _lists(page, listed) or not _follows(page, latest):
                # As a trace grows, its neighbours can move to the next page.
                sources = [each for each in (replaced, page) if each]
                self._kept[number], replaced = self._made(number, listed, sources, latest, progress), page

    def forget(self) -> None:
        self._kept.clear()

    def _best(self, number: int, listed: TracePage) -> Page | None:
        """The page of just these traces if there is one; else any that the same code and settings made."""
        kept = self._kept.get(number)
        if _lists(kept, listed):
            return kept
        page = self._files.load(number)
        if page and page.key == self._key and self._measured_by in ("", page.measured_by):
            self._kept[number] = page
        return self._kept.get(number)

    def _made(
        self, number: int, listed: TracePage, sources: list[Page], latest: LatestTurns, progress: Callable[[], object]
    ) -> Page:
        before = {outcome.trace_id: outcome for page in sources for outcome in page.outcomes()}
        known = {entry.id: Turn(entry) for page in sources for entry in page.listed.entries() if entry.id in before}
        known |= {turn.entry.id: turn for page in sources for turn in page.turns}
        entries, turns, outcomes = listed.entries(), [], []
        for turn, analysis in self._analyser.in_order(entries, latest, {turn.entry: turn for turn in known.values()}):
            if analysis:
                progress()
                before[turn.entry.id] = outcome_of(analysis, self._measure(analysis) if self._measure else ())
            outcomes.append(before[turn.entry.id])
            turns += [turn] if turn.conversation else []
        # Traces are missing if the run is being deleted, or if the database has just been taken.
        is_whole = len(outcomes) == len(entries)
        packed, listing = pack(outcomes), pack(listed.text if is_whole else "[]")
        page = Page(self._key, self._measured_by, listing, tuple(turns), Totals().count(outcomes), packed)
        if is_whole:
            self._files.save(number, page)
        return page


def _lists(page: Page | None, listed: TracePage) -> TypeGuard[Page]:
    return page is not None and page.listed == listed


def _follows(page: Page, latest: LatestTurns) -> bool:
    """Whether its turns were analysed after the right earlier ones. If so, they are now the latest."""
    tried = ChainMap({}, latest)
    if follows := all(next_turn(tried, turn.entry, turn.conversation) == turn for turn in page.turns):
        latest.update(tried.maps[0])
    return follows


@functools.cache
def _digest_of(measure: Measurer) -> str:
    return source_digest(Path(inspect.getfile(measure)).parent)
