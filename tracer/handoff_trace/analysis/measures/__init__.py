"""Figures that apply to some pipelines only. A run's summary adds them up by name."""

from collections.abc import Callable, Iterable

from handoff_trace.analysis.findings import Analysis
from handoff_trace.analysis.measures.blame import blame
from handoff_trace.analysis.measures.critical_path import critical_path
from handoff_trace.analysis.measures.filter_savings import filter_savings
from handoff_trace.analysis.measures.measure import Measure
from handoff_trace.analysis.measures.wrong_tools import wrong_tools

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
