"""Measures of pipelines that plan, filter and call tools, such as the built-in `mesh`."""

from collections.abc import Callable, Iterable

from handoff_runners.measures.blame import blame
from handoff_runners.measures.critical_path import critical_path
from handoff_runners.measures.filter_savings import filter_savings
from handoff_runners.measures.wrong_tools import wrong_tools
from handoff_trace.model.findings import Analysis
from handoff_trace.results.measure import Measure

# Each yields nothing for a trace that it does not apply to.
MEASURES: tuple[Callable[[Analysis], Iterable[Measure]], ...] = (
    filter_savings,
    blame,
    wrong_tools,
    critical_path,
)


def measures_of(analysis: Analysis) -> tuple[Measure, ...]:
    return tuple(measure for measure_of in MEASURES for measure in measure_of(analysis))
