"""A run's accuracy, tokens, latency and findings, in total and per step."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from handoff_trace.model.findings import Analysis, Finding
from handoff_trace.model.trace import Acceptance
from handoff_trace.results.cache.pages import PagedOutcomes
from handoff_trace.results.cache.refresh import current_pages
from handoff_trace.results.entry import analyse_spans
from handoff_trace.results.measures import Measure
from handoff_trace.results.outcome import Outcome, Usage
from handoff_trace.results.run_info import RunInfo, RunStatus, describe
from handoff_trace.results.totals import Latency, Totals
from handoff_trace.store.reader import Store, StoredRun

__all__ = [
    "Latency",
    "RunInfo",
    "RunStatus",
    "RunSummary",
    "StepSummary",
    "analyses",
    "describe",
    "load_analysis",
    "summarise",
]


@dataclass(frozen=True, slots=True)
class StepSummary:
    name: str
    runs: int
    usage: Usage
    latency: Latency
    # None for a step that gives no answer.
    fields_correct: int | None
    tasks_correct: int | None


@dataclass(frozen=True)
class RunSummary:
    info: RunInfo
    # A large run's stay packed: their number and any one of them are cheap, and a pass over all of them is not.
    outcomes: Sequence[Outcome]

    @cached_property
    def totals(self) -> Totals:
        if isinstance(self.outcomes, PagedOutcomes):
            return Totals.total([page.totals for page in self.outcomes.pages])
        return Totals.of(self.outcomes)

    @cached_property
    def graded(self) -> Sequence[Outcome]:
        if isinstance(self.outcomes, PagedOutcomes):
            return PagedOutcomes(self.outcomes.pages, only_graded=True)
        return [outcome for outcome in self.outcomes if outcome.scores]

    @cached_property
    def findings(self) -> list[Finding]:
        if isinstance(self.outcomes, PagedOutcomes):
            return [finding for page in self.outcomes.pages for finding in page.findings()]
        return [finding for outcome in self.outcomes for finding in outcome.findings]

    @property
    def fields_total(self) -> int | None:
        return self.totals.fields_total if self.totals.graded else None

    @property
    def fields_correct(self) -> int | None:
        return self.totals.fields_correct if self.totals.graded else None

    @property
    def tasks_correct(self) -> int | None:
        return self.totals.tasks_correct if self.totals.graded else None

    @property
    def failed(self) -> int:
        return self.totals.failed

    def flagged(self, flag: str) -> int:
        """How many final answers carry the flag, "unparsed" or "echo"."""
        return self.totals.flags.get(flag, 0)

    @property
    def usage(self) -> Usage:
        return self.totals.usage

    @property
    def usage_by_model(self) -> dict[str | None, Usage]:
        return dict(self.totals.usage_by_model)

    @property
    def model(self) -> str | None:
        return self.info.model or ", ".join(filter(None, self.usage_by_model)) or None

    @cached_property
    def latency(self) -> Latency:
        return Latency.of(self.totals.latencies)

    @property
    def measures(self) -> list[Measure]:
        return list(self.totals.measures)

    @property
    def has_payloads(self) -> bool:
        return self.totals.has_payloads

    @property
    def losses(self) -> int | None:
        """None where no payloads were recorded: such a run is not known to be free of loss."""
        return self.totals.losses if self.has_payloads else None

    @cached_property
    def steps(self) -> list[StepSummary]:
        return [
            StepSummary(
                step.name,
                step.runs,
                step.usage,
                Latency.of(step.latencies),
                step.fields_correct if step.answers else None,
                step.tasks_correct if step.answers else None,
            )
            for step in self.totals.steps
        ]


def analyses(store: Store, run: StoredRun, accepted: Iterable[Acceptance] = ()) -> Iterator[Analysis]:
    """Every trace of the run with its handoffs, one at a time."""
    rules = (*describe(run).accepts, *accepted)
    return (analyse_spans(spans, rules) for spans in store.traces(run.id))


def load_analysis(store: Store, run: RunInfo, trace_id: str, accepted: Iterable[Acceptance] = ()) -> Analysis | None:
    spans = store.trace(run.id, trace_id)
    return analyse_spans(spans, (*run.accepts, *accepted)) if spans else None


def summarise(
    store: Store, run: StoredRun, accepted: Iterable[Acceptance] = (), *, progress: Callable[[], object] = lambda: None
) -> RunSummary:
    """`progress` is called before each trace that has to be analysed, with the store free. It may sleep or raise."""
    info = describe(run)
    pages = current_pages(store, run.id, (*info.accepts, *accepted), progress)
    outcomes = PagedOutcomes(pages)
    return RunSummary(info, outcomes if len(pages) > 1 else tuple(outcomes))
