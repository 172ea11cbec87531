"""Calls of a tool that the task was not expected to need."""

from collections.abc import Iterator

from handoff_runners.measures.expected import expectation_of
from handoff_trace.model.findings import Analysis
from handoff_trace.model.trace import Tool
from handoff_trace.results.measure import Measure


def wrong_tools(analysis: Analysis) -> Iterator[Measure]:
    needed = expectation_of(analysis.trace).tools
    if needed is not None:
        called = [node.name for node in analysis.trace.nodes if isinstance(node, Tool)]
        yield Measure("tool calls", len(called))
        yield Measure("wrong-tool calls", sum(name not in needed for name in called))
