"""The viewer's hold on a store. Its methods read the store, so screens call them from threads."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass

from handoff_trace.analysis.ablation import ArmVerdict, verdicts_for
from handoff_trace.analysis.findings import Analysis
from handoff_trace.analysis.flow import Flow, flow_of
from handoff_trace.analysis.groups import group_findings
from handoff_trace.analysis.summary import RunInfo, RunSummary, describe, load_analysis, summarise
from handoff_trace.config import Config
from handoff_trace.errors import InputError
from handoff_trace.store.reader import Store, StoredRun

# A summary holds a record per trace, so only those of the open screens are kept.
_KEPT_SUMMARIES = 2


class Closed(Exception):
    """The viewer has quit, so long work in a thread should end."""


@dataclass(frozen=True, slots=True)
class Run:
    stored: StoredRun
    info: RunInfo

    @property
    def version(self) -> Hashable:
        return self.stored.spans, self.stored.last_ns, self.info.status


@dataclass(frozen=True, slots=True, kw_only=True)
class Glance:
    """What the list of runs shows of one, small enough to keep for all."""

    version: Hashable
    model: str | None
    fields_correct: int | None
    fields_total: int | None
    llm_calls: int
    tokens: int | None
    p50_ms: float | None
    losses: int | None
    failed: int
    payload_hint: str | None
    # Whether it is a loss, and its sentence.
    findings: tuple[tuple[bool, str], ...]
    flow: Flow


class Session:
    def __init__(self, store: Store, config: Config) -> None:
        self.store, self.config = store, config
        # By id, oldest first; None until the store has been read.
        self.runs: dict[str, Run] | None = None
        self.glances: dict[str, Glance] = {}
        self._revision: object = None
        self._summaries: OrderedDict[str, tuple[Hashable, RunSummary]] = OrderedDict()
        self._summarising: dict[str, threading.Lock] = {}
        self._mutex = threading.Lock()
        self._closed = False

    def close(self) -> None:
        self._closed = True

    def give_way(self) -> None:
        """Called now and then by long work."""
        if self._closed:
            raise Closed

    def refresh(self) -> bool:
        """Read the list of runs again if the store has changed; whether it has."""
        revision = self.store.revision()
        if revision == self._revision and self.runs is not None:
            return False
        self.runs = {stored.id: Run(stored, describe(stored)) for stored in self.store.runs()}
        self._revision = revision
        return True

    def find(self, run_id: str | None) -> Run | None:
        return (self.runs or {}).get(run_id or "")

    def run(self, run_id: str) -> Run:
        if (run := self.find(run_id)) is None:
            raise InputError("This run is no longer in the store. Press escape to go back to the list of runs.")
        return run

    def arms(self, run_id: str) -> list[Run]:
        return [run for run in (self.runs or {}).values() if run.info.parent == run_id]

    def kept_summary(self, run: Run) -> RunSummary | None:
        version, summary = self._summaries.get(run.info.id, (None, None))
        return summary if version == run.version else None

    def summary(self, run_id: str) -> RunSummary:
        run = self.run(run_id)
        summary = self._summarise(run)
        with self._mutex:
            self._summaries[run_id] = run.version, summary
            self._summaries.move_to_end(run_id)
            while len(self._summaries) > _KEPT_SUMMARIES:
                self._summaries.popitem(last=False)
        return summary

    def verdicts(self, parent: RunSummary) -> list[ArmVerdict]:
        arms = [self._summarise(arm) for arm in self.arms(parent.info.id)]
        return verdicts_for(parent, arms) if arms else []

    def glance(self, run: Run) -> None:
        """Bring `glances` up to date for the run."""
        summary = self._summarise(run)
        groups = group_findings(summary.findings)
        self.glances[run.info.id] = Glance(
            version=run.version,
            model=summary.model,
            fields_correct=summary.fields_correct,
            fields_total=summary.fields_total,
            llm_calls=summary.usage.llm_calls,
            tokens=summary.usage.tokens,
            p50_ms=summary.latency.p50,
            losses=summary.losses,
            failed=summary.failed,
            payload_hint=next((outcome.payload_hint for outcome in summary.outcomes if outcome.payload_hint), None),
            findings=tuple((group.first.is_loss, group.sentence(len(summary.outcomes))) for group in groups),
            flow=flow_of(summary.outcomes),
        )

    def analysis(self, run_id: str, trace_id: str) -> Analysis:
        analysis = load_analysis(self.store, self.run(run_id).info, trace_id, self.config.accepted)
        if analysis is None:
            raise InputError("This trace is no longer in the store. Press escape to go back.")
        return analysis

    def _summarise(self, run: Run) -> RunSummary:
        with self._summarising.setdefault(run.info.id, threading.Lock()):
            return self.kept_summary(run) or summarise(self.store, run.stored, self.config.accepted)
