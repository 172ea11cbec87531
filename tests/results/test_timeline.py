import pytest

from handoff_trace.results.outcome import outcome_of
from handoff_trace.results.timeline import Timeline
from tests.contracts.recorded import analysed
from tests.results.recorded import plan, replayed


def seconds(pipeline):
    analysis = analysed(pipeline)
    timeline = Timeline(analysis.trace)
    starts = {step.name: round(timeline.start(step) / 10_000) * 10 for step in analysis.trace.steps}
    return starts, outcome_of(analysis).latency_ms / 1000


def test_a_replayed_call_moves_what_follows_it():
    starts, total = seconds(lambda: [replayed("a", 20_000), replayed("b", 30_000), replayed("c", 10_000)])
    assert (starts, total) == ({"a": 0, "b": 20, "c": 50}, pytest.approx(60, abs=4))


def test_a_replayed_plan_takes_the_time_of_its_critical_path():
    def pipeline():
        replayed("planner", 10_000, plan(a="", b="", c="a"))
        replayed("a", 20_000)
        replayed("b", 70_000)
        replayed("c", 40_000)
        replayed("verifier", 10_000)

    starts, total = seconds(pipeline)
    assert (starts, total) == ({"planner": 0, "a": 10, "b": 10, "c": 30, "verifier": 80}, pytest.approx(90, abs=4))
