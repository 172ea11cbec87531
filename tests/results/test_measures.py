"""Blame and wrong tools are tested through the pipelines that they describe, in tests/runners/pipelines."""

import pytest

import handoff_trace as ht
from handoff_runners.measures import measures_of
from handoff_trace.contracts import Filter
from tests.contracts.recorded import analysed
from tests.results.recorded import plan, replayed

SAVED = "tokens saved by filters (estimate)"


def measured(function):
    return {measure.name: measure.value for measure in measures_of(analysed(function))}


def test_an_ordinary_trace_has_no_measures():
    def pipeline():
        replayed("a", output=[{"executor": "no plan"}])
        ht.tool(lambda: 1)()
        ht.handoff({"a": 1, "b": 2}, Filter("a"), consumer="b")
        replayed("b")

    assert measured(pipeline) == {}


@pytest.mark.parametrize(("attempts", "tokens", "saved"), [(1, 25, 100), (3, 25, 300), (1, None, None)])
def test_a_filter_saves_what_it_held_back_in_each_call(attempts, tokens, saved):
    def pipeline():
        # With its key and punctuation, `b` is 400 characters of JSON; the prompts have 4 characters a token.
        ht.handoff({"a": 1, "b": "x" * 391}, Filter("a"), consumer="writer", intended=True)
        for attempt in range(1, attempts + 1):
            replayed("writer", attempt=attempt, input_tokens=tokens)
        replayed("writer")

    assert measured(pipeline) == {SAVED: saved}


def test_the_critical_path_follows_the_plan_through_retries_and_replans():
    def pipeline():
        replayed("planner", 10_000, plan(a="", b="", c="a"))
        replayed("a", 20_000, attempt=1)
        replayed("b", 70_000)
        replayed("a", 20_000, attempt=2)
        replayed("c", 40_000)
        replayed("verifier", 10_000)
        replayed("planner", 10_000, {"steps": plan(a="", c="")})
        replayed("a", 20_000)
        replayed("c", 30_000)

    assert measured(pipeline) == pytest.approx({"critical path": 140_000, "total step time": 230_000}, abs=4000)


def test_a_replay_without_times_has_an_unknown_critical_path():
    assert measured(lambda: replayed("planner", None, plan(a=""))) == {"critical path": None, "total step time": None}
