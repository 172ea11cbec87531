"""Spans that the first release recorded for three of the known graphs. Their state records have other fields."""

import json
from pathlib import Path

import pytest

from handoff_trace.analysis.analyse import analyse
from handoff_trace.dialects import read_trace
from handoff_trace.spans.span import Span

RECORDED = json.loads(Path(__file__).with_name("released_spans.json").read_text())
GRAPHS = Path(__file__).parents[3] / "released" / "findings"


@pytest.mark.parametrize("name", RECORDED)
def test_they_give_the_findings_that_the_same_graph_gives_today(name):
    analysis = analyse(read_trace([Span(run_id="r", trace_id="t", **fields) for fields in RECORDED[name]]))
    found = sorted([f.severity, f.kind, f.key, f.producer, f.consumer] for f in analysis.findings)
    assert found == [line.split(" | ")[1:6] for line in (GRAPHS / f"{name}.txt").read_text().splitlines()]
