"""The viewer's hold on a store. Its methods read the store, so screens call them from threads."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from handoff_runners.measures import measures_of
from handoff_trace.errors import HandoffTraceError, InputError
from handoff_trace.model.findings import Analysis
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import RunInfo
from handoff_trace.results.settings import Settings
from handoff_trace.store.background import BackgroundFolder
from handoff_trace.store.reader import Store

if TYPE_CHECKING:
    from handoff_trace.results.run_summary import RunSummary

_REST_SECONDS = 0.2
# A run of up to this many spans is read in a moment.
_SMALL = 2000
# A run of more than this many spans takes minutes to read.
_LARGE = 50_000
# Journals of more than this are slow to read again at every start.
_WORTH_FOLDING = 4 * 2**20


class Closed(Exception):
    """The viewer has quit, so long work in a thread should end."""


def is_small(run: RunInfo) -> bool:
    return run.spans <= _SMALL


def is_large(run: RunInfo) -> bool:
    return run.spans > _LARGE


class ViewerSession:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.results = store, Results(store, settings, measures_of)
        # Reads of one Store take turns, and a key must not wait behind the index of a large run.
        self._bulk = Results(Store(store.folder), settings, measures_of)
        # By id, oldest first; None until the store has been read.
        self.runs: dict[str, RunInfo] | None = None
        # By run id, the latest of each run that has been read.
        self.summaries: dict[str, RunSummary] = {}
        # By run id, how many traces have had to be analysed.
        self.analysed: Counter[str] = Counter()
        self._revision: object = None
        self._refreshing = threading.Lock()
        self._reading: dict[str, threading.Lock] = {}
        # One trace is shown by several screens in turn.
        self._analysed = lru_cache(2)(lambda run_id, _version, trace: self.results.analysis(self.run(run_id), trace))
        self._closed = False

    def close(self) -> None:
        self._closed = True

    def end_if_closed(self) -> None:
        if self._closed:
            raise Closed

    def read_ahead(self) -> None:
        """Start the first `refresh` in a thread. If that fails, the next one says why."""

        def read() -> None:
            with contextlib.suppress(HandoffTraceError, OSError):
                self.refresh()

        threading.Thread(target=read).start()

    def refresh(self) -> bool:
        """Read the list of runs again if the store may have changed; whether a run has."""
        with self._refreshing:
            revision, before = self.store.revision(), self.runs
            if revision == self._revision and before is not None:
                return False
            self.runs = {run.id: run for run in self.results.runs()}
            self._revision = revision
        if before is None and sum(s.size for s in self.store.engine.segments if s.sealed) > _WORTH_FOLDING:
            BackgroundFolder(self.store.folder).start()
        return before is None or _versions(before) != _versions(self.runs)

    def find(self, run_id: str | None) -> RunInfo | None:
        return (self.runs or {}).get(run_id or "")

    def run(self, run_id: str) -> RunInfo:
        if (run := self.find(run_id)) is None:
            raise InputError("This run is no longer in the store. Press escape to go back to the list of runs.")
        return run

    def version(self, run_id: str) -> Hashable:
        """Differs whenever the run, or an experiment on it, may have changed."""
        return tuple(run.version for run in (self.runs or {}).values() if run_id in (run.id, run.parent))

    def current_summary(self, run: RunInfo) -> RunSummary | None:
        summary = self.summaries.get(run.id)
        return summary if summary and summary.info.version == run.version else None

    def summary(self, run: RunInfo) -> RunSummary:
        def progress() -> None:
            self.analysed[run.id] += 1
            self.end_if_closed()

        # Two screens that want one run wait for a single reading of it.
        with self._reading.setdefault(run.id, threading.Lock()):
            if (summary := self.current_summary(run)) is None:
                results = self.results if is_small(run) else self._bulk
                summary = self.summaries[run.id] = results.summary(run, progress, self._rest)
            return summary

    def analysis(self, run_id: str, trace_id: str) -> Analysis:
        if (analysis := self._analysed(run_id, self.run(run_id).version, trace_id)) is None:
            raise InputError("This trace is no longer in the store. Press escape to go back.")
        return analysis

    def conversation(self, run_id: str, trace_id: str) -> Iterator[Analysis]:
        """The turns of the trace's conversation in order; or the trace alone, if it is in none."""
        analysis, run = self.analysis(run_id, trace_id), self.run(run_id)
        if (conversation := analysis.trace.conversation) is None:
            return iter([analysis])
        ids = {each.trace_id for each in self.summary(run).outcomes if each.conversation == conversation}
        return self.results.scan(run, only=ids)

    def _rest(self) -> None:
        """Python runs one thread at a time, so other processes analyse a run, and keys need not wait for it."""
        time.sleep(_REST_SECONDS)
        self.end_if_closed()


def _versions(runs: dict[str, RunInfo]) -> dict[str, Hashable]:
    return {run_id: run.version for run_id, run in runs.items()}
