"""Asking about runs. Settings, a run's own acceptances, conversations and the cache are applied here, for everyone."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from handoff_trace.errors import InputError
from handoff_trace.model.findings import Analysis
from handoff_trace.model.trace import Trace
from handoff_trace.phrases import some_of
from handoff_trace.results.analysing import Analyser, Turn, trace_of
from handoff_trace.results.measure import Measurer
from handoff_trace.results.run_info import RunInfo, describe
from handoff_trace.results.settings import Settings, load_settings
from handoff_trace.store.reader import Store

if TYPE_CHECKING:
    from handoff_trace.results.ablation import ArmVerdict
    from handoff_trace.results.cache.refresh import RunPages
    from handoff_trace.results.faults import RunFault
    from handoff_trace.results.run_summary import RunSummary

# In spans. From this size, a run takes long enough to be worth every core.
LARGE_RUN = 10_000
# In traces. What a scan looks for is often near, so it starts small.
_FIRST_BATCH, _LARGEST_BATCH = 4, 256


class Results:
    """What a store's runs lost, spent and scored.

        results = Results(Store())
        for run in results.select(["support"]):
            for fault in results.summary(run).faults:
                print(fault.sentence(run.traces))

    Keep one while you poll: it remembers what it has read. `measure` adds a pipeline's own figures to each summary.
    """

    def __init__(self, store: Store, settings: Settings | None = None, measure: Measurer | None = None) -> None:
        self.store, self.settings, self._measure = store, settings or load_settings(), measure
        self._pages: dict[Analyser, RunPages] = {}
        self._turns: dict[str, dict[str, Turn]] = {}

    def runs(self) -> list[RunInfo]:
        """Every run, oldest first."""
        return [describe(run) for run in self.store.runs()]

    def select(self, wanted: Sequence[str] = ()) -> list[RunInfo]:
        """Runs by id, name or the start of an id; with none, those of the latest recording. Raises InputError."""
        runs = [describe(run) for run in self.store.select(wanted)]
        # After `ablate`, the latest recording holds only experiments on the run that matters.
        if not wanted and all(run.parent and "arm" in run.settings for run in runs):
            return [run for run in self.runs() if run.id in {each.parent for each in runs}] or runs
        return runs

    def of_recording(self, recording_id: str) -> list[RunInfo]:
        ids = self._recorded("SELECT run_id FROM recordings WHERE recording_id = ?", recording_id)
        return [run for run in self.runs() if run.id in ids] if ids else []

    def recordings(self, run: RunInfo) -> set[str]:
        """The ids of the recordings that added to it."""
        return self._recorded("SELECT recording_id FROM recordings WHERE run_id = ?", run.id)

    def summary(
        self, run: RunInfo, progress: Callable[[], object] = lambda: None, rest: Callable[[], object] | None = None
    ) -> "RunSummary":
        """Each trace is analysed once, and `progress` called, with the store free. It may sleep or raise.

        A caller that must stay responsive passes `rest`, which is called while other processes do the analysis.
        """
        # Listing runs needs none of this.
        from handoff_trace.results.cache.pages import PagedOutcomes
        from handoff_trace.results.cache.refresh import RunPages
        from handoff_trace.results.run_summary import RunSummary

        analyser = self._analyser(run)
        if analyser not in self._pages:
            self._pages.setdefault(analyser, RunPages(analyser, self._measure))
        helped = (rest is not None or run.spans >= LARGE_RUN) and not self.store.obstacle
        pages = self._pages[analyser].current(progress, helped=helped, rest=rest)
        self._turns[run.id] = {turn.entry.id: turn for page in pages for turn in page.turns}
        return RunSummary(run, PagedOutcomes(pages))

    def faults(self, summary: "RunSummary") -> "list[RunFault]":
        """The summary's faults with what experiments showed of their effect, the largest first."""
        if not summary.faults or not (verdicts := self.verdicts(summary)):
            return summary.faults
        from handoff_trace.results.ablation import cost_of
        from handoff_trace.results.faults import FaultCost, ranked

        return ranked(
            replace(fault, cost=FaultCost(v.effect, v.gain, v.changed, v.changed_by_chance, v.run_id))
            if (v := cost_of(fault.first, verdicts))
            else fault
            for fault in summary.faults
        )

    def verdicts(self, summary: "RunSummary") -> "list[ArmVerdict]":
        """What the experiments on the run showed."""
        if not (arms := [run for run in self.runs() if run.parent == summary.info.id]):
            return []
        from handoff_trace.results.ablation import verdicts_for

        return verdicts_for(summary, [self.summary(arm) for arm in arms])

    def traces_of(self, run: RunInfo, task: str) -> list[str]:
        """The ids of the traces of a task; else of those whose id starts so. Raises InputError if there are none."""
        summary = self.summary(run)
        ids = [outcome.trace_id for outcome in summary.outcomes if outcome.task == task] if summary.with_task else []
        if ids := ids or [trace_id for trace_id in summary.trace_ids if task and trace_id.startswith(task)]:
            return ids
        known = some_of([outcome.task or outcome.trace_id[:12] for outcome in summary.outcomes], 5)
        raise InputError(f'{run.name} has no task or trace "{task}". It has {known or "none"}.')

    def traces(self, run: RunInfo) -> Iterator[Trace]:
        """Every trace, oldest first, without analysis."""
        return map(trace_of, self.store.traces(run.id))

    def analysis(self, run: RunInfo, trace_id: str) -> Analysis | None:
        """One trace with its payloads and handoffs; None if the run has no such trace."""
        spans = self.store.trace(run.id, trace_id)
        return self._analysed(run, trace_of(spans)) if spans else None

    def analyses(self, run: RunInfo) -> Iterator[Analysis]:
        """Every trace, oldest first, one at a time."""
        entries = (entry for page in self.store.index(run.id) for entry in page.entries())
        return (analysis for _, analysis in self._analyser(run).in_order(entries, {}, {}) if analysis)

    def scan(
        self, run: RunInfo, *, only: Collection[str] | None = None, beyond: str | None = None, backwards: bool = False
    ) -> Iterator[Analysis]:
        """Some of the traces: `only` those ids, or those `beyond` one. It reads little more than is taken from it."""
        direction, size = -1 if backwards else 1, _FIRST_BATCH
        pages = self.store.index(run.id)[::direction]
        if beyond:
            pages = list(itertools.dropwhile(lambda page: beyond not in page.text, pages))
        entries = (entry for page in pages for entry in page.entries()[::direction])
        if beyond:
            any(entry.id == beyond for entry in entries)
        wanted = (entry for entry in entries if only is None or entry.id in only)
        while batch := list(itertools.islice(wanted, size)):
            for spans in filter(None, self.store.fetch(run.id, batch)):
                yield self._analysed(run, trace_of(spans))
            size = min(size * 4, _LARGEST_BATCH)

    def _recorded(self, query: str, value: str) -> set[str]:
        return {row[0] for row in self.store.read(lambda connection: connection.execute(query, [value]).fetchall())}

    def _analysed(self, run: RunInfo, trace: Trace) -> Analysis:
        analyser = self._analyser(run)
        if trace.conversation is None:
            return analyser.analyse(trace, ())
        # Only a pass over the run shows which traces share a conversation.
        if trace.id not in self._turns.get(run.id, ()):
            self.summary(run)
        turn = self._turns[run.id].get(trace.id)
        return analyser.analyse(trace, list(analyser.read(turn.earlier if turn else ()).values()))

    def _analyser(self, run: RunInfo) -> Analyser:
        return Analyser(self.store, run.id, (*run.accepts, *self.settings.accepted), self.settings.keep)
