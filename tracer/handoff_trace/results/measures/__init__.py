"""Figures that apply to some pipelines only. A run's summary adds them up by name."""

from collections.abc import Callable, Iterable

from handoff_trace.model.findings import Analysis
from handoff_trace.results.measures.blame import blame
from handoff_trace.results.measures.critical_path import critical_path
from handoff_trace.results.measures.filter_savings import filter_savings
from handoff_trace.results.measures.measure import Measure
from handoff_trace.results.measures.wrong_tools import wrong_tools

__all__ = ["Measure", "measures_of"]

# Each yields nothing for a trace that it does not apply to.
MEASURES: tuple[Callable[[Analysis], Iterable[Measure]], ...] = (
    filter_savings,
    blame,
    wrong_tools,
    critical_path,
)


def measures_of(analysis: Analysis) -> tuple[Measure, ...]:
    return tuple(measure for measure_of in MEASURES for measure in measure_of(analysis))
