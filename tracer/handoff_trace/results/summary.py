"""The functions that `reader.Results` replaces."""

import importlib
from collections.abc import Callable, Iterable, Iterator

from handoff_trace.model.findings import Analysis
from handoff_trace.model.trace import Acceptance
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import RunInfo, RunStatus, describe
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.results.settings import Settings
from handoff_trace.results.totals import Latency, StepSummary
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


def analyses(store: Store, run: StoredRun, accepted: Iterable[Acceptance] = ()) -> Iterator[Analysis]:
    return Results(store, Settings(tuple(accepted))).analyses(describe(run))


def load_analysis(store: Store, run: RunInfo, trace_id: str, accepted: Iterable[Acceptance] = ()) -> Analysis | None:
    return Results(store, Settings(tuple(accepted))).analysis(run, trace_id)


def summarise(
    store: Store, run: StoredRun, accepted: Iterable[Acceptance] = (), *, progress: Callable[[], object] = lambda: None
) -> RunSummary:
    measure = importlib.import_module("handoff_runners.measures").measures_of
    return Results(store, Settings(tuple(accepted)), measure).summary(describe(run), progress)
