"""The viewer's hold on a store. Its methods read the store, so screens call them from threads."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from handoff_trace.errors import HandoffTraceError, InputError
from handoff_trace.model.findings import Analysis
from handoff_trace.results.ablation import ArmVerdict, verdicts_for
from handoff_trace.results.digest import Digest, digest_of
from handoff_trace.results.settings import Config
from handoff_trace.results.summary import RunInfo, RunSummary, describe, load_analysis, summarise
from handoff_trace.store.background import BackgroundFolder
from handoff_trace.store.reader import Store, StoredRun

# Python runs one thread at a time. For this long after a key, the reading of a run mostly rests.
_ATTENTION_SECONDS, _WORK_SECONDS, _REST_SECONDS = 0.4, 0.005, 0.2
# A run of up to this many spans is read at once, since that is over sooner than a rest.
_SMALL = 2000
# A run of more than this many spans takes minutes to read.
_LARGE = 50_000
# Journals of more than this are slow to read again at every start.
_WORTH_FOLDING = 4 * 2**20


class Closed(Exception):
    """The viewer has quit, so long work in a thread should end."""


@dataclass(frozen=True, slots=True)
class Run:
    stored: StoredRun
    info: RunInfo

    @property
    def version(self) -> Hashable:
        return self.stored.spans, self.stored.last_ns, self.stored.live, self.info.standing

    @property
    def is_large(self) -> bool:
        return self.info.spans > _LARGE


@dataclass(frozen=True, slots=True, kw_only=True)
class RunFigures:
    """What is kept of every run that has been read. Its outcomes are not."""

    version: Hashable
    model: str | None
    fields_correct: int | None
    fields_total: int | None
    llm_calls: int
    tokens: int | None
    p50_ms: float | None
    losses: int | None
    failed: int
    traces: int
    payload_hint: str | None
    digest: Digest


class ViewerSession:
    def __init__(self, store: Store, config: Config) -> None:
        self.store, self.config = store, config
        # Reads of one Store take turns, and a key must not wait behind the index of a large run.
        self._bulk = Store(store.folder)
        # By id, oldest first; None until the store has been read.
        self.runs: dict[str, Run] | None = None
        self.figures: dict[str, RunFigures] = {}
        # By run id, how many traces have had to be analysed.
        self.analysed: Counter[str] = Counter()
        self._revision: object = None
        self._refreshing = threading.Lock()
        # By whether the run is large, so that a look at a small one does not cost a large one's summary.
        self._latest: dict[bool, tuple[Run, RunSummary]] = {}
        self._reading: dict[str, threading.RLock] = {}
        self._closed = False
        self._wanted_at = self._rested_at = 0.0

    def close(self) -> None:
        self._closed = True

    def user_is_waiting(self) -> None:
        self._wanted_at = time.monotonic()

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
            self.runs = {stored.id: Run(stored, describe(stored)) for stored in self.store.runs()}
            self._revision = revision
        if before is None and sum(s.size for s in self.store.session.segments if s.sealed) > _WORTH_FOLDING:
            BackgroundFolder(self.store.folder).start()
        return before is None or _versions(before) != _versions(self.runs)

    def find(self, run_id: str | None) -> Run | None:
        return (self.runs or {}).get(run_id or "")

    def run(self, run_id: str) -> Run:
        if (run := self.find(run_id)) is None:
            raise InputError("This run is no longer in the store. Press escape to go back to the list of runs.")
        return run

    def arms(self, run_id: str) -> list[Run]:
        return [run for run in (self.runs or {}).values() if run.info.parent == run_id]

    def current_figures(self, run: Run) -> RunFigures | None:
        figures = self.figures.get(run.info.id)
        return figures if figures and figures.version == run.version else None

    def summary(self, run: Run) -> RunSummary:
        with self._turn(run):
            latest = self._latest.get(run.is_large)
            if latest and (latest[0].info.id, latest[0].version) == (run.info.id, run.version):
                return latest[1]

            def progress() -> None:
                self.analysed[run.info.id] += 1
                self._give_way(run)

            summary = summarise(
                self.store if run.info.spans <= _SMALL else self._bulk,
                run.stored,
                self.config.accepted,
                progress=progress,
            )
            self._latest[run.is_large] = run, summary
            return summary

    def read(self, run: Run) -> tuple[RunSummary, RunFigures]:
        """Also brings `figures` up to date for the run."""
        with self._turn(run):
            summary, figures = self.summary(run), self.current_figures(run)
            # A live run can have grown between the listing and the summary.
            if figures is None or figures.traces != len(summary.outcomes):
                figures = self.figures[run.info.id] = self._figures(run, summary)
            return summary, figures

    def verdicts(self, parent: RunSummary) -> list[ArmVerdict]:
        arms = [self.summary(arm) for arm in self.arms(parent.info.id)]
        return verdicts_for(parent, arms) if arms else []

    def analysis(self, run_id: str, trace_id: str) -> Analysis:
        analysis = load_analysis(self.store, self.run(run_id).info, trace_id, self.config.accepted)
        if analysis is None:
            raise InputError("This trace is no longer in the store. Press escape to go back.")
        return analysis

    def _figures(self, run: Run, summary: RunSummary) -> RunFigures:
        return RunFigures(
            version=run.version,
            model=summary.model,
            fields_correct=summary.fields_correct,
            fields_total=summary.fields_total,
            llm_calls=summary.usage.llm_calls,
            tokens=summary.usage.tokens,
            p50_ms=summary.latency.p50,
            losses=summary.losses,
            failed=summary.failed,
            traces=len(summary.outcomes),
            payload_hint=summary.totals.payload_hint,
            digest=digest_of(summary.outcomes, lambda: self._give_way(run)),
        )

    def _turn(self, run: Run) -> threading.RLock:
        """Two screens that want one run wait for a single reading of it."""
        return self._reading.setdefault(run.info.id, threading.RLock())

    def _give_way(self, run: Run) -> None:
        self.end_if_closed()
        now = time.monotonic()
        if (
            run.info.spans > _SMALL
            and now - self._wanted_at < _ATTENTION_SECONDS
            and now - self._rested_at > _WORK_SECONDS
        ):
            time.sleep(_REST_SECONDS)
            self._rested_at = time.monotonic()


def _versions(runs: dict[str, Run]) -> dict[str, Hashable]:
    return {run_id: run.version for run_id, run in runs.items()}
